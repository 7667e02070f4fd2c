#include "gpu/instructions.h"

#include <algorithm>

#include "hone/core/fail.h"
#include "hone/ir/simplify.h"
#include "hone/lower/lanes.h"
#include "hone/target/instructions.h"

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

}  // namespace

bool suits_tensor_cores(const Target& target, const Stage& core) {
  const auto cached = [&](int64_t factor) {
    return cast(core.value.type(), Tensor("factor", factor_of(core, factor).type(), {})());
  };
  const Expr term = cached(0) * cached(1);
  return std::ranges::any_of(instructions_of(target), [&](const Instruction* row) {
    return row->threads() == warp_size && !row->unify(term, Reducer::Sum).empty();
  });
}

Tensorize on_tensor_cores(const Target& target, const Stage& core, const std::string& row_factor,
                          const ProductTiles& tiles, const LoopRef& loop) {
  const auto factors_for = [&](const Instruction& row) {
    std::vector<std::vector<Load>> ways = row.unify(core);
    std::erase_if(ways, [&](const auto& loads) { return loads[0].tensor.name() != row_factor; });
    return ways.empty() ? std::vector<Load>() : ways[0];
  };
  const Instruction* product = quickest(target, [&](const Instruction& row) {
    return row.threads() == warp_size && !factors_for(row).empty();
  });
  require(product != nullptr, "{} has no tensor cores for stage {}", target.name, loop.stage);

  Tensorize step{loop, product->name};
  for (const Load& factor : factors_for(*product)) {
    // The side's rows or columns, for one step of the sum, are spread over the whole warp.
    const ProductSide& side = step.loads.empty() ? tiles.rows : tiles.columns;
    const int64_t held = side.lanes * side.registers * warp_product_bytes /
                         size_of(factor.tensor.type()) / warp_size;
    const Instruction* load = quickest(target, [&](const Instruction& row) {
      return copies(row, factor, MemoryScope::Shared, MemoryScope::Registers) &&
             held % row.operands[0].slot_count() == 0;
    });
    if (load == nullptr) break;
    step.loads.push_back(load->name);
  }
  return step;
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
