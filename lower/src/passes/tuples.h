#pragma once
#include "hone/ir/stmt.h"

namespace hone {

/// Gives each field of a tensor of tuples a tensor of its own. A store that reads what it replaces
/// computes all its fields before it writes any.
///   t[i] = tuple(field(t[i], 1), field(t[i], 0))
///     ->   a[] = t_1[i]; b[] = t_0[i]; t_0[i] = a[]; t_1[i] = b[]
[[nodiscard]] Stmt split_tuples(const Stmt& body);

}  // namespace hone
