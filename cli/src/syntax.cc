#include "syntax.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "hone/core/fail.h"
#include "hone/core/wording.h"

namespace hone {
namespace {

const std::map<std::string, std::string>& scripts() {
  static const std::map<std::string, std::string> by_file{
#include "completion.inc"
  };
  return by_file;
}

std::vector<std::string> flag_names(const Syntax& command) {
  std::vector<std::string> names;
  names.reserve(command.flags.size());
  for (const auto& [name, flag] : command.flags) names.push_back(name);
  return names;
}

std::vector<std::string> command_names(const Syntax& group) {
  std::vector<std::string> names;
  names.reserve(group.commands.size());
  for (const Syntax& command : group.commands) names.push_back(command.name);
  return names;
}

/// Where some words have led.
struct Position {
  const Syntax* command;
  /// The flag that is waiting for its value.
  const Syntax::Flag* flag = nullptr;
  std::vector<std::string> arguments;
  std::vector<std::string> unknown_flags;
};

Position follow(const Syntax& program, std::span<const std::string> words) {
  Position at{&program};
  for (const std::string& word : words) {
    if (std::exchange(at.flag, nullptr) != nullptr) continue;
    if (word == "--") break;
    const std::string name = word.substr(0, word.find('='));
    const auto flag = at.command->flags.find(name);
    const auto command = std::ranges::find(at.command->commands, word, &Syntax::name);
    if (flag != at.command->flags.end()) {
      if (flag->second.takes_value && name == word) at.flag = &flag->second;
    } else if (word.starts_with('-')) {
      at.unknown_flags.push_back(name);
    } else if (command != at.command->commands.end() && at.arguments.empty()) {
      at.command = &*command;
    } else {
      at.arguments.push_back(word);
    }
  }
  return at;
}

}  // namespace

void refuse_slips(const Syntax& program, std::span<const std::string> words) {
  const Position at = follow(program, words);
  if (std::error_code ignored;
      !at.arguments.empty() && !std::filesystem::is_regular_file(at.arguments[0], ignored)) {
    const std::string hint = did_you_mean(at.arguments[0], command_names(*at.command));
    if (!hint.empty()) fail<UsageError>("unknown command '{}'{}", at.arguments[0], hint);
  }
  if (at.unknown_flags.empty()) return;
  fail<UsageError>("unknown flag '{}'{}; --help lists the flags", at.unknown_flags[0],
                   did_you_mean(at.unknown_flags[0], flag_names(*at.command)));
}

std::vector<std::string> completions(const Syntax& program, std::span<const std::string> words) {
  if (words.empty()) return {};
  const std::string& start = words.back();
  Position at = follow(program, words.first(words.size() - 1));
  std::string lead;  // as in --target=
  if (const size_t equals = start.find('='); at.flag == nullptr && equals != std::string::npos) {
    const auto flag = at.command->flags.find(start.substr(0, equals));
    if (flag != at.command->flags.end()) at.flag = &flag->second;
    lead = start.substr(0, equals + 1);
  }
  std::vector<std::string> offers;
  if (at.flag != nullptr) {
    if (at.flag->values) offers = at.flag->values();
  } else if (start.starts_with('-')) {
    offers = flag_names(*at.command);
  } else if (at.arguments.empty()) {
    offers = command_names(*at.command);
  }
  for (std::string& offer : offers) offer.insert(0, lead);
  std::erase_if(offers, [&](const std::string& offer) { return !offer.starts_with(start); });
  return offers;
}

std::vector<std::string> shell_names() {
  std::vector<std::string> names;
  for (const auto& [file, text] : scripts()) names.push_back(file.substr(file.find('.') + 1));
  return names;
}

std::string completion_script(const std::string& shell) { return scripts().at("tune." + shell); }

}  // namespace hone
