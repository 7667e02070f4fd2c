#include "hone/ir/accesses.h"

#include <algorithm>

namespace hone {

bool Accesses::must_follow(const Accesses& earlier) const {
  const auto meet = [](const std::unordered_set<Tensor>& a, const std::unordered_set<Tensor>& b) {
    return std::ranges::any_of(a, [&](const Tensor& tensor) { return b.contains(tensor); });
  };
  return meet(read, earlier.written) || meet(written, earlier.read);
}

bool Accesses::add(const Accesses& more) {
  const size_t before = read.size() + written.size();
  read.insert(more.read.begin(), more.read.end());
  written.insert(more.written.begin(), more.written.end());
  return read.size() + written.size() > before;
}

Accesses accesses_of(const Stmt& stmt) {
  Accesses found;
  for_each_access(stmt, [&](const Load& element, bool writes) {
    (writes ? found.written : found.read).insert(element.tensor);
  });
  for_each_child(stmt, [&](const Stmt& child) { found.add(accesses_of(child)); });
  if (const auto* scope = stmt.as<Allocate>()) {
    found.read.erase(scope->tensor);
    found.written.erase(scope->tensor);
  }
  return found;
}

}  // namespace hone
