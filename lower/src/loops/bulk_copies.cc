#include <algorithm>

#include "builder.h"
#include "hone/core/fail.h"
#include "hone/ir/printer.h"
#include "hone/target/gpu_facts.h"
#include "hone/target/instructions.h"

namespace hone {
namespace {

const Instruction& row_for(const BoxRead& read) {
  const auto source =
      read.box.has_pixels() ? Instruction::Source::Pixels : Instruction::Source::Rows;
  const std::span<const Instruction> rows = all_instructions();
  const auto found = std::ranges::find_if(rows, [&](const Instruction& row) {
    return row.source == source && row.formula().tensor.type() == read.tensor.type();
  });
  require(found != rows.end(), "no instruction copies boxes of {}", read.tensor.type());
  return *found;
}

}  // namespace

// One instruction fills one panel.
Stmt LoopBuilder::bulk_copies(const StageSchedule& schedule, const Region& region) const try {
  Stage copy = schedule.stage;
  for (const Tensor& input : copy.inputs()) {
    const StageSchedule* source = state_.producer(input);
    require(source == nullptr || !source->location, "{} is not computed whole", input.name());
  }
  copy.value = localise(copy.value);
  const Scratch& tile = scratch_.at(copy.tensor);
  const int64_t rows = tile.tensor.shape().end()[-2].as_int().value();
  const int64_t columns = tile.tensor.shape().back().as_int().value();
  const int64_t panels = tile.tensor.dim(0).as_int().value();
  require(region.end()[-2].extent == rows && region.back().extent == panels * columns,
          "its part has no constant size");

  std::vector<Stmt> calls;
  for (int64_t panel = 0; panel < panels; ++panel) {
    Region part = region;
    part.back() = {simplify(region.back().min + panel * columns), columns};
    const BoxRead read = box_of(copy, part);
    const Instruction& row = row_for(read);
    require(rows * columns <= row.operands[0].slot_count(), "its {} rows are too many", rows);
    const Var slot("s", rows * columns);
    Indices element;
    for (const Span& span : part) element.push_back(span.min);
    element.end()[-2] = element.end()[-2] + slot / columns;
    element.back() = element.back() + slot % columns;
    const Slice target{slot, {tile.tensor, relative(element, tile)}};
    const Slice source{Var("s", 1), {read.tensor, Indices(read.tensor.rank())}};
    calls.emplace_back(Intrinsic{&row, {target, source}, read.box});
  }
  return sequence(calls);
} catch (const Refusal& refusal) {
  fail<Refusal>("stage {} cannot be copied in bulk: {}", schedule.name(), refusal.what());
}

}  // namespace hone
