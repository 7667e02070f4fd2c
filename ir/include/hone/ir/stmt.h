#pragma once
#include <functional>
#include <memory>
#include <optional>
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
/// - A Tensorized loop is an Unrolled one that code generation may turn, with the vectorized loop
///   inside it, into dot-product instructions.
enum class LoopKind : uint8_t { Serial, Parallel, Vectorized, Unrolled, Tensorized };

/// How many products a dot-product instruction sums in each lane.
inline constexpr int64_t dot_product_terms = 4;

/// The two loads of `value`, if it is `i32(a[...]) * i32(b[...])` on 8-bit integers.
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
struct Block {
  static constexpr bool is_statement = true;
  std::vector<Stmt> statements;
};

struct StmtNode {
  std::variant<Block, For, Store, If, Allocate, Prefetch> kind;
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
};

/// The statements in order, with nested blocks flattened.
Stmt sequence(const std::vector<Stmt>& statements);
bool is_empty(const Stmt& stmt);

/// `stmt` with `function` applied to each statement directly inside it.
Stmt map_children(const Stmt& stmt, const std::function<Stmt(const Stmt&)>& function);
void for_each_child(const Stmt& stmt, const std::function<void(const Stmt&)>& function);
/// Calls `function` on each statement, parents first.
void visit(const Stmt& stmt, const std::function<void(const Stmt&)>& function);
/// Calls `function` on the extent, condition, indices or value of `stmt` itself.
void for_each_expr(const Stmt& stmt, const std::function<void(const Expr&)>& function);

/// The buffers that `nest` reads or writes, by position.
std::vector<bool> used_buffers(const LoopNest& nest);

}  // namespace hone
