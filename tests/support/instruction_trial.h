#pragma once
// Every row of the table of instructions is tried in the same way, so a new one needs no new code.
#include "hone/target/instructions.h"
#include "support/run_kernel.h"

namespace hone {

/// Loops that pass the tensors of a row's meaning to it, as its layouts say, and what they must
/// give.
class InstructionTrial {
 public:
  explicit InstructionTrial(const Instruction& row)
      : operands(samples::small_integers(row.meaning, {}, 1)),
        results(interpret(row.meaning, operands)),
        row_(row),
        lane_("lane", row.threads()) {
    const std::vector<Load> formal = row.elements();
    Intrinsic call{&row};
    std::vector<Stmt> statements;
    std::vector<Allocate> copies;
    Stmt store_result;
    for (size_t i = 0; i < formal.size(); ++i) {
      const Tensor& whole = formal[i].tensor;
      const OperandLayout& layout = row.operands[i];
      const Var slot("s", layout.slot_count());
      const Load element{whole, layout.element(lane_, slot, whole.rank())};
      Load passed = element;
      if (layout.swizzle > 0) {
        const int64_t length = layout.row_length();
        const int64_t pitch = layout.swizzle / size_of(whole.type());
        passed = {whole.alike(whole.name() + "_near", {layout.slot_count() / length, pitch}),
                  {slot / length, slot % length}};
        copies.push_back({passed.tensor, {}, layout.scope, std::nullopt, layout.swizzle});
        const Store fill{passed.tensor, passed.indices,
                         whole(layout.element(0, slot, whole.rank()))};
        statements.emplace_back(For{slot, LoopKind::Serial, fill});
      } else if (layout.scope != MemoryScope::Global) {
        const bool is_own = layout.scope == MemoryScope::Registers;
        const Shape shape = is_own ? extents_of({lane_, slot}) : whole.shape();
        passed = {whole.alike(whole.name() + "_near", shape),
                  is_own ? Indices{lane_, slot} : element.indices};
        Allocate& near = copies.emplace_back(Allocate{passed.tensor, {}, layout.scope});
        if (is_own) {
          const std::vector<Var> axes = make_axes("i", shape);
          near.map = IndexMap{axes, axes[1], layout.slot_count(), axes[0]};
        }
        statements.push_back(copy(passed, element, slot));
        if (i == 0) store_result = copy(element, passed, slot);
      }
      const bool is_in_slot_order = i > 0 && row.needs.device == DeviceKind::Cpu;
      if (is_in_slot_order) {
        passed = {whole.alike(whole.name(), {layout.slot_count()}), {slot}};
        operands[i - 1] = in_slot_order(operands[i - 1], whole, layout);
      }
      call.operands.push_back({slot, passed});
      nest.buffers.insert(nest.buffers.end() - (i == 0 ? 0 : 1),
                          is_in_slot_order ? passed.tensor : whole);
    }
    // A reduction starts from zeros, and is done twice, to show that it keeps what it had.
    statements.push_back(
        in_threads(row.formula().is_reduction() ? Stmt(Block{{call, call}}) : call));
    for (int64_t i = 0; row.formula().is_reduction() && i < results[0].size(); ++i) {
      const double once = to_double(results[0].get(i));
      results[0].set(i, row.formula().reducer == Reducer::Sum ? 2 * once : std::max(0.0, once));
    }
    statements.push_back(store_result);
    nest.body = sequence(statements);
    for (const Allocate& near : copies)
      nest.body = Allocate{near.tensor, nest.body, near.scope, near.map, near.swizzle};
    if (row.needs.device != DeviceKind::Cpu)
      nest.body = For{Var("block", 1), LoopKind::GpuBlock, nest.body};
  }

  LoopNest nest;
  Arrays operands, results;

 private:
  static Array in_slot_order(const Array& given, const Tensor& whole, const OperandLayout& layout) {
    Array ordered = Array::zeros(given.type, {layout.slot_count()});
    for (int64_t slot = 0; slot < ordered.size(); ++slot)
      ordered.set(slot, given.get(evaluate(whole.offset(layout.element(0, slot, whole.rank())))));
    return ordered;
  }

  [[nodiscard]] Stmt in_threads(const Stmt& body) const {
    return row_.needs.device == DeviceKind::Cpu ? body : For{lane_, LoopKind::GpuThread, body};
  }
  [[nodiscard]] Stmt copy(const Load& to, const Load& from, const Var& slot) const {
    return in_threads(
        For{slot, LoopKind::Unrolled, Store{to.tensor, to.indices, from.tensor(from.indices)}});
  }

  const Instruction& row_;
  Var lane_;
};

inline std::vector<const Instruction*> instructions_on(DeviceKind device) {
  std::vector<const Instruction*> rows;
  for (const Instruction& row : all_instructions()) {
    // A box is no slice, and has tests of its own.
    if (row.needs.device == device && row.source == Instruction::Source::Slice)
      rows.push_back(&row);
  }
  return rows;
}

inline void PrintTo(const Instruction* row, std::ostream* stream) { *stream << row->name; }

inline std::string name_of_instruction(const testing::TestParamInfo<const Instruction*>& row) {
  std::string name = row.param->name;
  std::ranges::replace(name, '.', '_');
  return name;
}

}  // namespace hone
