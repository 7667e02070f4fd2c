#pragma once
// What a kernel computes, as formulas.
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hone/expr.h"

namespace hone {

/// `Custom` is a stage's own `Combiner`. `Last`, which keeps the latest term, is for updates alone.
enum class Reducer : uint8_t { Sum, Product, Min, Max, Custom, Last };

/// An associative and commutative way to make one value, or one tuple, of two.
class Combiner {
 public:
  /// `combine` may use nothing but its arguments and constants. With `identity`, a constant, on one
  /// side, it must give the other.
  Combiner(Expr identity, const std::function<Expr(const Expr& a, const Expr& b)>& combine);

  [[nodiscard]] const Expr& identity() const { return identity_; }
  [[nodiscard]] Expr operator()(const Expr& a, const Expr& b) const;

 private:
  Expr identity_;
  Tensor a_, b_;
  Expr result_;  // in terms of those two
};

/// The formula for every element of one tensor:
///   tensor[axes] = value                          if `reduced` is empty
///   tensor[axes] = reducer over reduced of value  otherwise, in any order
/// Every load that is evaluated must be in bounds; a Select guards one that might not be.
struct Stage {
  Tensor tensor;
  std::vector<Var> axes;  // their extents are the tensor's shape
  std::vector<Var> reduced;
  Reducer reducer = Reducer::Sum;
  Expr value;
  /// A later kernel compares or rounds what follows from this sum, so no schedule may trade its
  /// terms for others, as Winograd does.
  bool term_by_term = false;
  /// There if `reducer` is `Custom`.
  std::optional<Combiner> combiner;
  /// The axis along which it recurs, if it is a scan.
  std::optional<Var> scan_axis;

  [[nodiscard]] bool is_reduction() const { return !reduced.empty(); }
  /// The formula with `indices` in place of the axes, not simplified.
  [[nodiscard]] Expr value_at(const Indices& indices) const;
  /// Each distinct tensor but its own that it reads, in order of appearance.
  [[nodiscard]] std::vector<Tensor> inputs() const;
};

/// A stage whose element at `i` is `formula(i)`. Its type is the formula's.
Stage compute(std::string name, const Shape& shape,
              const std::function<Expr(const Indices& i)>& formula);

/// A stage whose element at `i` combines `formula(i, k)` for every `k` within `extents`.
/// It accumulates in the formula's type.
Stage reduce(std::string name, const Shape& shape, Reducer reducer, const Shape& extents,
             const std::function<Expr(const Indices& i, const Indices& k)>& formula);

/// The same with a combiner of your own. If the formula gives tuples, so does the stage.
Stage reduce(std::string name, const Shape& shape, const Combiner& combiner, const Shape& extents,
             const std::function<Expr(const Indices& i, const Indices& k)>& formula);

/// The same over axes that you have named, as in `Var row("row", 128)`. Their loops keep those
/// names.
Stage compute(std::string name, std::vector<Var> axes, const Expr& value);
Stage reduce(std::string name, std::vector<Var> axes, Reducer reducer, std::vector<Var> reduced,
             const Expr& value);

/// Makes `stage` a scan: it defines `state`, one step after another along dimension `axis`.
/// Its formula may read `state` at the step before, `i[axis] - 1`, behind a guard for the first.
/// Scans that follow one another may read each other at the step before, too, and the earlier ones
/// at the same step. They then take each step together, as the gates of an LSTM do.
Stage scan(const Tensor& state, size_t axis, Stage stage);

/// Where one term of an update goes.
struct Write {
  Indices at;
  Expr value;
};

/// A stage whose element at `i` starts as `initial(i)`. Then, for each `k` within `extents` in
/// turn, `write(i, k)` is combined into the element that it names. Each of its indices is either
/// that of `i`, so that a whole slice is written, or computed, and in bounds; only the former kind
/// of `i` may be used. Its time is that of the elements plus that of the writes.
/// If `initial` just reads an operand, and the caller passes the same memory for that operand and
/// for the result, the stage does only the writes.
Stage update(std::string name, const Shape& shape,
             const std::function<Expr(const Indices& i)>& initial, Reducer reducer,
             const Shape& extents,
             const std::function<Write(const Indices& i, const Indices& k)>& write);

/// A tensor that a workload is given.
struct Operand {
  Tensor tensor;
  /// Computed from constants alone, so a schedule may rearrange it ahead of time.
  bool layout_free = false;
  /// One element that the host has before the model runs, so a GPU kernel takes it as an argument.
  bool by_value = false;
};

/// What one kernel computes, with nothing about how. It is immutable, cheap to copy, and canonical:
/// two workloads that differ only in names have the same key.
class Workload {
 public:
  /// `stages` come in dependency order and `results` are tensors of theirs. Operands and results
  /// keep their positions, and `symbols`, which lists every symbol used, its order; if it is empty,
  /// they come in that of the operands' shapes. Everything is copied under new names (operands
  /// x0.., stages t0.., axes i0.. and k0.., symbols n0..) and simplified, and stages that no result
  /// needs are dropped. Refuses what is not well formed.
  Workload(const std::vector<Operand>& operands, const std::vector<Stage>& stages,
           const std::vector<Tensor>& results, const std::vector<Var>& symbols = {});

  [[nodiscard]] const std::vector<Var>& symbols() const;
  [[nodiscard]] const std::vector<Operand>& operands() const;
  [[nodiscard]] const std::vector<Stage>& stages() const;
  [[nodiscard]] const std::vector<Tensor>& results() const;
  /// What an operand, stage, axis or symbol was called before it became `name`, such as "x0" or
  /// "t0.i1".
  [[nodiscard]] const std::string& given_name(const std::string& name) const;

  /// The canonical text: shapes, strides, types, layout freedom and formulas.
  [[nodiscard]] const std::string& text() const;
  /// The SHA-256 of `text`, in hexadecimal.
  [[nodiscard]] const std::string& key() const;

  /// Arithmetic operations on elements, for the given values of the symbols.
  [[nodiscard]] double flops(std::span<const int64_t> sizes = {}) const;

  // Hone's own, and no promise.
  struct Names {
    /// As `given_name` has them.
    std::map<std::string, std::string> given;
    /// Whether schedules and messages use them. A model's come from its nodes, and make poor ones.
    bool are_spoken = true;
  };
  [[nodiscard]] const Names& names() const;
  [[nodiscard]] Workload with_names(Names names) const;
  /// A copy whose parts have their given names, as far as those are distinct identifiers that look
  /// like none of Hone's. Null if that would change none.
  [[nodiscard]] const Workload* as_named() const;
  [[nodiscard]] bool is_named_copy() const;

 private:
  struct Parts;
  explicit Workload(std::shared_ptr<const Parts> parts) : parts_(std::move(parts)) {}

  std::shared_ptr<const Parts> parts_;
};

/// A dense, row-major tensor of a model, whose extents may use the model's symbols.
struct TensorInfo {
  std::string name;
  DType type = DType::F32;
  Shape shape;
};

}  // namespace hone
