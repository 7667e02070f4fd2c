#include "plan_sampler.h"

#include <fmt/format.h>

#include "formula.h"

namespace hone {
namespace {

/// Records hold these, so none may change.
std::string_view word_for(Alternative::Kind kind) {
  switch (kind) {
    case Alternative::Kind::Chain: return "chain";
    case Alternative::Kind::Join: return "join";
    case Alternative::Kind::Part: return "part";
    case Alternative::Kind::Rows: return "rows";
    case Alternative::Kind::Serial: return "serial";
    case Alternative::Kind::Cut: return "cut";
    case Alternative::Kind::Block: return "block";
    case Alternative::Kind::Transpose: break;
  }
  return "transpose";
}

/// "96x112x112". Symbols have no names here, as they have none in keys.
std::string product_text(const std::vector<Var>& axes) {
  std::vector<std::string> extents;
  for (const Var& axis : axes) {
    const std::optional<int64_t> extent = axis.extent().as_int();
    if (extent != 1) extents.push_back(extent ? std::to_string(*extent) : "n");
  }
  return extents.empty() ? "1" : fmt::format("{}", fmt::join(extents, "x"));
}

/// "96x56x56/3x3": the result, and what is reduced.
std::string shapes_text(const Stage& stage) {
  return product_text(stage.axes) + (stage.is_reduction() ? "/" + product_text(stage.reduced) : "");
}

}  // namespace

bool PlanSampler::takes(Alternative::Kind kind, const std::string& place,
                        const std::vector<std::string>& nodes) {
  if (for_gpu_) return false;
  const std::string name = fmt::format("{} {}", word_for(kind), place);
  offered_.try_emplace(name, Alternative{kind, name})
      .first->second.nodes.insert(nodes.begin(), nodes.end());
  return decisions_.contains(name);
}

bool PlanSampler::takes(Alternative::Kind kind, const Graph& graph,
                        const std::vector<size_t>& named, const std::vector<size_t>& positions) {
  std::vector<std::string> shapes;
  shapes.reserve(named.size());
  for (const size_t position : named)
    shapes.push_back(shapes_text(graph.definitions[position].stage));
  std::vector<std::string> nodes;
  nodes.reserve(positions.size());
  for (const size_t position : positions)
    nodes.push_back(graph.origins[graph.definitions[position].origin].name);
  return takes(kind, fmt::format("{}", fmt::join(shapes, " ")), nodes);
}

void PlanSampler::describe_in(Plan& plan) const {
  for (const auto& [name, alternative] : offered_) {
    plan.alternatives.push_back(alternative);
    if (decisions_.contains(name)) plan.decisions.insert(name);
  }
}

}  // namespace hone
