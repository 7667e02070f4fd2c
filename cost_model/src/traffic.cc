#include "traffic.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "hone/core/arithmetic.h"
#include "hone/core/cache_line.h"
#include "hone/ir/traverse.h"

namespace hone {
namespace {

/// Addresses that lie a multiple of this apart share a set of the L1 cache.
constexpr int64_t way_bytes = 4096;

struct Footprint {
  double lines = 0;
  /// Stretches of consecutive lines.
  double runs = 0;
  /// The lines of an L1 cache that it needs, given the sets that its strides let it use.
  double crowded_lines = 0;
};

/// A load or store, over all iterations of the loops passed so far on the way out.
struct Access {
  Tensor tensor;
  Indices indices;
  Bindings bindings;
  Footprint footprint;
};

Footprint measure(const Access& access) {
  struct Dimension {
    int64_t step;  // bits between distinct elements
    int64_t count;
  };
  const Tensor& tensor = access.tensor;
  std::vector<Dimension> dimensions;
  for (size_t axis = 0; axis < tensor.rank(); ++axis) {
    const auto [distinct, width] = access.bindings.reach(access.indices[axis], tensor.dim(axis));
    if (distinct == 1) continue;
    const int64_t stride = access.bindings.value(tensor.strides()[axis]) * bits_of(tensor.type());
    const int64_t unit = std::min(bits_of(tensor.type()), 8);
    dimensions.push_back({stride * (width - 1) / (distinct - 1) / unit * unit, distinct});
  }
  std::ranges::sort(dimensions, {}, &Dimension::step);

  int64_t run_bits = bits_of(tensor.type());
  int64_t spacing = way_bytes;
  double runs = 1;
  for (const auto& [step, count] : dimensions) {
    if (runs == 1 && step <= std::max(run_bits, 8 * cache_line_bytes)) {
      run_bits += step * (count - 1);
    } else {
      runs *= static_cast<double>(count);
      spacing = std::gcd(spacing, step / 8);
    }
  }
  const int64_t run_lines = ceil_div(run_bits, 8 * cache_line_bytes);
  const int64_t claimed = runs == 1 ? run_lines : std::max(run_lines, spacing / cache_line_bytes);
  return {runs * static_cast<double>(run_lines), runs, runs * static_cast<double>(claimed)};
}

/// The footprint of each tensor, taken as that of its widest access.
std::vector<const Access*> widest_accesses(const std::vector<Access>& accesses) {
  std::vector<const Access*> widest;
  for (const Access& access : accesses) {
    const auto same = std::ranges::find(widest, access.tensor, &Access::tensor);
    if (same == widest.end()) {
      widest.push_back(&access);
    } else if (access.footprint.lines > (*same)->footprint.lines) {
      *same = &access;
    }
  }
  return widest;
}

Footprint total_footprint(const std::vector<Access>& accesses) {
  Footprint total;
  for (const Access* access : widest_accesses(accesses)) {
    total.lines += access->footprint.lines;
    total.runs += access->footprint.runs;
    total.crowded_lines += access->footprint.crowded_lines;
  }
  return total;
}

/// One way of counting misses: the part of a footprint that must fit, and the part that is counted.
struct Gauge {
  Event event;
  int64_t Target::* capacity;
  double Footprint::* occupied;
  double Footprint::* counted;

  /// The share of `footprint` that is evicted before it is used again. Replacement is not perfect,
  /// so a cache begins to miss before it is full.
  [[nodiscard]] double evicted(const Footprint& footprint, const Target& target) const {
    const double fill =
        footprint.*occupied * cache_line_bytes / static_cast<double>(target.*capacity);
    return std::clamp(fill - 0.5, 0.0, 1.0);
  }
};

constexpr std::array gauges{
    Gauge{Event::L1Miss, &Target::l1_bytes, &Footprint::lines, &Footprint::lines},
    Gauge{Event::L1Conflict, &Target::l1_bytes, &Footprint::crowded_lines, &Footprint::lines},
    Gauge{Event::L2Miss, &Target::l2_bytes, &Footprint::lines, &Footprint::lines},
    Gauge{Event::L2Jump, &Target::l2_bytes, &Footprint::lines, &Footprint::runs},
    Gauge{Event::L3Miss, &Target::l3_bytes, &Footprint::lines, &Footprint::lines},
};

/// What one execution of a statement touches, and its misses if the caches start empty.
struct Traffic {
  std::vector<Access> accesses;
  std::array<double, gauges.size()> misses{};
};

/// Follows the first iteration of every loop. `threads` share the parallel loops that lie ahead.
class TrafficCounter {
 public:
  TrafficCounter(const Bindings& sizes, const Survey& survey, const Target& target)
      : sizes_(sizes), survey_(survey), target_(target) {}

