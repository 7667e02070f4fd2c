#include "gpu/instructions.h"

#include <algorithm>

#include "hone/core/fail.h"
#include "hone/ir/simplify.h"
#include "hone/lower/lanes.h"
#include "hone/target/instructions.h"
#include "spaces.h"

namespace hone {
namespace {

/// The row of `target` that `suits`, with the fewest cycles for each point of its formula.
const Instruction* quickest(const Target& target,
                            const std::function<bool(const Instruction&)>& suits) {
  std::vector<const Instruction*> rows = instructions_of(target);
  std::erase_if(rows, [&](const Instruction* row) { return !suits(*row); });
  const auto cycles = [](const Instruction* row) {
    const Stage& formula = row->formula();
    const Expr points = formula.tensor.span() * element_count(extents_of(formula.reduced));
    return row->cycles / static_cast<double>(points.as_int().value());
  };
  return rows.empty() ? nullptr : std::ranges::min(rows, {}, cycles);
}

bool copies(const Instruction& row, const Load& source, MemoryScope from, MemoryScope to) {
  return !row.unify(source.tensor(source.indices), std::nullopt).empty() &&
         row.operands[0].scope == to && row.operands[1].scope == from;
}

int64_t threads_of(GpuInstructions unit) {
  return unit == GpuInstructions::Warpgroups ? warpgroup_size : warp_size;
}

/// Whether a product's row takes its factor in the way that it lies. A warp loads any by itself.
bool takes(const OperandLayout& layout, const FactorPlace& factor) {
  if (layout.lane_count() == warp_size) return true;
  if (layout.scope == MemoryScope::Registers) return factor.in_registers;
  return !factor.in_registers && factor.is_transposed == (layout.slots.back().dim == 0);
}

/// The instruction by which a warp loads a side's rows or columns for one step of the sum, if any.
std::string load_for(const Target& target, const Load& element, const FactorPlace& factor,
                     const ProductSide& side) {
  const int64_t held =
      side.lanes * side.registers * warp_product_bytes / size_of(element.tensor.type()) / warp_size;
  const Instruction* load = quickest(target, [&](const Instruction& row) {
    const OperandLayout& fragment = row.operands[0];
    return copies(row, element, MemoryScope::Shared, MemoryScope::Registers) &&
           held % fragment.slot_count() == 0 &&
           (fragment.slots.back().stride > 1) == factor.is_transposed;
  });
  return load == nullptr || factor.in_registers ? "" : load->name;
}

}  // namespace

GpuInstructions choose_instructions(Schedule& schedule, const Target& target) {
  const std::vector<int64_t> options = instruction_options(target);
  std::vector<double> weights{0.1, 1, 2};
  weights.resize(options.size());
  const int64_t proven = std::min(static_cast<int64_t>(proven_instructions), options.back());
  return static_cast<GpuInstructions>(
      schedule.sample_category(instructions_decision, options, proven, weights));
}

std::vector<int64_t> instruction_options(const Target& target) {
  std::vector<int64_t> options{0};
  for (const auto unit : {GpuInstructions::Warps, GpuInstructions::Warpgroups}) {
    if (quickest(target, [&](const Instruction& row) {
          return row.threads() == threads_of(unit);
        }) != nullptr)
      options.push_back(static_cast<int64_t>(unit));
  }
  return options;
}

bool suits_unit(const Target& target, const Stage& core, GpuInstructions unit) {
  const auto cached = [&](int64_t factor) {
    return cast(core.value.type(), Tensor("factor", factor_of(core, factor).type(), {})());
  };
  const Expr term = cached(0) * cached(1);
  return std::ranges::any_of(instructions_of(target), [&](const Instruction* row) {
    return row->threads() == threads_of(unit) && !row->unify(term, Reducer::Sum).empty();
  });
}

GpuInstructions choose_unit(Schedule& schedule, const Target& target,
                            const std::vector<Stage>& products, GpuInstructions allowed) {
  std::vector<int64_t> options{0};
  std::vector<double> weights{0.1};
  for (const auto unit : {GpuInstructions::Warps, GpuInstructions::Warpgroups}) {
    const auto suits = [&](const Stage& core) { return suits_unit(target, core, unit); };
    if (unit > allowed || !std::ranges::all_of(products, suits)) continue;
    weights.push_back(static_cast<double>(options.emplace_back(static_cast<int64_t>(unit))));
  }
  return static_cast<GpuInstructions>(schedule.sample_category(
      decision_of(products.front(), "tensor_cores"), options, options.back(), weights));
}

Tensorize on_tensor_cores(const Target& target, const Stage& core,
                          const std::array<FactorPlace, 2>& factors, const ProductTiles& tiles,
                          const LoopRef& loop) {
  const auto elements_for = [&](const Instruction& row) {
    std::vector<std::vector<Load>> ways = row.unify(core);
    std::erase_if(ways,
                  [&](const auto& loads) { return loads[0].tensor.name() != factors[0].stage; });
    return ways.empty() ? std::vector<Load>() : ways[0];
  };
  const Instruction* product = quickest(target, [&](const Instruction& row) {
    return row.threads() == threads_of(tiles.unit) && row.operands.size() == 3 &&
           takes(row.operands[1], factors[0]) && takes(row.operands[2], factors[1]) &&
           tiles.columns.registers % row.share_of(row.formula().axes[1]) == 0 &&
           !elements_for(row).empty();
  });
  require(product != nullptr, "{} has no tensor cores for stage {}", target.name, loop.stage);
  if (tiles.unit == GpuInstructions::Warpgroups) return {loop, product->name};
  const std::vector<Load> elements = elements_for(*product);
  return {loop,
          product->name,
          {load_for(target, elements[0], factors[0], tiles.rows),
           load_for(target, elements[1], factors[1], tiles.columns)}};
}

Tensorize by_shuffles(const Target& target, const Stage& total, const LoopRef& loop) {
  const Instruction* shuffle =
      quickest(target, [&](const Instruction& row) { return !row.unify(total).empty(); });
  require(shuffle != nullptr, "{} has no shuffle for stage {}", target.name, loop.stage);
  return {loop, shuffle->name};
}

std::optional<Tensorize> as_direct_copy(const ScheduleState& state, const Target& target,
                                        const Stage& copy, int64_t lanes, const LoopRef& loop) {
  const Var& axis = copy.axes.back();
  const Var lane("lane", lanes);
  Expr value =
      simplify(substitute(copy.value, {{axis, Var("pack", axis.extent() / lanes) * lanes + lane}}));
  // Padding, where the lanes agree on it, is stored by other code.
  while (const auto* choice = value.as<Select>()) {
    if (!uniform_condition(choice->condition, lane) || uses(choice->if_false, lane))
      return std::nullopt;
    value = Expr(choice->if_true);
  }
  const auto* source = value.as<Load>();
  if (source == nullptr || !pack_start(*source, lane)) return std::nullopt;
  const Instruction* fetch = quickest(target, [&](const Instruction& row) {
    return copies(row, *source, MemoryScope::Global, MemoryScope::Shared) &&
           row.operands[0].slot_count() == lanes;
  });
  if (fetch == nullptr) return std::nullopt;
  // An earlier stage has yet to be placed, and may come to lie in shared memory itself.
  const StageSchedule* producer = state.producer(source->tensor);
  return Tensorize{loop, producer == nullptr || producer->prepared ? fetch->name : ""};
}

}  // namespace hone
