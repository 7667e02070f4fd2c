#pragma once
// A machine instruction as a row of data. The matcher, the interpreter, the cost model and the back
// ends all read the same row. The rows themselves are in target/src/instructions.
#include <optional>
#include <string>
#include <vector>

#include "hone/ir/stmt.h"
#include "hone/target.h"

namespace hone {

/// What a target must have to run an instruction.
struct Requirements {
  DeviceKind device = DeviceKind::Cpu;
  std::optional<Architecture> architecture;
  std::vector<std::string> features;  // as in `Target`
  int capability = 0;                 // the least that will do
  bool is_exclusive = false;          // no later one has it

  [[nodiscard]] bool are_met_by(const Target& target) const;
};

/// One digit of a lane's or a slot's number. It has `count` values, each of which moves `stride`
/// elements along dimension `dim` of the operand.
struct Digit {
  int64_t count;
  size_t dim = 0;
  int64_t stride = 1;
};

/// How an operand is passed. Each thread that takes part, a lane, passes the same number of
/// elements, its slots. The digits, with the most significant first, say which elements those are:
///   lanes {{8, 0, 1}, {4, 1, 2}}, slots {{2, 0, 8}, {2, 1, 1}}
///   means that slot 2 * a + b of lane 4 * g + q is element [g + 8 * a, 2 * q + b].
/// A CPU has no lanes in this sense: its slots are a vector's elements, so [8, 2] in row order is
///   slots {{8, 0}, {2, 1}}.
/// Outside registers, a lane's slots lie side by side, and on a GPU they are aligned as a whole.
struct OperandLayout {
  MemoryScope scope = MemoryScope::Global;
  std::vector<Digit> lanes, slots;
  /// If not 0, it is a *tile* in shared memory with this `Allocate::swizzle`, and every lane passes
  /// the same. The digits of its last slot's dimension count neighbours, and the others rows.
  int64_t swizzle = 0;

  [[nodiscard]] int64_t lane_count() const;
  [[nodiscard]] int64_t slot_count() const;
  /// Of a tile: the slots in one row.
  [[nodiscard]] int64_t row_length() const;
  /// The indices, in an operand of `rank` dimensions, of one slot of one lane.
  [[nodiscard]] Indices element(const Expr& lane, const Expr& slot, size_t rank) const;
};

/// The digits of `number`, of which the first takes whatever is left.
Indices digits_of(const Expr& number, const std::vector<Digit>& digits);

struct Instruction {
  /// Stored traces hold it, so it may not change.
  std::string name;
  Requirements needs;
  /// One stage, t0, that reads each operand once, by plain axes of at least 2 elements. It is
  /// written as `Workload::text` prints it, and a stage matches only if its casts are the same. If
  /// it reduces, the instruction combines it with what the result held before. In a CPU's dot
  /// product, x0 is the factor that all of the result shares, and x1 the one that is packed.
  Workload meaning;
  /// For t0, then x0, x1, ...
  std::vector<OperandLayout> operands;
  /// The body of a function whose parameters are named after the meaning's tensors.
  /// - For a CPU it is one block of LLVM IR. It takes %t0, %x0, ... as vectors, and returns t0.
  ///   Intrinsics need no declaration. A 4-bit operand comes as bytes, with the low half first.
  /// - For CUDA it is C++. An operand in registers comes as the 32-bit words t0_0, t0_1, ..., which
  ///   are floats only if its elements are. A tile that is read comes as its descriptor, and any
  ///   other as its address within its scope. A copy of a box also takes the address of its
  ///   `barrier`, the coordinates corner_0, corner_1, ..., and for pixels tap_0 and tap_1; its x0
  ///   is the map.
  std::string spelling;
  /// From its issue to that of the next, on one core or multiprocessor.
  double cycles = 1;
  /// Its result is there only after a `Commit` and a `Wait`.
  bool asynchronous = false;
  /// What the copy engine takes for x0, if it runs there. See `Box`.
  enum class Source : uint8_t { Slice, Rows, Pixels };
  Source source = Source::Slice;

  /// In which an asynchronous instruction is waited for.
  [[nodiscard]] Queue queue() const {
    return operands.front().scope == MemoryScope::Registers ? Queue::Products : Queue::Copies;
  }
  [[nodiscard]] const Stage& formula() const { return meaning.stages().front(); }
  /// The element that the formula writes, or reads, of each operand.
  [[nodiscard]] std::vector<Load> elements() const;
  /// How many threads run it together.
  [[nodiscard]] int64_t threads() const { return operands.front().lane_count(); }
  /// How many values of one of the formula's axes each thread takes on.
  [[nodiscard]] int64_t share_of(const Var& axis) const;
  /// Each way in which storing `value` with `reducer` is what the formula does, apart from the
  /// indices: the loads that then stand for x0, x1, ...
  [[nodiscard]] std::vector<std::vector<Load>> unify(const Expr& value,
                                                     std::optional<Reducer> reducer) const;
  /// The same for the formula of another stage.
  [[nodiscard]] std::vector<std::vector<Load>> unify(const Stage& stage) const;
};

}  // namespace hone