  [[nodiscard]] Traffic walk(const Stmt& stmt, int64_t threads) const {
    if (const auto* loop = stmt.as<For>()) return walk(*loop, threads);
    if (const auto* store = stmt.as<Store>()) return touch(elements_of(*store));
    if (const auto* call = stmt.as<Intrinsic>()) return walk(*call);
    if (const auto* block = stmt.as<Block>()) return walk(*block, threads);
    if (const auto* allocation = stmt.as<Allocate>()) return walk(allocation->body, threads);
    if (const auto* branch = stmt.as<If>()) {
      return walk(sizes_.value(branch->condition) != 0 ? branch->then : branch->otherwise, threads);
    }
    return {};
  }

 private:
  [[nodiscard]] Traffic walk(const Intrinsic& call) const {
    Traffic traffic = touch(elements_of(call));
    for (Access& access : traffic.accesses) {
      for (const Slice& operand : call.operands) {
        const int64_t slots = std::max<int64_t>(1, sizes_.value(operand.slot.extent()));
        access.bindings.push(operand.slot, {0, slots - 1});
      }
      access.footprint = measure(access);
    }
    return traffic;
  }

  [[nodiscard]] Traffic touch(std::vector<Load> elements) const {
    Traffic traffic;
    for (auto& [tensor, indices] : elements) {
      if (survey_.in_registers.contains(tensor)) continue;
      traffic.accesses.push_back({tensor, std::move(indices), sizes_, {1, 1, 1}});
    }
    traffic.misses.fill(static_cast<double>(traffic.accesses.size()));
    return traffic;
  }

  [[nodiscard]] Traffic walk(const Block& block, int64_t threads) const {
    Traffic traffic;
    for (const Stmt& stmt : block.statements) {
      Traffic part = walk(stmt, threads);
      std::ranges::move(part.accesses, std::back_inserter(traffic.accesses));
      for (size_t i = 0; i < gauges.size(); ++i) traffic.misses[i] += part.misses[i];
    }
    const Footprint whole = total_footprint(traffic.accesses);
    reuse(traffic, whole, whole, 1);
    return traffic;
  }

  [[nodiscard]] Traffic walk(const For& loop, int64_t threads) const {
    int64_t trips = std::max<int64_t>(1, sizes_.value(loop.var.extent()));
    if (loop.kind == LoopKind::Parallel) {
      const int64_t sharing = std::min(threads, trips);
      trips = ceil_div(trips, sharing);
      threads = ceil_div(threads, sharing);
    }
    Traffic traffic = walk(loop.body, threads);
    const Footprint iteration = total_footprint(traffic.accesses);
    for (Access& access : traffic.accesses) {
      if (std::ranges::none_of(access.indices,
                               [&](const Expr& index) { return uses(index, loop.var); }))
        continue;
      access.bindings.push(loop.var, {0, trips - 1});
      access.footprint = measure(access);
    }
    reuse(traffic, iteration, total_footprint(traffic.accesses), static_cast<double>(trips));
    return traffic;
  }

  /// Repeats `traffic`, with `between` touched from one use of a line to the next.
  void reuse(Traffic& traffic, const Footprint& between, const Footprint& whole,
             double repeats) const {
    for (size_t i = 0; i < gauges.size(); ++i) {
      const double evicted = gauges[i].evicted(between, target_);
      traffic.misses[i] =
          evicted * repeats * traffic.misses[i] + (1 - evicted) * whole.*gauges[i].counted;
    }
  }

  const Bindings& sizes_;
  const Survey& survey_;
  const Target& target_;
};

}  // namespace

void count_traffic(const Stmt& body, const Bindings& sizes, const Survey& survey,
                   const Target& target, const std::vector<Tensor>& cold, Tally<Event>& events) {
  const Traffic traffic = TrafficCounter(sizes, survey, target).walk(body, target.threads);
  const Footprint whole = total_footprint(traffic.accesses);
  for (size_t i = 0; i < gauges.size(); ++i) {
    // What fits is still there from the kernel that ran before.
    events.set(gauges[i].event, traffic.misses[i] * gauges[i].evicted(whole, target));
  }
  events.set(Event::L1Conflict, std::max(0.0F, events[Event::L1Conflict] - events[Event::L1Miss]));
  for (const Access* access : widest_accesses(traffic.accesses)) {
    if (std::ranges::find(cold, access->tensor) == cold.end()) continue;
    const bool prefetched = survey.prefetched.contains(access->tensor);
    events.add(prefetched ? Event::PrefetchedColdMiss : Event::ColdMiss, access->footprint.lines);
  }
}

}  // namespace hone
