#pragma once
#include <unordered_set>

#include "hone/ir/stmt.h"

namespace hone {

/// Waits for asynchronous instructions before the first statement that reads what they write.
///   copy(a); copy(b); use(a, b)   ->   copy(a); copy(b); commit; wait 0; use(a, b)
[[nodiscard]] Stmt insert_waits(const Stmt& body);

/// The tensors that asynchronous instructions within `stmt` write.
std::unordered_set<Tensor> written_asynchronously(const Stmt& stmt);

}  // namespace hone
