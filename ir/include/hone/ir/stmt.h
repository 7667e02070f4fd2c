#pragma once
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "hone/ir/box.h"
#include "hone/ir/stage.h"
#include "hone/memory_scope.h"

namespace hone {

struct Instruction;
struct StmtNode;

/// A handle on an immutable statement. The default one does nothing.
class Stmt {
 public:
  Stmt();
  template <class Kind>
    requires(Kind::is_statement)
  Stmt(Kind kind);  // NOLINT(*-explicit-*)

  [[nodiscard]] const StmtNode& node() const { return *node_; }
  template <class Kind>
  [[nodiscard]] const Kind* as() const;

 private:
  std::shared_ptr<const StmtNode> node_;
};

/// - Parallel loops that are directly nested run as one launch; none other may be inside them.
/// - A Vectorized or Unrolled loop's extent may vary, but has a constant upper bound.
/// - A Vectorized loop holds no other loop.
/// - A Tensorized loop, with the loops inside it, is to become instructions. It means what an
///   Unrolled one does.
/// - GpuBlock loops are a kernel's grid. Each nest of GpuThread loops inside them is shared out
///   among a block's threads, and ends before the next statement begins.
enum class LoopKind : uint8_t {
  Serial,
  Parallel,
  Vectorized,
  Unrolled,
  Tensorized,
  GpuBlock,
  GpuThread
};

constexpr bool is_gpu_loop(LoopKind kind) { return kind >= LoopKind::GpuBlock; }

/// Runs `body` for each value of `var`, from 0 up to its extent.
struct For {
  static constexpr bool is_statement = true;
  Var var;
  LoopKind kind;
  Stmt body;
  /// For a Serial loop, how many iterations the pipeline pass is to overlap.
  int64_t depth = 1;
  /// For a Tensorized loop, the instruction and then those that load its operands. With none named,
  /// any will do.
  std::vector<std::string> instructions;
  /// For a GpuBlock loop: its kernel may start while the one before still runs, and waits for that
  /// before it touches global memory.
  bool is_early = false;
};
/// `tensor[indices] = value`, or with a reducer, `tensor[indices] += value` and the like.
struct Store {
  static constexpr bool is_statement = true;
  Tensor tensor;
  Indices indices;
  Expr value;
  std::optional<Reducer> reducer;
};
/// The product in `sum += a * b`, on floats or doubles; null for any other store. It is the only
/// one that a back end may fuse with its addition: any other has one rounding for all its readers.
const Binary* summed_product(const Store& store);

struct If {
  static constexpr bool is_statement = true;
  Expr condition;
  Stmt then, otherwise;
};
/// Where each element of an allocation lies, in place of its strides. No two that are used may
/// meet.
struct IndexMap {
  /// The element's indices, which are all that `slot` and `owner` depend on.
  std::vector<Var> axes;
  Expr slot;
  int64_t slots = 0;
  /// The GPU thread that computes the element. With one, each thread has `slots` of its own.
  std::optional<Expr> owner;

  /// `slot` or `owner` for one element, not simplified.
  [[nodiscard]] Expr at(const Expr& part, const Indices& indices) const;
};

/// Uninitialised storage for the duration of `body`. Its shape depends on symbols at most.
/// A pass may move a Global one closer. Each thread has its own copy of one in registers.
struct Allocate {
  static constexpr bool is_statement = true;
  Tensor tensor;
  Stmt body;
  MemoryScope scope = MemoryScope::Global;
  std::optional<IndexMap> map;
  /// For shared memory, 0 or the bytes of a row. See `swizzled`.
  int64_t swizzle = 0;
};
/// Where a swizzle puts the element at `offset`: the 16-byte chunks of each row change places, by
/// the number of its 128-byte line, so that a column of them lies in different banks.
Expr swizzled(const Expr& offset, int64_t element_bytes, int64_t swizzle);

/// A hint that an element will be read soon. It may be out of bounds.
struct Prefetch {
  static constexpr bool is_statement = true;
  Tensor tensor;
  Indices indices;
};
/// Waits for all the threads of a GPU block, and lets each see what the others have written.
struct Barrier {
  static constexpr bool is_statement = true;
};

/// What one thread passes for an operand: `element` for each value of `slot`.
struct Slice {
  Var slot;
  Load element;

