#include "cursor.h"

#include <algorithm>
#include <set>

#include "hone/core/arithmetic.h"
#include "hone/core/fail.h"
#include "hone/ir/polynomial.h"
#include "hone/ir/simplify.h"
#include "padding.h"

namespace hone {
namespace {

/// Adds the values that `extent % factor` can take. False if they cannot be told.
bool collect_remainders(const Expr& extent, int64_t factor, std::set<int64_t>& remainders) {
  if (const Binary* node = as_binary(extent, BinaryOp::Min)) {
    return collect_remainders(node->a, factor, remainders) &&
           collect_remainders(node->b, factor, remainders);
  }
  const Polynomial sum = Polynomial::of(extent);
  remainders.insert(floor_mod(sum.constant, factor));
  return std::ranges::all_of(sum.terms,
                             [&](const Term& term) { return term.coefficient % factor == 0; });
}

/// The length of every short tile of `extent`, if they have but one; 0 if none is short.
std::optional<int64_t> tail_length(const Expr& extent, int64_t factor) {
  std::set<int64_t> remainders{0};
  if (!collect_remainders(extent, factor, remainders) || remainders.size() > 2) return std::nullopt;
  return *remainders.rbegin();
}

}  // namespace

Cursor::Cursor(const StageSchedule& schedule, const Region& region)
    : schedule_(&schedule), values_(schedule.loops.size()) {
  for (const auto& [min, extent] : domain_for(schedule, region)) {
    origin_.push_back(min);
    extents_.emplace_back(extent);
  }
  extents_.resize(schedule.loops.size());
}

Expr Cursor::extent(LoopId loop) const {
  if (const auto& known = extents_[loop]) return *known;
  const Loop& self = schedule_->loops[loop];
  if (!self.split_from) {
    Shape extents;
    for (const LoopId part : self.parts) extents.push_back(maximum(extent(part), 0));
    return element_count(extents);
  }
  Expr whole = extent(*self.split_from);
  const auto [outer, inner, factor, tail] = schedule_->loops[*self.split_from].halves.value();
  if (loop == outer) return simplify_extent(ceil_div(whole, factor));
  if (tail_length(whole, factor) == 0) return factor;
  if (whole.range().max <= factor) return whole;
  const auto tile = value(outer);
  require(tile.has_value(), "loop {} must run inside {}, since its last tile is short",
          schedule_->ref(inner), schedule_->ref(outer));
  return simplify_extent(minimum(factor, whole - *tile * factor));
}

std::optional<Expr> Cursor::value(LoopId loop) const {
  if (values_[loop]) return values_[loop];
  const Loop& self = schedule_->loops[loop];
  if (self.halves) {
    const auto outer = value(self.halves->outer);
    const auto inner = value(self.halves->inner);
    return outer && inner ? std::optional(*outer * self.halves->factor + *inner) : std::nullopt;
  }
  std::optional<Expr> rest = self.fused_into ? value(*self.fused_into) : std::nullopt;
  if (!rest) return std::nullopt;
  // The loop is entered only if no part is empty; the maximum says so to the simplifier.
  const std::vector<LoopId>& parts = schedule_->loops[*self.fused_into].parts;
  for (auto part = parts.rbegin(); *part != loop; ++part) rest = *rest / maximum(extent(*part), 1);
  return simplify(*rest % maximum(extent(loop), 1));
}

Span Cursor::span(LoopId loop) const {
  if (const auto known = value(loop)) return {*known, 1};
  const auto& halves = schedule_->loops[loop].halves;
  if (!halves) return {0, extent(loop)};
  if (const auto tile = value(halves->outer)) {
    const Span within = span(halves->inner);
    return {*tile * halves->factor + within.min, within.extent};
  }
  const Span tiles = span(halves->outer);
  const Expr min = tiles.min * halves->factor;
  return {min, simplify(minimum(tiles.extent * halves->factor, extent(loop) - min))};
}

Region Cursor::domain() const {
  Region region;
  for (LoopId axis = 0; axis < origin_.size(); ++axis) {
    const auto [min, extent] = span(axis);
    region.push_back({simplify(origin_[axis] + min), extent});
  }
  return region;
}

std::optional<Cursor::Fork> Cursor::next_fork() const {
  for (LoopId loop = 0; loop < schedule_->loops.size(); ++loop) {
    const auto& halves = schedule_->loops[loop].halves;
    if (!halves || halves->tail != Tail::Peel || extents_[halves->inner] || value(halves->inner))
      continue;
    const auto tile = value(halves->outer);
    if (!tile) continue;
    const Expr varying = extent(halves->inner);
    if (varying.as_int()) return Fork{halves->inner, boolean(true), varying, varying};
    const Expr whole = extent(loop);
    const Expr rest = whole - *tile * halves->factor;
    const auto length = tail_length(whole, halves->factor);
    return Fork{halves->inner, simplify(halves->factor <= rest), halves->factor,
                length ? *length : simplify(minimum(halves->factor - 1, rest))};
  }
  return std::nullopt;
}

}  // namespace hone
