#pragma once
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "hone/ir/stage.h"

namespace hone {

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
/// - A Tensorized loop is an Unrolled one that code generation may turn, with the loops inside it,
///   into dot-product or tensor-core instructions.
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

/// How many products a dot-product instruction sums in each lane.
inline constexpr int64_t dot_product_terms = 4;

/// The two loads of `value`, if it is `i32(a[...]) * i32(b[...])` on 8-bit integers, or
/// `f32(a[...]) * f32(b[...])` on halves.
std::optional<std::pair<Load, Load>> narrow_factors(const Expr& value);
/// The same, for the integers alone.
std::optional<std::pair<Load, Load>> byte_factors(const Expr& value);

/// Runs `body` for each value of `var`, from 0 up to its extent.
struct For {
  static constexpr bool is_statement = true;
  Var var;
  LoopKind kind;
  Stmt body;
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
/// Uninitialised storage for the duration of `body`. Its shape depends on symbols at most.
struct Allocate {
  static constexpr bool is_statement = true;
  Tensor tensor;
  Stmt body;
};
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

/// What the code of a library call must be specialised for, by name.
using Settings = std::map<std::string, std::string>;

/// Runs code from elsewhere: a GPU kernel of the same function, or a backend's library.
struct Invoke {
  static constexpr bool is_statement = true;
  std::string routine;  // the kernel's name, or the backend's
  Settings settings;    // none for a kernel
  std::vector<Load> addresses;
  std::vector<Expr> numbers;
  /// Loops with the same effect, for a library call.
  Stmt definition;

  [[nodiscard]] bool calls_library() const { return !settings.empty(); }
};
struct Block {
  static constexpr bool is_statement = true;
  std::vector<Stmt> statements;
};

struct StmtNode {
  std::variant<Block, For, Store, If, Allocate, Prefetch, Barrier, Invoke> kind;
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
