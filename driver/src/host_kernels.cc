#include "host_kernels.h"

#include "constants.h"
#include "hone/core/host.h"
#include "hone/ir/interpreter.h"
#include "hone/runtime/model.h"
#include "hone/space/defaults.h"
#include "hone/target/names.h"
#include "objects.h"

namespace hone {
namespace {

// A preparation and a task may share a key, but not a schedule.
std::string compute_symbol(const Workload& preparation) { return "compute_" + preparation.key(); }
std::string setup_symbol(const Workload& preparation) { return "setup_" + preparation.key(); }
std::string prepare_symbol(const Workload& task, size_t step) {
  return fmt::format("prepare_{}_{}", task.key(), step);
}

/// Zeroed storage for `tensors`, whose addresses are added to `buffers`.
std::vector<Array> allocate_all(const std::vector<Tensor>& tensors, std::vector<void*>& buffers) {
  std::vector<Array> arrays;
  arrays.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    buffers.push_back(arrays.emplace_back(allocate(tensor)).bytes.data());
  }
  return arrays;
}

}  // namespace

std::vector<LoopNest> preparation_steps(const BandedKernel& kernel) {
  if (!kernel.prepare) return {};
  const auto* block = kernel.prepare->body.as<Block>();
  if (block == nullptr) return {*kernel.prepare};
  std::vector<LoopNest> steps;
  steps.reserve(block->statements.size());
  for (const Stmt& stmt : block->statements) steps.push_back({{}, kernel.prepare->buffers, stmt});
  return steps;
}

HostKernels::HostKernels(const Job& job, const std::vector<Selection>& selections)
    : host_(available_cores()) {
  // With one thread, how sums are rounded does not depend on the cores that happen to be free.
  const Target host = resolve_target("native", 1);
  std::vector<NamedNest> functions;
  for (const Preparation& preparation : job.plan().preparations) {
    const Workload& workload = preparation.workload;
    if (preparations_.contains(workload.key())) continue;
    LoweredKernel& kernel = preparations_[workload.key()];
    kernel = lower(replay(workload, default_trace(workload, {host, {}})));
    functions.push_back({compute_symbol(workload), kernel.run});
    if (kernel.prepare) functions.push_back({setup_symbol(workload), *kernel.prepare});
  }
  for (size_t i = 0; i < selections.size(); ++i) {
    const std::vector<LoopNest> steps = preparation_steps(selections[i].kernel);
    for (size_t step = 0; step < steps.size(); ++step) {
      functions.push_back({prepare_symbol(job.plan().tasks[i].workload, step), steps[step]});
    }
  }
  if (functions.empty()) return;
  const std::string image = link_library(generate_objects(job, functions, host));
  library_ = std::make_unique<SharedLibrary>(image);
}

std::vector<Array> HostKernels::compute(const Workload& preparation,
                                        std::span<const Array* const> operands) {
  const LoweredKernel& kernel = preparations_.at(preparation.key());
  std::vector<void*> buffers = addresses_of(operands);
  std::vector<Array> results = allocate_all(preparation.results(), buffers);
  const std::vector<Array> prepared = allocate_all(kernel.prepared, buffers);
  if (kernel.prepare) call(setup_symbol(preparation), buffers);
  call(compute_symbol(preparation), buffers);
  return results;
}

void HostKernels::prepare(const Workload& task, size_t step, const std::vector<void*>& buffers) {
  call(prepare_symbol(task, step), buffers);
}

void HostKernels::call(const std::string& symbol, const std::vector<void*>& buffers) {
  const KernelStatus status = library_->kernel(symbol)(buffers.data(), nullptr, &host_);
  if (status != KernelStatus::Done)
    fail("a kernel that prepares weights {}", host_.explain(status));
}

}  // namespace hone
