#!/usr/bin/env bash
# check-includes.sh: fails where an include points up or sideways among the layers of
# docs/architecture.md, or where an outside library is known to a second file.
set -euo pipefail

grep -rn '^#include' include src ui | awk -F '[:"<>]' '
    BEGIN {
        count = split("base;kernels config;report store data model;ui train;cli", layers, ";")
        for (i = 1; i <= count; i++)
            for (j = split(layers[i], modules, " "); j > 0; j--) height[modules[j]] = i
        home["curses|^term[.]h"] = "ui/terminal.c"
        home["cblas"] = "src/kernels/blas.c"
        home["^mpi[.]h"] = "src/train/world.c"
        home["^sentencepiece"] = "src/data/sentencepiece.cc"
        home["^png[.]h"] = "src/report/raster.c"
    }
    function refuse(reason) {
        print $1 ":" $2 ": includes " $4 ", " reason
        failed = 1
    }
    {
        own = $1
        sub(/^(include\/parxl|src)\//, "", own)
        sub(/\/.*/, "", own)
        split($4, path, "/")
        if (path[1] == "parxl" && path[2] != own && height[path[2]] >= height[own])
            refuse("which is not below " own)
        for (library in home)
            if ($4 ~ library && $1 != home[library]) refuse("which belongs to " home[library])
    }
    END { exit failed }'
