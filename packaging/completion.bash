# shellcheck shell=bash
# Completion for bash, and for zsh after bashcompinit. It reads the program's own --help, so it is
# never out of date. Where it offers nothing, the shell completes file names.

# usage: _aortc_listed PROGRAM [WORD...]: the commands, actions or steps that may come next
_aortc_listed() {
    "$@" --help 2>/dev/null |
        sed -En '/^(Commands|Actions|Steps|Sets|Kinds):/,/^$/s/^  ([a-z][a-z_-]*).*/\1/p'
}

_aortc() {
    local typed=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} word words=
    local command=("${COMP_WORDS[0]/#\~/$HOME}")
    [ "$COMP_CWORD" -lt 2 ] || command+=("${COMP_WORDS[1]}")
    [[ $COMP_CWORD -lt 3 || ! ${COMP_WORDS[1]} =~ ^(calibrate|convert)$ ]] || command+=("${COMP_WORDS[2]}")
    if [[ $typed == -* && $COMP_CWORD -eq 1 ]]; then
        words=$'--help\n--version'
    elif [[ $typed == -* ]]; then
        words=$("${command[@]}" --help 2>/dev/null | sed -En 's/^  (--[a-z-]+).*/\1/p')
    elif [[ ${COMP_WORDS[1]} == ctl && ($before == get || $before == set) ]]; then
        words=$("${command[@]}" keys 2>/dev/null | cut -d ' ' -f 1)
    elif [[ ${COMP_WORDS[1]} == calibrate && $before == use ]]; then
        words=$("${command[0]}" calibrate list 2>/dev/null | sed -En 's/^[* ] (.*[^ ]) +[0-9]{4}-[0-9-]{5}T.*/\1/p')
    elif [[ ${COMP_WORDS[1]} == init && $before == --* ]]; then
        words=$("${command[@]}" --help | sed -En "s/^  ${before//[^a-z-]/} [A-Z]+ +//p" |
            sed -E "s/ \(the default\)|, or a plugin.*//g; s/, | or /\n/g")
    elif [[ $COMP_CWORD -le 2 || (${COMP_WORDS[1]} == ctl && $before == --json) ]]; then
        words=$(_aortc_listed "${command[@]}")
    fi
    COMPREPLY=()
    while IFS= read -r word; do
        [ -z "$word" ] || printf -v word %q "$word"
        [[ -z $word || $word != "$typed"* ]] || COMPREPLY+=("$word")
    done <<<"$words"
}

complete -o default -F _aortc aortc
