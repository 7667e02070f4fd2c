#pragma once
// The model as a list of formulas. Indices are always in ONNX's order; how a tensor lies in memory
// is recorded beside its formula, and applied only when a kernel's workload is made.
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "control.h"
#include "hone/graph/plan.h"
#include "hone/ir/stage.h"

namespace hone {

/// A permutation of a tensor's dimensions, outermost first.
using DimOrder = std::vector<size_t>;

DimOrder onnx_order(size_t rank);

/// `items`, taken in `order`.
template <class Item>
std::vector<Item> permuted(const std::vector<Item>& items, const DimOrder& order) {
  std::vector<Item> result;
  result.reserve(order.size());
  for (const size_t position : order) result.push_back(items[position]);
  return result;
}

/// The ONNX node that a formula came from.
struct Origin {
  std::string name;
  std::string op;
};

/// A stage is simplified, uses no unit axis, and neither defines nor reads an empty tensor.
struct Definition {
  Stage stage;
  size_t origin = 0;
  /// The order in which its axes are best traversed. An operator may set it; layout does otherwise.
  std::optional<DimOrder> order;
  /// Whether its storage is one of the graph's outputs.
  bool is_output = false;
  /// The state of the recurrence that it is part of. The parts share one kernel, and alone may read
  /// a later definition: that state.
  std::optional<Tensor> recurrence;
};

struct GraphOutput {
  TensorInfo info;
  /// Once outputs are placed, the tensor that is stored there, perhaps under another shape.
  Tensor tensor;
  /// Whether it goes to a control, and not to the model's caller.
  bool is_operand = false;
};

/// An output that starts as a copy of an input, and is no shorter along one axis. It lies in memory
/// with room along that axis, where the runtime puts the input, or finds it.
struct Cache {
  size_t output = 0;  // among the model's
  size_t input = 0;
  size_t axis = 0;
  /// Along the axis, what lies before the first or from the second on stays as it is.
  Expr kept, end;
  /// How much room is left beyond the output's end.
  Var spare;
  /// Names for that memory before anything has been written.
  std::vector<Tensor> before;
};

/// A variant of a model, or a *region* within one: a branch, or the body of a loop.
struct Graph {
  std::vector<Var> symbols;
  std::vector<Tensor> inputs;  // the model's; a region has none
                               /// Those of the inputs that some node takes, if only for its shape.
  std::unordered_set<Tensor> used_inputs;
  /// What a region reads from the graph around it. It has its own copies of constants.
  std::vector<Tensor> captures;
  std::unordered_map<Tensor, SourceConstant> sources;
  std::vector<SourceConstant> built_in;  // as in `Plan`
  std::vector<Definition> definitions;   // in dependency order
  std::vector<Control> controls;
  /// The operands of each control in turn, and then the model's outputs. So formulas that are in
  /// the order of these come after every control that they depend on.
  std::vector<GraphOutput> outputs;
  std::vector<Cache> caches;
  std::vector<Origin> origins;

  /// How each tensor lies in memory, if that has been decided; see `stored_order`.
  std::unordered_map<Tensor, DimOrder> stored_orders;

  [[nodiscard]] DimOrder stored_order(const Tensor& tensor) const;
  /// The position of each tensor's definition.
  [[nodiscard]] std::unordered_map<Tensor, size_t> positions() const;
  /// The sources, and whatever is computed from them alone and is not stored in an output.
  [[nodiscard]] std::unordered_set<Tensor> constants() const;
  /// For each defined tensor, the most reductions on any path to it from the inputs.
  [[nodiscard]] std::unordered_map<Tensor, size_t> depths() const;
  /// The float tensors from which something follows that is compared or rounded, as a control's
  /// operands may be.
  [[nodiscard]] std::unordered_set<Tensor> before_thresholds() const;
};

/// The operands of `controls`, as a graph lists them among its outputs.
std::vector<GraphOutput> operands_as_outputs(const std::vector<Control>& controls);

inline constexpr int64_t max_elements = int64_t{1} << 40;

/// Refuses a negative extent, and a rank or a size beyond the limits.
void check_shape(const Shape& shape);

}  // namespace hone
