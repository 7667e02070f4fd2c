#include "kernels/dataflow.h"

#include "formula.h"

namespace hone {
namespace {

Read describe(const Load& load, const Stage& stage, size_t reader, size_t producer) {
  const Expr element = load.tensor(load.indices);
  int occurrences = 0;
  visit(stage.value, [&](const Expr& part) { occurrences += part == element ? 1 : 0; });
  return {.reader = reader,
          .producer = producer,
          .is_elementwise = !stage.is_reduction() && as_permutation(load, stage.axes),
          .is_once = as_bijection(load, all_axes(stage)).has_value(),
          .divides = count_divisions(element) > 0,
          .occurrences = occurrences};
}

}  // namespace

std::vector<Flow> trace_dataflow(const Graph& graph) {
  const std::unordered_map<Tensor, size_t> positions = graph.positions();
  const std::unordered_set<Tensor> constants = graph.constants();
  const std::unordered_map<Tensor, size_t> depths = graph.depths();
  std::vector<Flow> flows(graph.definitions.size());
  for (size_t reader = 0; reader < flows.size(); ++reader) {
    const Stage& stage = graph.definitions[reader].stage;
    Flow& flow = flows[reader];
    flow.depth = depths.at(stage.tensor);
    flow.is_constant = constants.contains(stage.tensor);
    for (const Load& load : loads_in(stage.value)) {
      flow.reads_constant |= constants.contains(load.tensor);
      const auto producer = positions.find(load.tensor);
      if (producer == positions.end() || load.tensor == stage.tensor) continue;
      flow.inputs.push_back(describe(load, stage, reader, producer->second));
      flows[producer->second].uses.push_back(flow.inputs.back());
    }
  }
  return flows;
}

}  // namespace hone
