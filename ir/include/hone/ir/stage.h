#pragma once
// Building and taking apart stages.
#include <string>
#include <vector>

#include "hone/ir/traverse.h"
#include "hone/workload.h"

namespace hone {

/// What a reduction over nothing gives.
Expr identity(Reducer reducer, DType type);
BinaryOp combiner(Reducer reducer);
/// The same for a stage, whose reducer may be its own. One that does not reduce gives zeros.
Expr identity(const Stage& stage);
/// `total` with `term` added to it, or whatever else the stage's reducer does.
Expr combine(const Stage& stage, const Expr& total, const Expr& term);

/// Whether each element follows from its own formula alone, so that it could be inlined.
inline bool is_elementwise(const Stage& stage) { return !stage.is_reduction() && !stage.scan_axis; }
inline bool is_update(const Stage& stage) { return stage.value.as<Update>() != nullptr; }
/// Whether `stage` is a scan or an update, whose axes must be left as they are.
inline bool has_fixed_axes(const Stage& stage) { return stage.scan_axis || is_update(stage); }
/// The axes, then the reduced axes, over which the formula is evaluated. An update leaves out
/// those along which it computes its positions.
std::vector<Var> iterated_axes(const Stage& stage);
/// The formula of an update, at `element`.
Expr update_at(const Indices& element, const Expr& initial, const Write& write);
/// Where an update writes, in place of `element`; and a condition that holds, but evaluates the
/// positions in unit dimensions, since those may be checked. `update` is the stage's own formula,
/// perhaps with values for its variables.
std::pair<Indices, Expr> write_target(const Stage& stage, const Update& update, Indices element);
/// The operand that `result` may share its memory with: it updates that operand, and nothing else
/// reads it.
std::optional<Tensor> overwritten_operand(const Workload& workload, const Tensor& result);
/// The types of the fields of a tensor of tuples; of any other, its one type.
std::vector<DType> field_types(const Tensor& tensor);

/// The position of `axis` among `axes`.
size_t position_of(const Var& axis, const std::vector<Var>& axes);

/// The stages from `first` to `last`, which take each step of a scan together.
struct Recurrence {
  size_t first, last;
};
/// One for each scan that is alone, and for each run of scans in which some read later ones.
std::vector<Recurrence> find_recurrences(const std::vector<Stage>& stages);

/// Fresh variables `prefix`0, `prefix`1, ... over `extents`.
std::vector<Var> make_axes(const std::string& prefix, const Shape& extents);
Shape extents_of(const std::vector<Var>& axes);
inline Indices as_indices(const std::vector<Var>& axes) { return {axes.begin(), axes.end()}; }
inline std::vector<Expr> concat(std::vector<Expr> front, const std::vector<Expr>& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

/// `expr` with each load of `producer`'s tensor replaced by its formula, not simplified.
Expr inline_stage(const Expr& expr, const Stage& producer);

}  // namespace hone
