#include "objects.h"

#include "hone/core/parallel.h"
#include "manifest_builder.h"

namespace hone {

Unit unit_of(const Task& task, const Selection& selection) {
  const std::string symbol = kernel_symbol(task);
  const std::vector<LoopNest>& runs = selection.kernel.runs;
  if (runs.size() == 1) return {.functions = {{symbol, runs.front()}}};
  Unit unit{.dispatchers = {{symbol, selection.bands}}};
  for (size_t i = 0; i < runs.size(); ++i) {
    unit.functions.push_back({fmt::format("{}_{}", symbol, i), runs[i]});
    unit.dispatchers.front().functions.push_back(unit.functions.back().symbol);
  }
  return unit;
}

std::vector<std::string> generate_objects(const Job& job, const std::vector<NamedNest>& functions,
                                          const Target& target) {
  std::vector<std::string> objects(functions.size());
  parallel_for(functions.size(), [&](size_t i) {
    job.check_stop();
    objects[i] =
        generate({.functions = {functions[i]}, .backends = job.options().backends}, target);
  });
  return objects;
}

}  // namespace hone
