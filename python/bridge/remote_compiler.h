#pragma once
#include "hone/compiler.h"

namespace hone::bridge {

/// A `Compiler` whose work is done by another process. The functions in its options are called on
/// the caller's own thread, and what they throw comes out as it is. An empty one means the
/// built-in.
struct RemoteCompiler {
  [[nodiscard]] Target target() const;
  [[nodiscard]] std::vector<Workload> workloads() const;
  [[nodiscard]] TuningSummary tune(const TuningOptions& tuning) const;
  [[nodiscard]] Compilation compile(const CompileOptions& compiling) const;

  /// Of the workload, or else the path of a model.
  std::string name;
  std::optional<Workload> workload;
  CompilerOptions options;

  std::filesystem::path program;
  std::string python_path;
  /// Is given each short wait for that process. It may throw, to interrupt the work.
  std::function<void(const std::function<void()>& wait)> idle;
};

}  // namespace hone::bridge
