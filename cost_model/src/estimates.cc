#include "hone/cost_model/estimates.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "hone/core/arithmetic.h"
#include "hone/ir/traverse.h"
#include "hone/lower/gpu_kernel.h"

namespace hone {
namespace {

/// From beyond the second-level cache.
constexpr double streamed_bytes_per_cycle = 6;

/// The sum of `cost(size)` over the tiles that cover `extent`, of which the last may be short.
double sum_over_tiles(int64_t extent, int64_t tile, const auto& cost) {
  const int64_t full = extent / tile;
  return static_cast<double>(full) * cost(tile) + (extent % tile != 0 ? cost(extent % tile) : 0);
}

double cost_of_one_tile(const RegisterTileEstimate& stage, int64_t rows, int64_t vectors) {
  constexpr int64_t accumulators_to_hide_latency = 8;
  // More rows run out of address registers, and evict each other from one cache set.
  constexpr int64_t cheap_rows = 8;
  const int64_t accumulators = rows * vectors;
  // A product needs a row of loaded vectors and a broadcast beside its accumulators. A window needs
  // many more, for its weights and for the loads that neighbouring rows share.
  const bool spills = stage.is_contraction ? accumulators + vectors + 1 > stage.registers
                                           : accumulators > accumulators_to_hide_latency;
  const bool is_crowded = !stage.is_contraction && accumulators > stage.registers * 3 / 8 + 2;
  const double row_cost = rows > cheap_rows ? 0.5 : 0.35;
  const double vector_cost = stage.is_contraction ? 0.7 : 2;
  const auto arithmetic = static_cast<double>(std::max(accumulators, accumulators_to_hide_latency));
  return arithmetic * (is_crowded ? 1.5
                       : spills   ? 1.15
                                  : 1) +
         static_cast<double>(rows) * row_cost + static_cast<double>(vectors) * vector_cost;
}

double filter_bytes(const ConvolutionEstimate& convolution) {
  return convolution.points * convolution.channels * convolution.filters *
         convolution.element_bytes;
}

}  // namespace

double operation_cost(const Expr& value) {
  constexpr double slow = 10;
  double cost = 0;
  std::unordered_set<Expr> seen;
  visit(value, [&](const Expr& node) {
    if (node.type() == DType::Index || node.type() == DType::Bool || !seen.insert(node).second)
      return;
    if (const auto* operation = node.as<Unary>()) {
      cost += is_slow(operation->op) ? slow : 1;
    } else if (const auto* pair = node.as<Binary>()) {
      cost += pair->op == BinaryOp::Div || pair->op == BinaryOp::Mod || pair->op == BinaryOp::Pow
                  ? slow
                  : 1;
    } else if (node.as<Select>() != nullptr) {
      cost += 1;
    }
  });
  return cost;
}

double cost_of_storing(const Target& target) { return target.is_gpu() ? 40 : 10; }

double stage_work(const Expr& formula, bool is_reduction, double iterations) {
  constexpr double copy = 3;  // a load and a store, where a reduction stays in registers
  return iterations * (is_reduction ? 1 : copy + operation_cost(formula));
}

double worthwhile_tasks(const Expr& formula, double iterations) {
  constexpr double operations_per_handover = 16384;
  return iterations * (1 + operation_cost(formula)) / operations_per_handover;
}

double VectorAxisEstimate::cost() const {
  constexpr double gather = 10;  // in contiguous loads
  double per_vector = 1;
  for (const double elements : gathered) per_vector += gather * elements / iterations;
  // Along a reduced axis neither operand is reused from a register, and the lanes are combined at
  // the end.
  if (reduces) per_vector += 1 + gather * static_cast<double>(lanes) / terms;
  for (int64_t i = 0; i < gathers_per_result; ++i) per_vector += 1.2 * gather / terms;
  return per_vector * static_cast<double>(ceil_div(extent, lanes)) / static_cast<double>(extent);
}

int64_t RegisterTileEstimate::most_rows(int64_t vectors) const {
  // A product leaves a row of registers for its loads, and a window a third of them.
  const int64_t rows = is_contraction ? registers / vectors - 1 : registers * 2 / 3 / vectors;
  return std::clamp<int64_t>(rows, 1, height);
}

double RegisterTileEstimate::cost(int64_t rows, int64_t vectors) const {
  return sum_over_tiles(height, rows, [&](int64_t r) {
    return sum_over_tiles(width, vectors, [&](int64_t v) { return cost_of_one_tile(*this, r, v); });
  });
}

double RegisterTileEstimate::least_cost(int64_t vectors) const {
  double least = HUGE_VAL;
  for (int64_t rows = 1; rows <= most_rows(vectors); ++rows)
    least = std::min(least, cost(rows, vectors));
  return least;
}

double ConvolutionEstimate::cycles(const Target& target) const {
  constexpr double cycles_per_transformed_vector = 4;
  const double vector_bytes = target.vector_bytes();
  const double arithmetic =
      tiles * points * channels * filters * sizeof(float) / vector_bytes * cycles_per_term;
  const double streaming = filter_bytes(*this) / streamed_bytes_per_cycle;
  const double vectors = tiles * points *
                         (std::ceil(channels * element_bytes / vector_bytes) +
                          std::ceil(filters * sizeof(float) / vector_bytes));
  // Streaming the filters overlaps with the arithmetic, but not perfectly.
  return std::max(arithmetic, streaming) + std::min(arithmetic, streaming) / 4 +
         (by_winograd ? vectors * cycles_per_transformed_vector : 0);
}

double ConvolutionEstimate::band_cost(const Target& target, int64_t tiles_per_band) const {
  // Each band reads all the filters again, so small bands lose. Large ones overflow the L2 cache.
  const auto band = static_cast<double>(tiles_per_band);
  const auto l2 = static_cast<double>(target.l2_bytes);
  const double rereading = (filter_bytes(*this) > 4 * l2 ? 6 : 2) / band;
  const double band_bytes = band * points * (channels * element_bytes + filters * sizeof(float));
  return 1 + rereading + 0.15 * std::clamp(band_bytes / l2 - 0.5, 0.0, 1.0);
}

double ChainEstimate::cycles(const Target& target) const {
  constexpr double cached_bytes_per_cycle = 32;
  constexpr double cycles_to_start = 300;
  Link all;
  for (const Link& link : links) {
    all.instructions += link.instructions;
    all.weight_bytes += link.weight_bytes;
    all.result_bytes += link.result_bytes;
  }
  const double room = static_cast<double>(target.l2_bytes) / 2;
  const double bytes = all.weight_bytes + all.result_bytes;
  const double task = cycles_to_start + all.instructions / 2 + bytes / cached_bytes_per_cycle +
                      2 * std::max(0.0, bytes - room) / streamed_bytes_per_cycle;
  // With few tasks each, threads cannot make up for one that is late.
  const double waiting = target.threads > 1 ? 0.1 : 0;
  return task * (static_cast<double>(ceil_div(tasks, target.threads)) + waiting);
}

double GpuProductEstimate::cycles(const Target& target) const {
  constexpr double slowdown_without_fusion = 4;
  if (unit == GpuInstructions::Warpgroups) {
    constexpr double products_in_a_cycle = 2048;
    constexpr double fetches_in_a_cycle = 64;
    return std::ceil(blocks / target.gpu.processors) *
           (static_cast<double>(rows.elements * columns.elements) / products_in_a_cycle +
            static_cast<double>(rows.elements + columns.elements) / fetches_in_a_cycle);
  }
  const auto warps = static_cast<double>(rows.warps * columns.warps);
  const auto sums = static_cast<double>(rows.registers * columns.registers);
  const auto operands = static_cast<double>(rows.registers + columns.registers);
  const double fetches =
      static_cast<double>(rows.elements + columns.elements) / (warps * warp_size);
  const double per_warp = unit == GpuInstructions::Warps ? (sums + operands) / 8 + 3 * fetches
                                                         : sums + operands + 8 * fetches;
  if (enclosing_threads) {
    const double rounds = warps * warp_size / static_cast<double>(*enclosing_threads);
    return blocks * per_warp * std::max(1.0, rounds);
  }
  const double busiest = std::ceil(blocks / target.gpu.processors) * warps;
  return per_warp * std::max(busiest, warps_to_keep_busy) *
         (prevents_fusion ? slowdown_without_fusion : 1);
}

}  // namespace hone
