#pragma once
#include <filesystem>
#include <string>
#include <vector>

#include "hone/driver/job.h"
#include "hone/driver/weights.h"

namespace hone {

struct CompileOptions {
  /// X.so. The weights go to X.weights.
  std::filesystem::path library;
  /// Fail unless every task has a record for exactly the job's target and thread count.
  bool strict = false;
  /// If set, it gives weights to use in place of the model's own, as for `prepare_weights`.
  GetWeight get_weight;
};

/// How one task was compiled.
struct CompiledKernel {
  /// Otherwise it has its default schedule.
  bool from_database = false;
  /// The candidates on record that its schedule was chosen from, not counting the default.
  int64_t trials = 0;
  /// The positions of the operands whose layout was rewritten while weights were prepared.
  std::vector<int> rewritten;
  /// The backend that it calls, if any.
  std::optional<std::string> backend;
};

struct Compilation {
  /// What to ship.
  std::vector<std::filesystem::path> files;
  /// One for each of the job's tasks.
  std::vector<CompiledKernel> kernels;
};

/// Compiles each task with its best recorded schedule, and prepares the weights. It measures
/// nothing, so the same model, target and records give the same bytes. The files are replaced by
/// renaming, and are left as they were if it throws.
Compilation compile(const Job& job, const CompileOptions& options);

/// Throws what `compile` would for a `library` that cannot be written. Call it before a long
/// tuning.
void check_destination(const std::filesystem::path& library);

}  // namespace hone
