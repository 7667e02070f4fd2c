#include "hone/compiler.h"

#include "hone/database/folder.h"
#include "hone/driver/compile.h"
#include "hone/driver/target_resolver.h"
#include "hone/driver/tune.h"
#include "hone/driver/weights.h"
#include "hone/runtime/model.h"

namespace hone {

struct Compiler::State {
  template <class... Source>
  explicit State(const CompilerOptions& options, const Source&... source)
      : runners(access_to(options.runners, options.token_file)),
        database(database_path(options.database)),
        database_is_named(options.database.has_value()),
        job(source..., TargetResolver(runners, options.stop).resolve(options)) {}

  [[nodiscard]] Job for_reading() const {
    const bool is_there = database_is_named || std::filesystem::exists(database);
    return job.with_database(is_there ? existing_database(database) : std::nullopt);
  }

  RunnerAccess runners;
  std::filesystem::path database;
  bool database_is_named;
  Job job;
};

Compiler::Compiler(const std::filesystem::path& onnx_model, const CompilerOptions& options)
    : state_(std::make_shared<State>(options, onnx_model)) {}

Compiler::Compiler(const std::string& name, const Workload& workload,
                   const CompilerOptions& options)
    : state_(std::make_shared<State>(options, name, workload)) {}

const Target& Compiler::target() const { return state_->job.target(); }

std::vector<Workload> Compiler::workloads() const {
  std::vector<Workload> distinct;
  const Job job = state_->job.with_database(state_->database);
  for (const TuningTask& task : job.tasks()) distinct.push_back(task.workload);
  return distinct;
}

TuningSummary Compiler::tune(const TuningOptions& options) const {
  return hone::tune(state_->job.with_database(state_->database), options, state_->runners);
}

Compilation Compiler::compile(const CompileOptions& options) const {
  return hone::compile(state_->for_reading(), options);
}

void Compiler::prepare_weights(const GetWeight& get, const SetWeight& set) const {
  hone::prepare_weights(state_->for_reading(), get, set);
}

struct CompiledModel::State {
  Context context;
};

CompiledModel::CompiledModel(const std::filesystem::path& library)
    : state_(std::make_unique<State>(State{Context(Model(library))})) {}
CompiledModel::CompiledModel(CompiledModel&& other) noexcept = default;
CompiledModel& CompiledModel::operator=(CompiledModel&& other) noexcept = default;
CompiledModel::~CompiledModel() = default;

std::vector<Array> CompiledModel::run(const std::vector<Array>& inputs) {
  return state_->context.run(inputs);
}

}  // namespace hone