  /// The element in one slot, simplified.
  [[nodiscard]] Load at(const Expr& position) const;
};
/// Runs one machine instruction, whose result comes first. A slice may be shorter than the operand:
/// the rest then reads as zeros, and is not written. If one is empty, nothing happens.
/// A 4-bit operand may be given as bytes, each of which fills two slots.
struct Intrinsic {
  static constexpr bool is_statement = true;
  const Instruction* instruction;
  std::vector<Slice> operands;
  /// For the copy engine: what it reads of the tensor that x0 names. Unless a `Turn` is around it,
  /// the copy is complete at once.
  std::optional<Box> box;
};

/// Asynchronous instructions either copy to shared memory, or add products to registers.
enum class Queue : uint8_t { Copies, Products };
/// Makes a group, which may be empty, of a queue's instructions since the last one.
struct Commit {
  static constexpr bool is_statement = true;
  Queue queue = Queue::Copies;
};
/// Each thread waits for the results of all its groups but the latest `pending`. Other threads see
/// them after a barrier.
struct Wait {
  static constexpr bool is_statement = true;
  int64_t pending = 0;
  Queue queue = Queue::Copies;
};
/// Lets later asynchronous products see what each thread has written to one scope.
struct Fence {
  static constexpr bool is_statement = true;
  MemoryScope scope;
};

/// A block's `consumers` run on its threads, and beside them its `producer` on one more. They meet
/// only in their turns.
struct Roles {
  static constexpr bool is_statement = true;
  Stmt producer, consumers;
};
/// Runs `body` on the next `slot` of a ring. The producer waits until that slot is free, and then
/// starts copies of so many `bytes` into it. The consumers, who give no bytes, wait until those
/// have arrived, and free the slot afterwards.
struct Turn {
  static constexpr bool is_statement = true;
  std::string ring;
  Var slot;
  int64_t bytes = 0;
  Stmt body;
};

/// What the code of a library call must be specialised for, by name.
using Settings = std::map<std::string, std::string>;

/// Runs code from elsewhere: a GPU kernel of the same function, or a backend's library.
struct Invoke {
  static constexpr bool is_statement = true;
  std::string routine;  // the kernel's name, or the backend's
  Settings settings;    // none for a kernel
  std::vector<Load> addresses;
  std::vector<Expr> numbers;
  /// The kernel's loops, or loops with the same effect as the library call.
  Stmt definition;

  [[nodiscard]] bool calls_library() const { return !settings.empty(); }
};
struct Block {
  static constexpr bool is_statement = true;
  std::vector<Stmt> statements;
};

struct StmtNode {
  std::variant<Block, For, Store, If, Allocate, Prefetch, Barrier, Intrinsic, Commit, Wait, Invoke,
               Fence, Roles, Turn>
      kind;
};

template <class Kind>
  requires(Kind::is_statement)
Stmt::Stmt(Kind kind) : node_(std::make_shared<const StmtNode>(StmtNode{std::move(kind)})) {}

template <class Kind>
const Kind* Stmt::as() const {
  return std::get_if<Kind>(&node_->kind);
}

/// One function: how a workload is computed.
struct LoopNest {
  std::vector<Var> symbols;
  std::vector<Tensor> buffers;
  Stmt body;
  /// The buffers, of one element each, that stay in the host's memory when the others are on a GPU.
  std::vector<Tensor> by_value;
};

/// The statements in order, with nested blocks flattened.
Stmt sequence(const std::vector<Stmt>& statements);
bool is_empty(const Stmt& stmt);
/// `body` within `allocations`, of which the first is the outermost.
Stmt with_allocations(const std::vector<Allocate>& allocations, Stmt body);

inline bool is_bulk_copy(const Stmt& stmt) {
  return stmt.as<Intrinsic>() != nullptr && stmt.as<Intrinsic>()->box;
}
/// Null unless `stmt` is a loop of that kind.
const For* as_loop(const Stmt& stmt, LoopKind kind);

/// `stmt` with `function` applied to each statement directly inside it.
Stmt map_children(const Stmt& stmt, const std::function<Stmt(const Stmt&)>& function);
void for_each_child(const Stmt& stmt, const std::function<void(const Stmt&)>& function);
/// Calls `function` on each statement, parents first.
void visit(const Stmt& stmt, const std::function<void(const Stmt&)>& function);
/// Whether `stmt`, or any statement inside it, `matches`.
bool contains(const Stmt& stmt, const std::function<bool(const Stmt&)>& matches);
/// Calls `function` on the extent, condition, indices, value or arguments of `stmt` itself.
void for_each_expr(const Stmt& stmt, const std::function<void(const Expr&)>& function);

/// Calls `function` on each element that `stmt` itself reads or writes, and says which. One that
/// is updated counts as both.
void for_each_access(const Stmt& stmt,
                     const std::function<void(const Load&, bool writes)>& function);

/// The buffers that `nest` reads or writes, by position.
std::vector<bool> used_buffers(const LoopNest& nest);

}  // namespace hone
