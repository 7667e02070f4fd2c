#pragma once
// Tuning, compiling and calling a model, or a workload of your own.
#include <atomic>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hone/custom_operator.h"
#include "hone/search.h"

namespace hone {

/// What the command's model flags and runner flags say; see docs/commands.md.
struct CompilerOptions {
  std::string target = "native";
  /// By default ./tuning-db. Only tuning creates it; otherwise one that is named must exist.
  std::optional<std::filesystem::path> database;
  /// By default, the cores that this process may use.
  std::optional<int> threads;
  /// The range of each symbolic extent, as {least, most} or `Interval::point(size)`.
  std::map<std::string, Interval> dims;
  /// "fp16", "bf16" or "tf32" rounds the operands of a model's products.
  std::string precision;
  /// The backends that work may be handed to.
  std::vector<std::string> offload;
  /// Each is "HOST:PORT". With none, tuning starts a runner of its own.
  std::vector<std::string> runners;
  std::filesystem::path token_file;
  /// Called with each sentence that the user must see, by one thread at a time. By default they go
  /// to standard error.
  std::function<void(const std::string&)> on_notice;
  /// Once another thread or a signal handler sets it, tuning returns with everything measured
  /// recorded, and other work throws `Interrupted`.
  const std::atomic<bool>* stop = nullptr;
  /// The sizes to tune some extents for. Those stay symbolic, and take any other size too.
  std::map<std::string, std::vector<int64_t>> tuned_sizes;
  /// Formulas for operators of the model that Hone lacks, or in place of its own.
  CustomOperators operators;
};

/// Gives the contents of one of the model's constants, in its own type and shape, or nothing to
/// keep those in the model's files. Those whose values are built into kernels, such as shapes, are
/// asked for first, and cannot change.
using GetWeight = std::function<std::optional<Array>(const TensorInfo& source)>;

/// Takes a tensor that kernels read at run time, and the names of the constants that it was made
/// from. It is freed once the call returns and nothing else is to be made from it.
using SetWeight = std::function<void(const Array& result, const std::vector<std::string>& sources)>;

struct CompileOptions {
  /// X.so. The weights go to X.weights.
  std::filesystem::path library;
  /// Fail unless every task has a record for exactly this target and thread count.
  bool strict = false;
  /// If set, it gives weights to use in place of the model's own. A workload's layout-free operands
  /// get their values here.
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
  /// One for each task.
  std::vector<CompiledKernel> kernels;
};

/// One model or workload, made ready for one target. Everything here throws `Error` if it fails.
class Compiler {
 public:
  explicit Compiler(const std::filesystem::path& onnx_model, const CompilerOptions& options = {});
  /// `name` is an identifier, for records and reports. The compiled model's inputs are the operands
  /// that are not layout-free, and its outputs are the results. They and the symbols have the names
  /// that they were given.
  Compiler(const std::string& name, const Workload& workload, const CompilerOptions& options = {});

  [[nodiscard]] const Target& target() const;
  /// The distinct workloads: the tasks, in the order that summaries and compilations have.
  [[nodiscard]] std::vector<Workload> workloads() const;

  /// Checks, times and records every task's default schedule, then searches for faster ones,
  /// starting from the database's best.
  TuningSummary tune(const TuningOptions& options = {}) const;

  /// Compiles each task with its best recorded schedule, whatever space that came from, or else
  /// with the built-in default. It measures nothing. It refuses to replace a file that it reads, or
  /// an X.weights that Hone did not write. Whenever it fails or is killed, the old model or a new
  /// one loads.
  Compilation compile(const CompileOptions& options) const;

  /// The step of `compile` that computes all that kernels read but no input affects, in the layouts
  /// that their schedules chose. Each constant is asked for once, and freed after its last use.
  void prepare_weights(const GetWeight& get, const SetWeight& set) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// A compiled model, loaded for one thread at a time to call. To deploy one, see hone/runtime.h,
/// which needs no compiler and copies nothing.
class CompiledModel {
 public:
  explicit CompiledModel(const std::filesystem::path& library);
  CompiledModel(CompiledModel&& other) noexcept;
  CompiledModel& operator=(CompiledModel&& other) noexcept;
  ~CompiledModel();

  /// Inputs and outputs come in the model's order.
  std::vector<Array> run(const std::vector<Array>& inputs);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hone
