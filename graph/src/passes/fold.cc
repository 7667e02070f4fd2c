#include <algorithm>

#include "formula.h"
#include "hone/ir/simplify.h"
#include "passes/passes.h"

namespace hone {
namespace {

/// A tensor known to be `sum(factor * weight) + shift`, all in the variables of `sum`.
struct Affine {
  Definition sum;
  Expr factor;
  Expr weight;
  std::optional<Expr> shift;
};

bool varies_within(const Expr& part, const Expr& whole) {
  return std::ranges::all_of(variables_in(part), [&](const Var& var) { return uses(whole, var); });
}

class Folder {
 public:
  explicit Folder(const Graph& graph)
      : constants_(graph.constants()), before_thresholds_(graph.before_thresholds()) {
    for (const Definition& definition : graph.definitions) {
      for (const Tensor& input : definition.stage.inputs()) ++readers_[input];
    }
    for (const GraphOutput& output : graph.outputs) ++readers_[output.tensor];
  }

  void add(Definition definition) {
    const Stage& stage = definition.stage;
    std::optional<Affine> affine;
    if (is_float(stage.tensor.type()) && !constants_.contains(stage.tensor) && !stage.scan_axis) {
      affine = stage.is_reduction() ? as_sum_of_products(definition) : fold(definition);
    }
    if (affine && readers_[stage.tensor] == 1) affines_.emplace(stage.tensor, std::move(*affine));
    definitions_.push_back(std::move(definition));
  }

  std::vector<Definition> finish() && { return std::move(definitions_); }

 private:
  /// Whether `expr` reads a constant by plain axes, so that a table over those is no larger.
  [[nodiscard]] bool is_weight(const Expr& expr) const {
    const auto* load = expr.as<Load>();
    return load != nullptr && constants_.contains(load->tensor) &&
           std::ranges::all_of(load->indices, [](const Expr& index) {
             const std::optional<Var> var = Var::from(index);
             return index.as_int() || (var && !var->is_symbol() && var->extent().as_int());
           });
  }

  /// The sides of `value`, if it applies a binary operator to a weight, with the weight last.
  [[nodiscard]] std::optional<Binary> with_weight_last(const Expr& value) const {
    const auto* binary = value.as<Binary>();
    if (binary == nullptr || (binary->op != BinaryOp::Mul && binary->op != BinaryOp::Add))
      return {};
    if (is_weight(binary->b)) return *binary;
    if (is_weight(binary->a)) return Binary{binary->op, binary->b, binary->a};
    return {};
  }

  [[nodiscard]] std::optional<Affine> as_sum_of_products(const Definition& definition) const {
    const std::optional<Binary> term = with_weight_last(definition.stage.value);
    if (definition.stage.reducer != Reducer::Sum || !term || term->op != BinaryOp::Mul) return {};
    return Affine{definition, term->a, term->b};
  }

  /// Redefines `definition` if it scales or shifts an affine tensor that nothing else reads.
  std::optional<Affine> fold(Definition& definition) {
    Stage& stage = definition.stage;
    const std::optional<Binary> step = with_weight_last(stage.value);
    if (!step || !is_same_element(step->a, stage.axes)) return {};
    const auto known = affines_.find(step->a.as<Load>()->tensor);
    if (known == affines_.end()) return {};
    Affine affine = known->second;
    const bool rounds_otherwise = step->op == BinaryOp::Mul || affine.shift;
    if (rounds_otherwise && before_thresholds_.contains(stage.tensor)) return {};
    Stage& sum = affine.sum.stage;
    const Expr operand = stage_with(stage, step->b).value_at(as_indices(sum.axes));
    if (step->op == BinaryOp::Mul && !varies_within(operand, affine.weight)) return {};
    if (affine.shift && !varies_within(operand, *affine.shift) &&
        !varies_within(*affine.shift, operand)) {
      return {};
    }

    if (affine.shift) {
      affine.shift = tabulate(binary(step->op, *affine.shift, operand), definition.origin);
    } else if (step->op == BinaryOp::Add) {
      affine.shift = operand;
    }
    if (step->op == BinaryOp::Mul) {
      affine.weight = tabulate(affine.weight * operand, definition.origin);
      sum.tensor = Tensor(sum.tensor.name(), sum.tensor.type(), sum.tensor.shape());
      sum.value = affine.factor * affine.weight;
      definitions_.push_back(affine.sum);
    }
    const Expr total = sum.tensor(as_indices(sum.axes));
    stage.value = simplify(stage_with(sum, affine.shift ? total + *affine.shift : total)
                               .value_at(as_indices(stage.axes)));
    return affine;
  }

  static Stage stage_with(Stage stage, const Expr& value) {
    stage.value = value;
    return stage;
  }

  /// Defines a constant that holds `value` at each of its variables, and reads it there.
  Expr tabulate(const Expr& value, size_t origin) {
    const std::vector<Var> axes = variables_in(value);
    const Tensor table(loads_in(value).front().tensor.name(), value.type(), extents_of(axes));
    definitions_.push_back({Stage{table, axes, {}, Reducer::Sum, value}, origin});
    return table(as_indices(axes));
  }

  std::unordered_set<Tensor> constants_;
  std::unordered_set<Tensor> before_thresholds_;
  std::unordered_map<Tensor, int> readers_;
  std::unordered_map<Tensor, Affine> affines_;
  std::vector<Definition> definitions_;
};

}  // namespace

void fold_scales_and_shifts(Graph& graph) {
  Folder folder(graph);
  for (Definition& definition : graph.definitions) folder.add(std::move(definition));
  graph.definitions = std::move(folder).finish();
}

}  // namespace hone
