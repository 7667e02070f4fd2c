#include "reference.h"

#include <set>

#include "hone/ir/interpreter.h"
#include "hone/lower/lower.h"
#include "objects.h"

namespace hone {
namespace {

std::string symbol_of(const Workload& workload) { return "reference_" + workload.key(); }

std::string build_reference(const Job& job) {
  std::vector<NamedNest> functions;
  std::set<std::string> keys;
  const auto add = [&](const Workload& workload) {
    if (!keys.insert(workload.key()).second) return;
    functions.push_back({symbol_of(workload), lower(Schedule(workload)).run});
  };
  for (const Preparation& preparation : job.plan().preparations) add(preparation.workload);
  for (const Task& task : job.plan().tasks) add(task.workload);
  std::vector<std::string> objects = generate_objects(job, functions, job.target());
  if (objects.empty()) objects.push_back(generate({}, job.target()));
  return link_library(objects);
}

}  // namespace

Reference::Reference(const Job& job) : library_(build_reference(job)) {}

std::vector<Array> Reference::evaluate(const Workload& workload, std::vector<void*> operands,
                                       std::span<const int64_t> sizes) {
  std::vector<void*> buffers = std::move(operands);
  std::vector<Array> results;
  results.reserve(workload.results().size());
  for (const Tensor& tensor : workload.results()) {
    results.push_back(allocate(tensor, workload.symbols(), sizes));
    buffers.push_back(results.back().bytes.data());
  }
  const KernelFunction kernel = library_.kernel(symbol_of(workload));
  const KernelStatus status = kernel(buffers.data(), sizes.data(), &host_);
  require(status == KernelStatus::Done, "the reference {}", host_.explain(status));
  return results;
}

}  // namespace hone
