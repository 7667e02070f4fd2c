#pragma once
#include <functional>

#include "hone/ir/stmt.h"

namespace hone {

struct Restatement {
  /// For variables that are defined further out.
  Substitution values;
  /// Applied to each element that is read, written or prefetched, after its indices.
  std::function<Load(const Load&)> element = [](const Load& same) { return same; };
  /// May edit each allocation, before anything in its body is met.
  std::function<void(Allocate&)> allocation = [](Allocate&) {};
  /// Whether to write a loop out, with a copy of its body for each iteration. It is asked once the
  /// loop's extent has been restated.
  std::function<bool(const For&)> unrolls = [](const For&) { return false; };
};

/// `stmt` with the changes made, and simplified. A loop whose extent changes gets a new variable.
[[nodiscard]] Stmt restate(const Stmt& stmt, Restatement changes);

}  // namespace hone
