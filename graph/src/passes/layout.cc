#include <algorithm>

#include "formula.h"
#include "hone/ir/simplify.h"
#include "passes/passes.h"

namespace hone {
namespace {

/// The order of what `view` reads in which it lies in memory as `view` does in `order`.
std::optional<DimOrder> order_behind(const Stage& view, const DimOrder& order) {
  const Load& load = *view.value.as<Load>();
  DimOrder behind = onnx_order(load.tensor.rank());
  if (const std::optional<AxisOfDim> axis_of = as_permutation(load, view.axes)) {
    std::ranges::stable_sort(behind, {}, [&](size_t dim) {
      return std::ranges::find(order, (*axis_of)[dim].value_or(order.size()));
    });
    return behind;
  }
  const bool is_reshape =
      provably_equal(element_count(load.tensor.shape()), element_count(view.tensor.shape())) &&
      offset_in(load, behind) == offset_in({view.tensor, as_indices(view.axes)}, order);
  return is_reshape ? std::optional(behind) : std::nullopt;
}

/// For each tensor that a product reads, directly or through elementwise work, which of its
/// dimensions are summed over.
std::unordered_map<Tensor, std::vector<bool>> summed_dimensions(const Graph& graph) {
  std::unordered_map<Tensor, std::vector<bool>> summed;
  for (size_t position = graph.definitions.size(); position-- > 0;) {
    const Stage& stage = graph.definitions[position].stage;
    std::vector<Var> axes = is_product(stage) ? stage.reduced : std::vector<Var>{};
    if (!stage.is_reduction() && summed.contains(stage.tensor)) {
      for (size_t dim = 0; dim < stage.axes.size(); ++dim) {
        if (summed.at(stage.tensor)[dim]) axes.push_back(stage.axes[dim]);
      }
    }
    for (const Load& load : loads_in(stage.value)) {
      std::vector<bool> dims;
      for (const Expr& index : load.indices) {
        dims.push_back(std::find(axes.begin(), axes.end(), index) != axes.end());
      }
      if (std::count(dims.begin(), dims.end(), true) > 1) summed.emplace(load.tensor, dims);
    }
  }
  return summed;
}

/// `order` with the `chosen` dimensions moved up to the innermost of them.
DimOrder gathered(DimOrder order, const std::vector<bool>& chosen) {
  const auto is_chosen = [&](size_t dim) { return chosen[dim]; };
  const auto end = std::find_if(order.rbegin(), order.rend(), is_chosen).base();
  std::stable_partition(order.begin(), end, std::not_fn(is_chosen));
  return order;
}

class LayoutChooser {
 public:
  explicit LayoutChooser(const Graph& graph)
      : graph_(graph), constants_(graph.constants()), depths_(graph.depths()) {}

  /// The order in which `axes` walk through the main tensor that `stage` reads. An axis that does
  /// not index it stays behind the one before, but a product's columns stay last.
  DimOrder follow(const Stage& stage, const std::vector<Var>& axes) {
    DimOrder order = onnx_order(axes.size());
    std::vector<Load> loads = loads_in(stage.value);
    std::erase_if(loads, [&](const Load& load) { return load.tensor == stage.tensor; });
    if (loads.empty()) return order;
    const Load& main = *std::ranges::max_element(
        loads, {}, [&](const Load& load) { return importance(load, axes); });
    const Indices indices = permuted(main.indices, graph_.stored_order(main.tensor));
    std::vector<ptrdiff_t> places;
    for (const Var& axis : axes) {
      const auto index =
          std::ranges::find_if(indices, [&](const Expr& i) { return uses(i, axis); });
      ptrdiff_t previous = places.empty() ? -1 : places.back();
      if (is_product(stage) && &axis == &stage.axes.back()) previous = std::ssize(indices);
      places.push_back(index == indices.end() ? previous : index - indices.begin());
    }
    std::ranges::stable_sort(order, {}, [&](size_t axis) { return places[axis]; });
    return order;
  }

 private:
  /// Constants can be rearranged to suit, and the deepest tensor is likely to share the kernel.
  std::tuple<ptrdiff_t, bool, size_t> importance(const Load& load, const std::vector<Var>& axes) {
    const Expr read = load.tensor(load.indices);
    return {std::ranges::count_if(axes, [&](const Var& axis) { return uses(read, axis); }),
            !constants_.contains(load.tensor), depths_[load.tensor]};
  }

  const Graph& graph_;
  std::unordered_set<Tensor> constants_;
  std::unordered_map<Tensor, size_t> depths_;
};

}  // namespace

void place_outputs(Graph& graph) {
  const std::unordered_map<Tensor, size_t> positions = graph.positions();
  const std::unordered_set<Tensor> constants = graph.constants();
  const auto unclaimed = [&](const Tensor& tensor) -> Definition* {
    if (!positions.contains(tensor) || constants.contains(tensor)) return nullptr;
    Definition& definition = graph.definitions[positions.at(tensor)];
    return definition.is_output ? nullptr : &definition;
  };
  for (GraphOutput& output : graph.outputs) {
    if (is_empty(output.info.shape)) continue;
    Definition* definition = unclaimed(output.tensor);
    if (definition == nullptr) {
      Stage copy = compute(output.info.name, output.info.shape,
                           [&](const Indices& i) { return simplify(output.tensor(i)); });
      graph.origins.push_back({output.info.name, "copy"});
      definition = &graph.definitions.emplace_back(Definition{copy, graph.origins.size() - 1});
    }
    DimOrder order = onnx_order(output.tensor.rank());
    while (is_view(*definition)) {
      Definition* viewed = unclaimed(definition->stage.value.as<Load>()->tensor);
      const std::optional<DimOrder> behind = order_behind(definition->stage, order);
      if (viewed == nullptr || !behind) break;
      definition = viewed;
      order = *behind;
    }
    definition->is_output = true;
    output.tensor = definition->stage.tensor;
    graph.stored_orders.emplace(output.tensor, order);
  }
}

void choose_layouts(Graph& graph) {
  LayoutChooser chooser(graph);
  const auto summed = summed_dimensions(graph);
  for (Definition& definition : graph.definitions) {
    Stage& stage = definition.stage;
    if (!definition.order) definition.order = chooser.follow(stage, stage.axes);
    if (!is_update(stage))
      stage.reduced = permuted(stage.reduced, chooser.follow(stage, stage.reduced));
    DimOrder stored = *definition.order;
    if (summed.contains(stage.tensor)) stored = gathered(stored, summed.at(stage.tensor));
    graph.stored_orders.emplace(stage.tensor, stored);  // an output's is already fixed
  }
}

}  // namespace hone
