#compdef parxl

local command=$words[2]
local -a commands flags
[[ $command == -* ]] && command=train
flags=(
    '--help[show examples and the chief flags]'
    '--helpfull[show every flag]'
    '--version[show the version, the optional features and the BLAS kernel]'
    '*--flagfile=[read more arguments from a file]:path:_files')
# TABLES

if [[ $words[2] == help || ($CURRENT == 2 && $words[2] != -*) ]]; then
    _describe command commands
    return
fi
if [[ $words[2] != -* ]]; then
    shift words
    (( CURRENT-- ))
fi
_arguments -S $flags '*:file:_files'
