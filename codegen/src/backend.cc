#include "hone/codegen/backend.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "hone/core/fail.h"
#include "hone/core/files.h"
#include "hone/core/wording.h"

namespace hone {
namespace {

constexpr int format_version = 1;

const std::map<std::string, std::string>& built_in_files() {
  static const std::map<std::string, std::string> files{
#include "backends.inc"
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

}  // namespace

bool Backend::accepts(const Settings& settings) const {
  return std::ranges::any_of(table, [&](const auto& row) {
    return std::ranges::all_of(row, [&](const auto& entry) {
      const auto setting = settings.find(entry.first);
      return setting != settings.end() && std::ranges::count(entry.second, setting->second) > 0;
    });
  });
}

std::vector<std::string> backend_names() {
  std::vector<std::string> names;
  for (const auto& [file, text] : built_in_files()) {
    if (is_json_file(file)) names.push_back(std::filesystem::path(file).stem());
  }
  return names;
}

Backend load_backend(const std::string& spelling) {
  const auto& files = built_in_files();
  if (!is_json_file(spelling) && !files.contains(spelling + ".json")) {
    fail<UsageError>("unknown backend '{}'{}; give {}, or a .json file", spelling,
                     did_you_mean(spelling, backend_names()),
                     fmt::to_string(fmt::join(backend_names(), ", ")));
  }
  try {
    if (!is_json_file(spelling)) {
      return parse_backend(files.at(spelling + ".json"),
                           [&](const std::string& name) { return files.at(name); });
    }
    std::string source;
    Backend backend = parse_backend(read_whole_file(spelling), [&](const std::string& name) {
      source = std::filesystem::path(spelling).parent_path() / name;
      return read_whole_file(source);
    });
    backend.files = {spelling, source};
    // The command runs in a folder of its own, so only absolute paths reach the user's files.
    for (const std::string& word : backend.command) {
      if (word.starts_with('/')) backend.files.push_back(word);
    }
    return backend;
  } catch (const std::exception& error) {
    fail<UsageError>("the backend {} is not valid: {}", spelling, error.what());
  }
}

}  // namespace hone
