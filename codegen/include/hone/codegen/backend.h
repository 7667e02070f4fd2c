#pragma once
#include <map>
#include <string>
#include <vector>

#include "hone/ir/stmt.h"
#include "hone/target.h"

namespace hone {

/// Outside code that can compute some patterns. docs/offload.md describes its file.
struct Backend {
  std::string name;
  DeviceKind device = DeviceKind::Cpu;
  std::string source_name;
  std::string source;
  /// What builds the source into a shared library.
  std::vector<std::string> command;
  /// Each row lists, for some settings, the values that it takes.
  std::vector<std::map<std::string, std::vector<std::string>>> table;
  /// The least CUDA capability that it runs on.
  int capability = 0;
  /// The user's files that it is made from: its description, its source, and those that its command
  /// names.
  std::vector<std::string> files;

  [[nodiscard]] bool accepts(const Settings& settings) const;
};

/// Those of the built-in backends.
std::vector<std::string> backend_names();
/// A built-in backend by its name, or the one in a JSON file. Throws `UsageError`.
Backend load_backend(const std::string& spelling);

/// The backend's shared library for `settings`. Each is built once in a process.
/// Throws `Error`, with the compiler's messages, if it does not build.
std::string build_backend(const Backend& backend, const Settings& settings, const Target& target);

}  // namespace hone
