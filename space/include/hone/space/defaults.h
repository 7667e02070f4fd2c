#pragma once
// Particular points of the built-in space.
#include <optional>

#include "hone/codegen/backend.h"
#include "hone/schedule/state.h"
#include "hone/space.h"

namespace hone {

/// The point of the built-in space where every decision has its default.
[[nodiscard]] Trace default_trace(const Workload& workload, const SpaceContext& context);

/// Decisions that, with defaults for all others, lead to the points that are worth trying first:
/// those with the instructions that no default may take.
[[nodiscard]] std::vector<Decisions> favoured_decisions(const Target& target);

/// The simplest loops that the target can run, which are the quickest to compile.
[[nodiscard]] Trace plain_trace(const Workload& workload, const SpaceContext& context);

/// `trace`, run by one thread.
[[nodiscard]] Trace without_threads(Trace trace);

/// The point nearest to `trace` whose threads share out rows before columns. That is `trace` itself
/// if they already do, or if it is not from the built-in space.
[[nodiscard]] Trace shared_by_rows(const Workload& workload, const Trace& trace,
                                   const SpaceContext& context);

/// The trace that hands `backend` all that it takes, and leaves the rest to the defaults. None if
/// it takes nothing.
[[nodiscard]] std::optional<Trace> offloaded_trace(const Workload& workload,
                                                   const SpaceContext& context,
                                                   const Backend& backend);

}  // namespace hone
