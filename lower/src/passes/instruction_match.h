#pragma once
// The one matcher of loops with instructions. It knows nothing of any instruction but its row.
#include <functional>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "hone/ir/instruction.h"
#include "hone/lower/gpu_kernel.h"

namespace hone {

/// What surrounds a tensorized loop.
struct InstructionSite {
  /// A tensor that is not listed is Global.
  std::unordered_map<Tensor, Allocate> allocations;
  /// The thread loops, if all their threads reach it together.
  std::optional<ThreadNest> threads;
  /// What the kernel writes. Its 4-bit elements have a byte each meanwhile.
  std::unordered_set<Tensor> written;
};

/// The one store that `loop` runs. Refuses anything else but unrolled or vectorized loops around
/// it.
const Store& store_in(const For& loop);

/// Lines loops up with the axes of an instruction's formula. A loop goes with the axis that the
/// same operands use: in a matrix product, that of the rows, of the columns or of the sum.
class InstructionMatch {
 public:
  /// Given the loops that copy an operand into its fragments, returns them or a quicker way.
  using FragmentLoader = std::function<Stmt(size_t operand, const For& copy)>;

  /// `loads` stand for x0, x1, ... Refuses loops that have no axis, or too few iterations for it.
  InstructionMatch(const Instruction& row, const For& loop, const std::vector<Load>& loads);

  /// For all the loops' iterations.
  [[nodiscard]] double cycles() const;
  /// The statements that replace the loops. Refuses operands that do not lie as the row says.
  [[nodiscard]] Stmt build(InstructionSite& site, const FragmentLoader& load) const;

 private:
  struct Axis {
    Var var;  // of the formula
    std::vector<Var> loops;
    /// How many of the loops' iterations one instruction takes at most, and how many this one does.
    int64_t share = 1;
    Expr active;
    /// Counts the instructions, if it takes several.
    std::optional<Var> tile;
  };

  [[nodiscard]] bool is_used_by(size_t operand, const Axis& axis) const;
  [[nodiscard]] const Axis& axis_of(size_t operand, size_t dim) const;
  void cut_into_tiles(Axis& axis) const;

  [[nodiscard]] Slice slice_of(size_t operand, const InstructionSite& site) const;
  /// Whether the threads of the instruction have the operand in their registers already.
  [[nodiscard]] bool is_held(size_t operand, const InstructionSite& site) const;
  [[nodiscard]] Expr slots_passed(size_t operand) const;
  void require_layout(size_t operand, const Slice& slice, const InstructionSite& site) const;
  void require_whole_groups(size_t operand, const Slice& slice) const;

  const Instruction* row_;
  /// The elements of t0, x0, ... in the formula, and in the loops.
  std::vector<Load> formal_, actual_;
  /// The reduced ones first, so that instructions in a row add to different sums.
  std::vector<Axis> axes_;
};

}  // namespace hone
