#pragma once
#include <unordered_set>

#include "hone/ir/stmt.h"

namespace hone {

/// Waits for asynchronous copies before the first statement that reads what they write.
///   copy(a); copy(b); use(a, b)   ->   copy(a); copy(b); commit; wait 0; use(a, b)
/// Asynchronous products are waited for at once: while one warpgroup waits, another multiplies.
[[nodiscard]] Stmt insert_waits(const Stmt& body);

bool is_asynchronous_product(const Stmt& stmt);

/// The tensors that asynchronous copies within `stmt` write.
std::unordered_set<Tensor> written_asynchronously(const Stmt& stmt);

}  // namespace hone
