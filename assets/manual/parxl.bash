# Completion of parxl's commands, flags and values for bash. Other words complete as file names.
_parxl() {
    local -A flags=() values=()
# TABLES
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]}
    local command=${COMP_WORDS[1]} offered name
    # Bash splits --name=value into three words.
    if [[ $word == = ]]; then
        word=
    elif [[ $before == = ]]; then
        before=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    name=${before#--}
    name=${name//-/_}
    [[ $command && ${flags[$command]+set} ]] || command=train

    if [[ $before == --?* && ${values[$name]+set} ]]; then
        offered=${values[$name]}
    elif [[ $word == -* ]]; then
        offered="${flags[$command]} --flagfile= --help --helpfull --version"
    elif ((COMP_CWORD == 1)) || [[ $before == help ]]; then
        offered="${!flags[*]} help"
    else
        COMPREPLY=()
        compopt -o default
        return
    fi
    mapfile -t COMPREPLY < <(compgen -W "$offered" -- "$word")
    [[ ${COMPREPLY[0]:-} != *= ]] || compopt -o nospace
}
complete -F _parxl parxl
