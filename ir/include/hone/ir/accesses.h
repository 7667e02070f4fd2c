#pragma once
#include <unordered_set>

#include "hone/ir/stmt.h"

namespace hone {

/// The tensors that some statements touch.
struct Accesses {
  std::unordered_set<Tensor> read, written;

  /// Whether these read what `earlier` write, or write what they read.
  [[nodiscard]] bool must_follow(const Accesses& earlier) const;
  /// Returns whether any was new.
  bool add(const Accesses& more);
};

/// Those of `stmt` and all inside it, but for the tensors that it allocates.
Accesses accesses_of(const Stmt& stmt);

}  // namespace hone
