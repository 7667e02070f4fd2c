#pragma once
#include <span>

#include "bindings.h"
#include "hone/cost_model/features.h"
#include "survey.h"

namespace hone {

/// A loop with the extent that it has at some point of the run.
struct ActiveLoop {
  const For* loop;
  int64_t trips;
};

/// The straight-line code that one store or intrinsic becomes, once the loops around it are
/// unrolled and vectorized and equal values are shared.
struct Instructions {
  Tally<Event> events;
  double element_operations = 0;
  double lanes_paid_for = 0;
  /// The distinct vectors or scalars that it writes.
  double results = 0;
  /// How many times each of those is updated in turn.
  double updates = 0;
  double registers = 0;

  [[nodiscard]] double operations() const {
    return events[Event::VectorOperation] + events[Event::ScalarOperation];
  }
  [[nodiscard]] double count() const;
};

/// `unrolled` lists the loops between `store` and the nearest rolled one.
Instructions count_instructions(const Store& store, std::span<const ActiveLoop> unrolled,
                                const Bindings& bindings, const Survey& survey,
                                const Target& target);
Instructions count_instructions(const Intrinsic& call, std::span<const ActiveLoop> unrolled,
                                const Bindings& bindings, const Survey& survey,
                                const Target& target);

}  // namespace hone
