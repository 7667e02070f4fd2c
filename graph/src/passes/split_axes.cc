#include <algorithm>

#include "formula.h"
#include "hone/ir/simplify.h"
#include "passes/axis_split.h"
#include "passes/passes.h"

namespace hone {
namespace {

/// Cuts an axis that the formula divides by a factor of its extent. Says whether there was one.
bool cut_at_a_division(AxisSplit& split) {
  std::optional<Var> axis;
  Shape extents;
  visit(split.stage().value, [&](const Expr& part) {
    if (axis || !is_division(part)) return;
    const Expr& divisor = part.as<Binary>()->b;
    const std::optional<Var> dividend = Var::from(part.as<Binary>()->a);
    if (!dividend || dividend->is_symbol() || !is_uniform(divisor) || !can_prove(divisor >= 0) ||
        !provably_equal(dividend->extent() % divisor, 0)) {
      return;
    }
    axis = dividend;
    extents = {simplify(dividend->extent() / divisor), divisor};
  });
  if (!axis || std::ranges::any_of(extents, is_unit)) return false;
  split.cut(*axis, extents);
  return true;
}

/// The products of blocks, and their sums, which are recognised by their axes. The elementwise work
/// that follows keeps those too, and so stays in their kernel.
std::unordered_set<Tensor> sums_of_blocks(const Graph& graph) {
  std::unordered_set<Tensor> tensors;
  for (const auto& [parts, total] : block_products(graph))
    tensors.insert({parts, graph.definitions[total].stage.tensor});
  for (const Definition& definition : graph.definitions) {
    const Stage& stage = definition.stage;
    const auto follows = [&](const Load& load) {
      return tensors.contains(load.tensor) &&
             is_same_element(load.tensor(load.indices), stage.axes);
    };
    if (!tensors.empty() && is_elementwise(stage) &&
        std::ranges::any_of(loads_in(stage.value), follows))
      tensors.insert(stage.tensor);
  }
  return tensors;
}

/// From the inputs forwards: a formula reads past views, over axes that need no division for it.
void split_readers(Graph& graph) {
  std::unordered_map<Tensor, Stage> views;
  const auto viewed = [&](const Load& load) -> std::optional<Expr> {
    const auto view = views.find(load.tensor);
    if (view == views.end()) return std::nullopt;
    return view->second.value_at(load.indices);
  };
  const std::unordered_set<Tensor> uncut = sums_of_blocks(graph);
  std::vector<Definition> definitions;
  for (Definition& definition : graph.definitions) {
    const bool is_a_view = is_view(definition.stage);
    Definition direct = definition;
    if (!keeps_views(direct.stage))
      direct.stage.value = simplify(replace_loads(definition.stage.value, viewed));
    AxisSplit split(direct);
    while (!has_fixed_axes(direct.stage) && !uncut.contains(direct.stage.tensor) &&
           cut_at_a_division(split)) {
    }
    const bool is_plain = count_divisions(split.stage().value) == 0;
    if (is_plain) definition = direct;
    std::vector<Definition> replacements = is_plain ? split.definitions() : std::vector{definition};
    const Definition& last = is_a_view ? definition : replacements.back();
    if (is_view(last)) views.emplace(last.stage.tensor, last.stage);
    std::ranges::move(replacements, std::back_inserter(definitions));
  }
  graph.definitions = std::move(definitions);
}

/// For each dimension of a tensor, the extents of the axes that walk it.
using Cuts = std::vector<Shape>;

/// How `reader` divides the dimensions of what it reads elementwise at `load`; else nothing.
Cuts cuts_of(const Load& load, const Stage& reader) {
  Cuts cuts;
  if (!is_elementwise(reader)) return cuts;
  for (const std::vector<Var>& axes : as_bijection(load, reader.axes).value_or(AxesOfDim{})) {
    cuts.push_back(extents_of(axes));
  }
  return cuts;
}

/// From the outputs backwards: a formula takes the axes of its elementwise readers, if they agree.
void split_producers(Graph& graph) {
  const std::unordered_set<Tensor> constants = graph.constants();
  std::unordered_map<Tensor, Cuts> wanted;
  for (const GraphOutput& output : graph.outputs) wanted.try_emplace(output.tensor);
  for (const Tensor& tensor : sums_of_blocks(graph)) wanted.try_emplace(tensor);
  std::vector<Definition> definitions;
  for (size_t position = graph.definitions.size(); position-- > 0;) {
    const Stage& stage = graph.definitions[position].stage;
    AxisSplit split(graph.definitions[position]);
    const Cuts own = has_fixed_axes(stage) ? Cuts{} : wanted[stage.tensor];
    for (size_t dim = 0; dim < own.size(); ++dim) {
      if (own[dim].size() > 1) split.cut(stage.axes[dim], own[dim]);
    }
    for (const Load& load : loads_in(split.stage().value)) {
      if (constants.contains(load.tensor)) continue;
      const Cuts cuts = cuts_of(load, split.stage());
      Cuts& agreed = wanted.try_emplace(load.tensor, cuts).first->second;
      if (agreed != cuts) agreed.clear();
    }
    std::ranges::reverse_copy(split.definitions(), std::back_inserter(definitions));
  }
  std::ranges::reverse(definitions);
  graph.definitions = std::move(definitions);
}

}  // namespace

void split_axes(Graph& graph) {
  keep_needed(graph);
  split_readers(graph);
  keep_needed(graph);
  const size_t count = graph.definitions.size();
  split_producers(graph);
  if (graph.definitions.size() == count) return;
  split_readers(graph);
  keep_needed(graph);
}

}  // namespace hone
