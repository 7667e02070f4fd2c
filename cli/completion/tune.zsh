#compdef tune
# Completes tune's commands, flags and targets in Zsh, and otherwise file names.
_tune() {
  local -a offers=(${(f)"$(${~words[1]} __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  compadd -a offers
  # The first word may be a model as well as a command.
  if (( ! $#offers || CURRENT == 2 )); then _files; fi
}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then _tune; else compdef _tune tune; fi
