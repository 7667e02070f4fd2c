#pragma once
#include <functional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "assumptions.h"
#include "evaluator.h"

namespace hone {

/// Adds controls to a graph. While a model is imported, one graph holds the formulas of all its
/// regions. Each region is then given copies of those that it needs.
class ControlBuilder {
 public:
  ControlBuilder(Graph& graph, const Evaluator::Positions& positions, Assumptions& assumptions,
                 Evaluator& evaluator)
      : graph_(graph), positions_(positions), assumptions_(assumptions), evaluator_(evaluator) {}

  /// The results of work that the runtime does: see `program::Operation`.
  std::vector<Tensor> on_host(program::Operation operation, const std::vector<Tensor>& operands,
                              const std::vector<Expr>& numbers,
                              const std::vector<TensorInfo>& results);

  /// Where in memory the Booleans `flags` are true, in ascending order, and how many are.
  struct Found {
    Tensor positions;
    Expr count;
  };
  Found find_true(const Tensor& flags);
  /// A symbol for the count that a host operation left in `scalar`.
  Expr read_count(const Tensor& scalar, const Expr& most);

  void let(const Var& symbol, const Expr& value);
  /// A tensor that keeps its contents when a region ends.
  Tensor variable(DType type, const Shape& shape);
  struct Assignment {
    Tensor variable;
    Tensor value;
    /// How many of the variable's elements stay, to be followed by the value's.
    Expr kept = 0;
  };
  /// All at once, so a value may be one of the variables.
  void assign(std::vector<Assignment> assignments);

  /// A point of the import to which it can return.
  struct Checkpoint {
    Assumptions::State assumptions;
    Evaluator::Elements elements;
    std::unordered_map<Tensor, Found> found;
    size_t controls = 0;
  };
  [[nodiscard]] Checkpoint checkpoint() const;
  /// Returns the controls that were added since, which are no longer the graph's.
  std::vector<Control> rewind(Checkpoint checkpoint);

  struct Region {
    size_t first_definition = 0;
    std::vector<Control> controls;
  };
  /// Adds to `region` what `build` does, which may rely on `condition`. What is assumed in there
  /// holds only there.
  void build_in(Region& region, const Expr& condition, const std::function<void()>& build);
  [[nodiscard]] Region new_region() const { return {graph_.definitions.size()}; }
  void branch(const Expr& condition, Region if_true, Region if_false);
  void loop(const Expr& condition, Region body);
  /// Makes a run fail, if it gets here.
  void fail_here(const std::string& message);

  /// The graph that is left when all has been imported, with what `outputs` and its controls need.
  Graph finish(const std::vector<GraphOutput>& outputs);

 private:
  void add_with_regions(Control control, std::vector<Region> regions);
  Graph cut_out(Region region, const std::vector<GraphOutput>& outputs);
  [[nodiscard]] bool is_constant(const Tensor& tensor);

  Graph& graph_;
  const Evaluator::Positions& positions_;
  Assumptions& assumptions_;
  Evaluator& evaluator_;
  std::unordered_map<Tensor, Found> found_;
  /// Those among the first `classified_` definitions.
  std::unordered_set<Tensor> constants_;
  size_t classified_ = 0;
};

}  // namespace hone
