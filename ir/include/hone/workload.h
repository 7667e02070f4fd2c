#pragma once
// What a kernel computes, as formulas.
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "hone/expr.h"

namespace hone {

enum class Reducer : uint8_t { Sum, Product, Min, Max };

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

  [[nodiscard]] bool is_reduction() const { return !reduced.empty(); }
  /// The formula with `indices` in place of the axes, not simplified.
  [[nodiscard]] Expr value_at(const Indices& indices) const;
  /// Each distinct tensor that it reads, in order of appearance.
  [[nodiscard]] std::vector<Tensor> inputs() const;
};

/// A stage whose element at `i` is `formula(i)`. Its type is the formula's.
Stage compute(std::string name, const Shape& shape,
              const std::function<Expr(const Indices& i)>& formula);

/// A stage whose element at `i` combines `formula(i, k)` for every `k` within `extents`.
/// It accumulates in the formula's type.
Stage reduce(std::string name, const Shape& shape, Reducer reducer, const Shape& extents,
             const std::function<Expr(const Indices& i, const Indices& k)>& formula);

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
  /// keep their positions, and `symbols`, which lists every symbol used, its order. Everything is
  /// copied under new names (operands x0.., stages t0.., axes i0.. and k0.., symbols n0..) and
  /// simplified, and stages that no result needs are dropped. Refuses what is not well formed.
  Workload(const std::vector<Operand>& operands, const std::vector<Stage>& stages,
           const std::vector<Tensor>& results, const std::vector<Var>& symbols = {});

  [[nodiscard]] const std::vector<Var>& symbols() const;
  [[nodiscard]] const std::vector<Operand>& operands() const;
  [[nodiscard]] const std::vector<Stage>& stages() const;
  [[nodiscard]] const std::vector<Tensor>& results() const;
  /// What an operand, stage or symbol was called before it became `name`, such as "x0".
  [[nodiscard]] const std::string& given_name(const std::string& name) const;

  /// The canonical text: shapes, strides, types, layout freedom and formulas.
  [[nodiscard]] const std::string& text() const;
  /// The SHA-256 of `text`, in hexadecimal.
  [[nodiscard]] const std::string& key() const;

  /// Arithmetic operations on elements, for the given values of the symbols.
  [[nodiscard]] double flops(std::span<const int64_t> sizes = {}) const;

 private:
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

/// A dense, row-major tensor of a model, whose extents may use the model's symbols.
struct TensorInfo {
  std::string name;
  DType type = DType::F32;
  Shape shape;
};

}  // namespace hone
