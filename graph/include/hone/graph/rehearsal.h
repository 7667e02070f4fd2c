// Finding sizes at which a model runs, without running it. A *rehearsal* follows a variant's steps
// with made-up numbers for those that a run would read, and takes a loop's first iteration only.
#pragma once
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "hone/expr.h"
#include "hone/ir/sizes.h"
#include "hone/runtime/program.h"

namespace hone {

/// The extents of the inputs, within `limits` and near to `wanted`, that pass all the checks of
/// the first variant for which there are any.
std::optional<Sizes> nearest_allowed(const program::Program& program,
                                     const std::vector<Interval>& limits, const Sizes& wanted);

/// Is shown a call, and the values that all symbols then have.
using CallObserver = std::function<void(int64_t position, std::span<const int64_t> symbols)>;

/// Rehearses each variant, and each branch within one, at the sizes nearest to `wanted` that lead
/// there. So it may show a call several times, or never.
void rehearse_calls(const program::Program& program, const std::vector<Interval>& limits,
                    const Sizes& wanted, const CallObserver& observer);

}  // namespace hone
