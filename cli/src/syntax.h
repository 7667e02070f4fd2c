#pragma once
// Help with typing a command: what may come next, and what a slip was meant to be.
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace hone {

/// A command's words, as the parser knows them.
struct Syntax {
  struct Flag {
    bool takes_value = false;
    /// The values that are worth offering, if it is not a number or a file.
    std::function<std::vector<std::string>()> values;
  };

  std::string name;
  std::map<std::string, Flag> flags;  // by "--name" or "-n"
  std::vector<Syntax> commands;
};

/// Throws `UsageError` if `words` have an unknown flag, or what looks like a mistyped command.
void refuse_slips(const Syntax& program, std::span<const std::string> words);

/// The words that the last of `words` may be the start of. With none, the shell offers files.
std::vector<std::string> completions(const Syntax& program, std::span<const std::string> words);

std::vector<std::string> shell_names();
/// What makes `shell` ask `tune __complete WORDS...` for those.
std::string completion_script(const std::string& shell);

}  // namespace hone
