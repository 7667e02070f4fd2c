#pragma once
#include "hone/schedule/state.h"

namespace hone {

/// Adds the stages of a rewrite, all written in one set of variables.
class NewStages {
 public:
  /// They are named after `stem`, and go before the stage `reader`.
  NewStages(ScheduleState& state, std::string stem, std::string reader)
      : state_(state), stem_(std::move(stem)), reader_(std::move(reader)) {}

  /// Adds a stage that holds `value`, or its reduction over `reduced`, with a dimension for each of
  /// `axes`. Returns the load of its element there.
  Expr add(const std::string& part, const std::vector<Var>& axes, const Expr& value,
           Reducer reducer = Reducer::Sum, const std::vector<Var>& reduced = {},
           const std::optional<Expr>& term_limit = {});

 private:
  ScheduleState& state_;
  std::string stem_, reader_;
};

/// Those of `axes` that `expr` uses.
std::vector<Var> axes_in(const Expr& expr, std::vector<Var> axes);
/// The name of the stage that `load` reads.
inline const std::string& name_of(const Expr& load) { return load.as<Load>()->tensor.name(); }

/// An axis of `extent` elements, cut into blocks: position = block * size + within.
struct BlockedAxis {
  BlockedAxis(const Expr& extent, int64_t size);

  Var block, within;
  Expr position;
  /// Whether the position exists, and how many in its block do.
  Expr exists, count;
};

}  // namespace hone
