#pragma once
#include <algorithm>
#include <functional>
#include <span>
#include <unordered_set>
#include <vector>

#include "assumptions.h"
#include "control_builder.h"
#include "evaluator.h"
#include "graph.h"

namespace hone {

using Formula = std::function<Expr(const Indices& i)>;
using ReducedFormula = std::function<Expr(const Indices& i, const Indices& k)>;

/// What a recurrence gives.
struct States {
  Tensor all;   // after each step
  Tensor last;  // without the dimension of the steps
};

/// Adds formulas to a graph, on behalf of its last origin, in the form that `Definition` promises.
/// - Each symbolic extent is assumed not to be negative.
/// - Arithmetic on shapes is replaced by its result.
/// - Fills, counts and broadcasts are put into the formulas that read them, so none is stored.
class GraphBuilder {
 public:
  GraphBuilder(Graph& graph, Variants& variants, bool for_gpu)
      : graph_(graph),
        for_gpu_(for_gpu),
        assumptions_(graph, variants),
        evaluator_(graph, positions_, assumptions_, variants),
        control_(graph, positions_, assumptions_, evaluator_) {}

  Tensor input(const TensorInfo& info);

  Tensor source(SourceConstant constant);
  Tensor compute(const Shape& shape, const Formula& formula);
  /// With an `order`, the result is laid out so. Otherwise it follows what the formula reads.
  Tensor reduce(const Shape& shape, Reducer reducer, const Shape& extents,
                const ReducedFormula& formula, std::optional<DimOrder> order = {});

  /// `step(i, before)` for each element, where `before` is the one that precedes it along `axis`,
  /// or a zero of `type`.
  Tensor scan(const Shape& shape, size_t axis, DType type,
              const std::function<Expr(const Indices& i, const Expr& before)>& step);
  /// A state that takes steps along its first dimension, which `initial` lacks. `step` is given the
  /// state before each step, and returns the state after it. On the way it may define tensors that
  /// read the former, with the same first dimension: they become scans.
  States recur(const Shape& shape, DType type, const Formula& initial,
               const std::function<Formula(const Formula& before)>& step);
  /// As `hone::update`. A tensor of tuples may have but one reader, and shares its kernel.
  Tensor update(const Shape& shape, const Formula& initial, Reducer reducer, const Shape& extents,
                const std::function<Write(const Indices& i, const Indices& k)>& write,
                const std::optional<Combiner>& combiner = {});

  /// The elements of a small tensor that must be known when compiling, from the formulas that
  /// define it. Refuses one that depends on the model's inputs.
  const std::vector<Expr>& elements_of(const Tensor& tensor) {
    return evaluator_.elements_of(tensor);
  }
  /// One of those elements as an index, if it is a whole number.
  std::optional<Expr> as_index(const Expr& element) { return evaluator_.as_index(element); }

  /// As `Evaluator::sizes_in`.
  std::vector<Expr> sizes_in(const Tensor& tensor) { return evaluator_.sizes_in(tensor); }
  [[nodiscard]] bool is_input(const Tensor& tensor) const {
    return std::ranges::find(graph_.inputs, tensor) != graph_.inputs.end();
  }
  [[nodiscard]] bool for_gpu() const { return for_gpu_; }
  Assumptions& assumptions() { return assumptions_; }
  ControlBuilder& control() { return control_; }

 private:
  void define(Stage stage, const std::vector<Tensor>& inputs, std::optional<DimOrder> order = {});
  /// Where an index follows from sizes alone, it limits those. Saying so keeps the tuner within
  /// them.
  void check_last_index(const Stage& stage, const Expr& part);
  Shape checked_extents(Shape shape);
  [[nodiscard]] const Stage* stage_of(const Tensor& tensor) const;
  [[nodiscard]] Expr with_trivial_inputs_inlined(const Expr& value, bool in_reduction) const;
  void fold_if_shape_arithmetic(Stage& stage, const std::vector<Tensor>& inputs);

  Graph& graph_;
  bool for_gpu_;
  Evaluator::Positions positions_;
  Assumptions assumptions_;
  Evaluator evaluator_;
  ControlBuilder control_;
  std::unordered_set<Tensor> short_lists_;   // a few integers, computed from constants
  std::unordered_set<Tensor> shape_values_;  // a few numbers, computed from shapes and those
};

/// `pieces[p]` where `starts[p] <= position < starts[p + 1]`, as a balanced tree of selections.
Expr piecewise(const Expr& position, std::span<const Expr> starts, std::span<const Expr> pieces);
/// `elements[position]`
Expr element_at(const Expr& position, const std::vector<Expr>& elements);

}  // namespace hone
