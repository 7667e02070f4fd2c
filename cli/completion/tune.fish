# Completes tune's commands, flags and targets in fish, beside file names.
function __tune_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l word (commandline --current-token)
    $words[1] __complete $words[2..] "$word" 2>/dev/null
end
complete --command tune --arguments '(__tune_complete)'
