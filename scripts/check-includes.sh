#!/usr/bin/env bash
# check-includes.sh: fails where an include points up or sideways among the layers of
# docs/architecture.md, where an outside library is known to a file not listed for it, or where a header in
# include/ serves its own module alone.
set -euo pipefail

grep -rn '^#include' include src ui | awk -F '[:"<>]' '
    BEGIN {
        count = split("base;kernels config;text status store model gpu;tokenizer plot;data report;" \
            "engine;infer;ui train compare;sweep;cli", layers, ";")
        for (i = 1; i <= count; i++)
            for (j = split(layers[i], modules, " "); j > 0; j--) height[modules[j]] = i
        home["curses|^term[.]h"] = "ui/terminal.c"
        home["cblas"] = "src/kernels/blas.c"
        home["^mpi[.]h"] = "src/engine/ranks.c"
        home["^sentencepiece_"] = "src/tokenizer/sentencepiece.cc"
        home["^archive"] = "src/text/unpack.c"
        home["^utf8proc"] = "src/base/unicode.c src/tokenizer/wordpiece.c"
        home["^png[.]h"] = "src/plot/raster.c"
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
        if (path[1] == "parxl" && !("include/" $4 in is_shared)) is_shared["include/" $4] = 0
        if (path[1] == "parxl" && (path[2] != own || $1 ~ /^include/)) is_shared["include/" $4] = 1
        for (library in home)
            if ($4 ~ library && !index(home[library], $1)) refuse("which belongs to " home[library])
    }
    END {
        for (header in is_shared)
            if (!is_shared[header]) {
                print header ": no other module uses it, so it belongs beside its source"
                failed = 1
            }
        exit failed
    }'
