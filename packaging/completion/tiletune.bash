# Completion of tiletune for bash. The program itself lists the candidates.
# shellcheck shell=bash

_tiletune() {
    local words=() word candidate typed=${COMP_WORDS[COMP_CWORD]}
    # bash makes a word of each "=" and ":", where tiletune sees one argument.
    local joins=
    for word in "${COMP_WORDS[@]:1:COMP_CWORD}"; do
        if [[ ${#words[@]} -gt 0 && ($word == [=:] || -n $joins) ]]; then
            words[-1]+=$word
        else
            words+=("$word")
        fi
        joins=
        [[ $word != [=:] ]] || joins=yes
    done
    [[ -z $joins ]] || typed=
    COMPREPLY=()
    while IFS=$'\t' read -r candidate _; do
        if [[ $candidate == :files ]]; then
            compopt -o filenames 2>/dev/null
            mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$typed")
        elif [[ $candidate == "$typed"* ]]; then
            COMPREPLY+=("$candidate")
        fi
    done < <("${1/#\~/$HOME}" internal complete "${words[@]}" 2>/dev/null)
}

complete -F _tiletune tiletune
