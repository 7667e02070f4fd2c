# shellcheck shell=bash
# Completes tune's commands, flags and targets in Bash, and otherwise file names.
_tune() {
  local line=${COMP_LINE:0:COMP_POINT} words models
  # Bash's own words end at : and =, which targets and flags contain.
  # shellcheck disable=SC2162 # A backslash keeps a space within its word.
  read -a words <<<"$line"
  [[ $line == *[^\\][[:space:]] ]] && words+=("")
  local word=${words[-1]}
  mapfile -t COMPREPLY < <("${words[0]/#\~/$HOME}" __complete "${words[@]:1}" 2>/dev/null)
  if [[ $word == *[:=]* ]]; then COMPREPLY=("${COMPREPLY[@]#"${word%"${word##*[:=]}"}"}"); fi
  # The first word may be a model as well as a command.
  if ((${#words[@]} == 2 && ${#COMPREPLY[@]})); then
    compopt -o filenames 2>/dev/null
    mapfile -t models < <(compgen -o plusdirs -f -X '!*.onnx' -- "$word")
    COMPREPLY+=("${models[@]}")
  fi
}
complete -o default -F _tune tune
