#include "hone/ir/stmt.h"

#include <algorithm>

#include "hone/core/overloaded.h"
#include "hone/ir/instruction.h"
#include "hone/ir/simplify.h"

namespace hone {

Stmt::Stmt() : Stmt(Block{}) {}

Expr IndexMap::at(const Expr& part, const Indices& indices) const {
  Substitution values;
  for (size_t dim = 0; dim < axes.size(); ++dim) values.emplace(axes[dim], indices.at(dim));
  return substitute(part, values);
}

Stmt with_allocations(const std::vector<Allocate>& allocations, Stmt body) {
  for (size_t i = allocations.size(); i-- > 0;) {
    Allocate allocation = allocations[i];
    allocation.body = body;
    body = allocation;
  }
  return body;
}

Expr swizzled(const Expr& offset, int64_t element_bytes, int64_t swizzle) {
  const int64_t chunk = 16 / element_bytes;
  const int64_t chunks = swizzle / 16;
  const int64_t row = chunk * chunks;
  const Expr place =
      binary(BinaryOp::BitXor, offset / chunk % chunks, offset / (8 * chunk) % chunks);
  return simplify(offset / row * row + place * chunk + offset % chunk);
}

Load Slice::at(const Expr& position) const {
  Load result = element;
  for (Expr& index : result.indices) index = simplify(substitute(index, {{slot, position}}));
  return result;
}

const Binary* summed_product(const Store& store) {
  const DType type = store.tensor.type();
  const bool fuses = store.reducer == Reducer::Sum && (type == DType::F32 || type == DType::F64);
  return fuses ? as_binary(store.value, BinaryOp::Mul) : nullptr;
}

Stmt sequence(const std::vector<Stmt>& statements) {
  Block flat;
  for (const Stmt& stmt : statements) {
    if (const auto* block = stmt.as<Block>()) {
      std::ranges::copy(block->statements, std::back_inserter(flat.statements));
    } else {
      flat.statements.push_back(stmt);
    }
  }
  if (flat.statements.size() == 1) return flat.statements.front();
  return flat;
}

bool is_empty(const Stmt& stmt) {
  const auto* block = stmt.as<Block>();
  return block != nullptr && block->statements.empty();
}

const For* as_loop(const Stmt& stmt, LoopKind kind) {
  const auto* loop = stmt.as<For>();
  return loop != nullptr && loop->kind == kind ? loop : nullptr;
}

Stmt map_children(const Stmt& stmt, const std::function<Stmt(const Stmt&)>& function) {
  return std::visit(Overloaded{[&](For loop) -> Stmt {
                                 loop.body = function(loop.body);
                                 return loop;
                               },
                               [&](const If& branch) -> Stmt {
                                 return If{branch.condition, function(branch.then),
                                           function(branch.otherwise)};
                               },
                               [&](Allocate allocation) -> Stmt {
                                 allocation.body = function(allocation.body);
                                 return allocation;
                               },
                               [&](Invoke call) -> Stmt {
                                 call.definition = function(call.definition);
                                 return call;
                               },
                               [&](const Roles& roles) -> Stmt {
                                 return Roles{function(roles.producer), function(roles.consumers)};
                               },
                               [&](Turn turn) -> Stmt {
                                 turn.body = function(turn.body);
                                 return turn;
                               },
                               [&](const Block& block) {
                                 std::vector<Stmt> statements;
                                 std::ranges::transform(block.statements,
                                                        std::back_inserter(statements), function);
                                 return sequence(statements);
                               },
                               [&](const auto&) { return stmt; }},
                    stmt.node().kind);
}

void for_each_child(const Stmt& stmt, const std::function<void(const Stmt&)>& function) {
  std::visit(Overloaded{[&](const For& loop) { function(loop.body); },
                        [&](const If& branch) {
                          function(branch.then);
                          function(branch.otherwise);
                        },
                        [&](const Allocate& allocation) { function(allocation.body); },
                        [&](const Invoke& call) { function(call.definition); },
                        [&](const Roles& roles) {
                          function(roles.producer);
                          function(roles.consumers);
                        },
                        [&](const Turn& turn) { function(turn.body); },
                        [&](const Block& block) {
                          for (const Stmt& child : block.statements) function(child);
                        },
                        [](const auto&) {}},
             stmt.node().kind);
}

void visit(const Stmt& stmt, const std::function<void(const Stmt&)>& function) {
  function(stmt);
  for_each_child(stmt, [&](const Stmt& child) { visit(child, function); });
}

bool contains(const Stmt& stmt, const std::function<bool(const Stmt&)>& matches) {
  bool found = matches(stmt);
  for_each_child(stmt, [&](const Stmt& child) { found = found || contains(child, matches); });
  return found;
}

void for_each_expr(const Stmt& stmt, const std::function<void(const Expr&)>& function) {
  std::visit(Overloaded{[&](const For& loop) { function(loop.var.extent()); },
                        [&](const If& branch) { function(branch.condition); },
                        [&](const Store& store) {
                          for (const Expr& index : store.indices) function(index);
                          function(store.value);
                        },
                        [&](const Prefetch& hint) {
                          for (const Expr& index : hint.indices) function(index);
                        },
                        [&](const Intrinsic& call) {
                          for (const auto& [slot, element] : call.operands) {
                            function(slot.extent());
                            for (const Expr& index : element.indices) function(index);
                          }
                          if (!call.box) return;
                          for (const auto list : Box::lists)
                            std::ranges::for_each((*call.box).*list, function);
                        },
                        [&](const Invoke& call) {
                          for (const auto& [tensor, indices] : call.addresses)
                            function(tensor(indices));
                          for (const Expr& number : call.numbers) function(number);
                        },
                        [](const auto&) {}},
             stmt.node().kind);
}

void for_each_access(const Stmt& stmt, const std::function<void(const Load&, bool)>& function) {
  for_each_expr(stmt, [&](const Expr& expr) {
    for (const Load& load : loads_in(expr)) function(load, false);
  });
  if (const auto* store = stmt.as<Store>()) {
    if (store->reducer) function({store->tensor, store->indices}, false);
    function({store->tensor, store->indices}, true);
  } else if (const auto* call = stmt.as<Intrinsic>()) {
    const bool updates = call->instruction->formula().is_reduction();
    for (size_t i = updates ? 0 : 1; i < call->operands.size(); ++i)
      function(call->operands[i].element, false);
    function(call->operands.front().element, true);
  }
}

std::vector<bool> used_buffers(const LoopNest& nest) {
  std::vector<bool> used(nest.buffers.size());
  const auto mark = [&](const Load& element, bool /*writes*/) {
    const auto found = std::ranges::find(nest.buffers, element.tensor);
    if (found != nest.buffers.end()) used[found - nest.buffers.begin()] = true;
  };
  visit(nest.body, [&](const Stmt& stmt) { for_each_access(stmt, mark); });
  return used;
}

}  // namespace hone
