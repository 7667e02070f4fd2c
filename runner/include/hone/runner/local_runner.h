#pragma once
#include <filesystem>
#include <memory>
#include <string>

#include "hone/runner/pool.h"

namespace hone {

class ChildProcess;

/// A `tune-runner` of this process's own, on loopback, with a token that nobody else can see.
/// Ctrl-C does not reach it. It ends with this object, or with this process however that ends.
class LocalRunner {
 public:
  /// With no `program`, takes the `tune-runner` that was built or installed with this code.
  /// It runs kernels on the first device of the kind.
  explicit LocalRunner(const std::filesystem::path& program = {},
                       DeviceKind device = DeviceKind::Cpu);
  LocalRunner(const LocalRunner&) = delete;
  LocalRunner& operator=(const LocalRunner&) = delete;
  ~LocalRunner();

  [[nodiscard]] RunnerClient connect(RunnerDeadlines deadlines = {}) const;
  [[nodiscard]] RunnerAccess access(RunnerDeadlines deadlines = {}) const;

 private:
  std::string token_;
  std::unique_ptr<ChildProcess> process_;
  Endpoint endpoint_;
};

}  // namespace hone
