#include "plan_builder.h"

#include <algorithm>
#include <cctype>

namespace hone {
namespace {

/// "conv_add_relu": the first few operators, in lower case.
std::string task_name(const std::vector<Origin>& origins) {
  constexpr size_t max_parts = 4;
  std::string name;
  for (size_t i = 0; i < std::min(origins.size(), max_parts); ++i) {
    if (i > 0) name += '_';
    for (const unsigned char letter : origins[i].op)
      name += static_cast<char>(std::tolower(letter));
  }
  return name;
}

}  // namespace

int64_t PlanBuilder::add_symbol(const Var& computed) {
  const auto [entry, is_new] = plan.positions.emplace(computed, plan.positions.size());
  if (is_new) plan.program.computed.push_back(computed.name());
  return entry->second;
}

Storage PlanBuilder::add_source(const SourceConstant& source) {
  const Storage next{Storage::Kind::Source, plan.sources.size()};
  const Storage storage =
      source.identity == 0 ? next : sources_.emplace(source.identity, next).first->second;
  if (storage == next) plan.sources.push_back(source);
  std::optional<int64_t>& bound = plan.sources[storage.index].greatest_magnitude;
  if (source.greatest_magnitude)
    bound = std::min(*source.greatest_magnitude, bound.value_or(INT64_MAX));
  return storage;
}

std::vector<Storage> PlanBuilder::add_preparation(const Workload& workload,
                                                  const std::vector<Argument>& operands,
                                                  const std::vector<TensorInfo>& results) {
  std::vector<Storage> read;
  std::ranges::transform(operands, std::back_inserter(read), &Argument::storage);
  std::vector<Storage>& storages = prepared_[{workload.key(), read}];
  if (!storages.empty()) return storages;
  Preparation& preparation = plan.preparations.emplace_back(Preparation{workload, operands});
  for (const TensorInfo& result : results) {
    storages.push_back({Storage::Kind::Prepared, plan.prepared.size()});
    preparation.results.push_back({storages.back()});
    plan.prepared.push_back(result);
  }
  return storages;
}

int64_t PlanBuilder::add_call(Call call, const Workload& workload,
                              const std::vector<Origin>& origins, Task::Use use) {
  call.task = tasks_.emplace(workload.key(), plan.tasks.size()).first->second;
  if (call.task == plan.tasks.size()) plan.tasks.push_back({workload, task_name(origins), 0, use});
  // A task counts the calls of its most usual kind.
  Task& task = plan.tasks[call.task];
  if (use < task.use) task = {workload, task_name(origins), 0, use};
  if (use == task.use) ++task.uses;
  std::ranges::transform(origins, std::back_inserter(call.nodes), &Origin::name);
  plan.calls.push_back(std::move(call));
  return std::ssize(plan.calls) - 1;
}

Plan PlanBuilder::finish() && {
  DimOrder order = onnx_order(plan.tasks.size());
  std::ranges::stable_sort(order, {}, [&](size_t task) { return plan.tasks[task].use; });
  std::vector<size_t> places(order.size());
  for (size_t place = 0; place < order.size(); ++place) places[order[place]] = place;
  plan.tasks = permuted(plan.tasks, order);
  for (Call& call : plan.calls) call.task = places[call.task];
  return std::move(plan);
}

}  // namespace hone
