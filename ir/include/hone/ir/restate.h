#pragma once
#include <functional>

#include "hone/ir/stmt.h"

namespace hone {

struct Restatement {
  /// For variables that are defined further out.
  Substitution values;
  /// Applied to each element that is read, written or prefetched, after its indices.
  std::function<Load(const Load&)> element = [](const Load& same) { return same; };
};

/// `stmt` with the changes made, and simplified. A loop whose extent changes gets a new variable.
[[nodiscard]] Stmt restate(const Stmt& stmt, Restatement changes);

}  // namespace hone
