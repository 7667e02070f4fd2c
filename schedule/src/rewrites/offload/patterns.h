#pragma once
#include "hone/schedule/offload.h"

namespace hone {

std::optional<LibraryCall> match_product(const ScheduleState& state, const Stage& last);
std::optional<LibraryCall> match_attention(const ScheduleState& state, const Stage& last);

/// Reads a pattern from its last stage backwards, and remembers the stages that it went through.
class PatternReader {
 public:
  PatternReader(const ScheduleState& state, const Stage& last)
      : state_(state), stages_{last.tensor.name()} {}

  /// `expr` without conversions between floats, and with elementwise stages written out.
  Expr expand(const Expr& expr);
  /// The reduction that `expr` loads from, with the load's indices in its formula.
  std::optional<Stage> reduction(const Expr& expr, Reducer reducer);
  /// Counts these among the stages that it went through.
  void cover(const std::vector<Tensor>& stages);
  /// The stages that it went through, in order, unless another one needs any but the last.
  [[nodiscard]] std::optional<std::vector<std::string>> stages() const;

 private:
  const ScheduleState& state_;
  std::vector<std::string> stages_;
};

/// The load that `factor` is, apart from a widening cast, if it is of f32 or f16.
std::optional<Load> float_operand(const Expr& factor);

/// In elements; 0 for no axis. None unless it is the same everywhere.
std::optional<Expr> stride_along(const Load& element, const std::optional<Var>& axis);
/// Whether each operand moves by fixed strides, and along its listed axes alone.
bool is_strided(const std::vector<LibraryOperand>& operands);

}  // namespace hone
