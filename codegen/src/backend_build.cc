// Building a backend's source with the command that its file gives.
#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>

#include <mutex>

#include "hone/codegen/backend.h"
#include "hone/core/descriptor.h"
#include "hone/core/fail.h"
#include "hone/core/files.h"
#include "hone/core/host.h"
#include "hone/core/temporary_folder.h"
#include "hone/ir/sha256.h"

namespace hone {
namespace {

/// Runs `words` in `folder`, and returns whether it succeeded. Its messages go to `log`.
bool run_command(std::vector<std::string> words, const std::string& folder,
                 const std::string& log) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail("cannot run {}: {}", words[0], std::generic_category().message(error));
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0;
}

std::string build(const Backend& backend, const std::string& source, const Target& target) {
  constexpr size_t longest_report = 2000;
  const TemporaryFolder folder;
  static_cast<void>(folder.write(backend.source_name, source));
  std::vector<std::string> words = backend.command;
  const std::map<std::string, std::string> placeholders{
      {"{source}", backend.source_name},
      {"{library}", "library.so"},
      {"{capability}", std::to_string(target.gpu.capability)}};
  for (std::string& word : words) {
    for (const auto& [placeholder, value] : placeholders) {
      if (const size_t at = word.find(placeholder); at != std::string::npos)
        word.replace(at, placeholder.size(), value);
    }
  }
  if (!run_command(words, folder.file(""), folder.file("log"))) {
    fail("`{}` failed:\n{}", fmt::to_string(fmt::join(words, " ")),
         read_whole_file(folder.file("log")).substr(0, longest_report));
  }
  return read_whole_file(folder.file("library.so"));
}

}  // namespace

std::string build_backend(const Backend& backend, const Settings& settings, const Target& target) {
  if (target.architecture != host_architecture()) {
    fail("the backend {} is built by this machine's compiler, so not for {}", backend.name,
         target.name);
  }
  std::string source;
  for (const auto& [name, value] : settings)
    source += fmt::format("#define HONE_{} {}\n", name, value);
  source += "#line 1\n" + backend.source;

  struct Built {
    std::mutex turn;
    std::string library;
  };
  static std::mutex turn;
  static std::map<std::string, Built> all;
  Built* built = nullptr;
  {
    const std::scoped_lock lock(turn);
    built = &all[sha256(
        fmt::format("{} {} {}", fmt::join(backend.command, " "), target.gpu.capability, source))];
  }
  const std::scoped_lock lock(built->turn);
  try {
    if (built->library.empty()) built->library = build(backend, source, target);
  } catch (const Error& error) {
    fail("the backend {} does not build: {}", backend.name, error.what());
  }
  return built->library;
}

}  // namespace hone
