#include "waits.h"

#include "hone/core/fail.h"
#include "hone/ir/accesses.h"
#include "hone/ir/instruction.h"

namespace hone {
namespace {

/// `in_flight` holds the writes that nothing has waited for, before `stmt` and then after it.
Stmt place(const Stmt& stmt, Accesses& in_flight) {
  const auto inside = [&](const Stmt& child) { return place(child, in_flight); };
  if (stmt.as<Block>() != nullptr) return map_children(stmt, inside);
  Stmt wait;
  if (!in_flight.written.empty() && accesses_of(stmt).must_follow(in_flight)) {
    wait = Block{{Commit{}, Wait{0}}};
    in_flight = {};
  }
  if (as_loop(stmt, LoopKind::GpuThread) != nullptr) {
    in_flight.written.merge(written_asynchronously(stmt));
    return sequence({wait, stmt});
  }
  // A wait inside a loop or a branch may never run, so it settles nothing that came before.
  const Accesses before = in_flight;
  Accesses after = before;
  const Stmt placed = map_children(stmt, [&](const Stmt& child) {
    in_flight = before;
    Stmt result = inside(child);
    after.add(in_flight);
    return result;
  });
  in_flight = after;
  return sequence({wait, placed});
}

/// The fence must come after every other use of the registers, and the wait before any.
Stmt in_batches(const Stmt& stmt) {
  if (!contains(stmt, is_asynchronous_product)) return stmt;
  if (as_loop(stmt, LoopKind::GpuThread) == nullptr) return map_children(stmt, in_batches);
  require(!contains(stmt, [](const Stmt& inner) { return inner.as<Store>() != nullptr; }),
          "threads that start asynchronous products may do nothing else; move a loop of the sum "
          "outside them");
  return sequence(
      {Fence{MemoryScope::Registers}, stmt, Commit{Queue::Products}, Wait{0, Queue::Products}});
}

}  // namespace

bool is_asynchronous_product(const Stmt& stmt) {
  const auto* call = stmt.as<Intrinsic>();
  return call != nullptr && call->instruction->asynchronous &&
         call->instruction->queue() == Queue::Products;
}

std::unordered_set<Tensor> written_asynchronously(const Stmt& stmt) {
  std::unordered_set<Tensor> written;
  visit(stmt, [&](const Stmt& inner) {
    const auto* call = inner.as<Intrinsic>();
    if (call != nullptr && call->instruction->asynchronous && !is_asynchronous_product(inner))
      written.insert(call->operands.front().element.tensor);
  });
  return written;
}

Stmt insert_waits(const Stmt& body) {
  Accesses in_flight;
  return in_batches(written_asynchronously(body).empty() ? body : place(body, in_flight));
}

}  // namespace hone
