#pragma once
#include <unordered_map>
#include <vector>

#include "assumptions.h"

namespace hone {

/// Works out the elements of small tensors from their formulas, exactly. An integer that depends on
/// the model's symbols comes out as a cast of an Index expression, which can serve as an extent.
class Evaluator {
 public:
  using Positions = std::unordered_map<Tensor, size_t>;

  Evaluator(Graph& graph, const Positions& positions, Assumptions& assumptions, Variants& variants)
      : graph_(graph), positions_(positions), assumptions_(assumptions), variants_(variants) {}

  using Elements = std::unordered_map<Tensor, std::vector<Expr>>;
  /// They hold as long as the assumptions under which they were found.
  Elements elements;

  /// Notes that `tensor` has no formula, or one that reads such a tensor.
  void note_varying(const Tensor& tensor, const std::string& cause) {
    causes_.emplace(tensor, cause);
  }
  void note(const Stage& stage);
  [[nodiscard]] bool varies(const Tensor& tensor) const { return causes_.contains(tensor); }

  /// Refuses a tensor that is large, or that varies.
  const std::vector<Expr>& elements_of(const Tensor& tensor);
  /// The elements of a small tensor of integers as indices, or of Booleans as conditions. Those
  /// that only kernels can tell become symbols, which are read when the model runs.
  std::vector<Expr> sizes_in(const Tensor& tensor);
  /// An element as an index, if it is a whole number that the runtime can compute from the symbols.
  std::optional<Expr> as_index(const Expr& element);

 private:
  const std::vector<Expr>& trace(const Tensor& tensor);
  [[nodiscard]] bool is_traceable(const Tensor& tensor) const;
  void read_when_running(const Tensor& tensor);
  /// A scan finds its earlier steps among the `values` so far.
  void evaluate(const Stage& stage, std::vector<Expr>& values);
  Expr fold(const Expr& expr);
  Expr look_up(const Load& load) const;
  Expr lift(const Expr& expr);
  Expr lift(const Binary& node, const Expr& otherwise);
  std::optional<Expr> rounded(const Expr& real, std::optional<UnaryOp> rounding);
  Expr truncated_quotient(const Expr& a, const Expr& b);

  Graph& graph_;
  const Positions& positions_;
  Assumptions& assumptions_;
  Variants& variants_;
  /// For each tensor that varies, what it depends on: "input 'x'".
  std::unordered_map<Tensor, std::string> causes_;
  int64_t steps_ = 0;
};

/// How many nodes `expr` has, as a tree.
size_t node_count(const Expr& expr);

/// Whether `expr` is integer arithmetic on symbols.
bool is_extent(const Expr& expr);
/// Whether `expr` uses a value that is read while the model runs, and may be any integer.
bool uses_values(const Expr& expr);
/// Whether the runtime can evaluate `expr`, which may also compare and select.
bool is_size_formula(const Expr& expr);

}  // namespace hone
