#include "hone/codegen/backend.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <mutex>
#include <nlohmann/json.hpp>

#include "hone/core/descriptor.h"
#include "hone/core/error.h"
#include "hone/core/temporary_folder.h"
#include "hone/ir/sha256.h"

namespace hone {
namespace {

constexpr int format_version = 1;

const std::map<std::string, std::string>& built_in_files() {
  static const std::map<std::string, std::string> files{
#include "backend_files.inc"
  };
  return files;
}

Backend parse_backend(const std::string& text,
                      const std::function<std::string(const std::string&)>& read_beside) {
  const auto json = nlohmann::json::parse(text);
  if (json.at("version") != format_version) {
    fail("it has version {}, and this Hone reads version {}", json.at("version").dump(),
         format_version);
  }
  const auto device = json.at("device").get<std::string>();
  if (device != "cpu" && device != "cuda")
    fail("its device is '{}', but must be cpu or cuda", device);
  const auto source = json.at("source").get<std::string>();
  Backend backend{json.at("name").get<std::string>(),
                  device == "cpu" ? DeviceKind::Cpu : DeviceKind::Cuda,
                  std::filesystem::path(source).filename(), read_beside(source)};
  json.at("command").get_to(backend.command);
  json.at("patterns").get_to(backend.table);
  backend.capability = json.value("capability", 0);
  if (backend.name.empty() || backend.command.empty()) fail("it needs a name and a command");
  return backend;
}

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

bool Backend::accepts(const Settings& settings) const {
  return std::ranges::any_of(table, [&](const auto& row) {
    return std::ranges::all_of(row, [&](const auto& entry) {
      const auto setting = settings.find(entry.first);
      return setting != settings.end() && std::ranges::count(entry.second, setting->second) > 0;
    });
  });
}

Backend load_backend(const std::string& spelling) {
  const auto& files = built_in_files();
  if (!spelling.ends_with(".json") && !files.contains(spelling + ".json")) {
    std::string names;
    for (const auto& [file, text] : files) {
      if (file.ends_with(".json")) names += std::filesystem::path(file).stem().string() + ", ";
    }
    fail<UsageError>("unknown backend '{}'; give {}or a .json file", spelling, names);
  }
  try {
    if (!spelling.ends_with(".json")) {
      return parse_backend(files.at(spelling + ".json"),
                           [&](const std::string& name) { return files.at(name); });
    }
    return parse_backend(read_whole_file(spelling), [&](const std::string& name) {
      return read_whole_file(std::filesystem::path(spelling).parent_path() / name);
    });
  } catch (const std::exception& error) {
    fail<UsageError>("the backend {} is not valid: {}", spelling, error.what());
  }
}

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
