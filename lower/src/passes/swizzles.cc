#include "swizzles.h"

#include "hone/ir/restate.h"

namespace hone {

Stmt apply_swizzles(const Stmt& body) {
  std::unordered_map<Tensor, int64_t> swizzles;
  visit(body, [&](const Stmt& stmt) {
    const auto* allocation = stmt.as<Allocate>();
    if (allocation != nullptr && allocation->swizzle > 0)
      swizzles.emplace(allocation->tensor, allocation->swizzle);
  });
  const auto moved = [&](const Load& element) {
    const auto& [tensor, indices] = element;
    const auto found = swizzles.find(tensor);
    if (found == swizzles.end()) return element;
    return Load{tensor, {swizzled(indices[0], size_of(tensor.type()), found->second)}};
  };
  return swizzles.empty() ? body : restate(body, {.element = moved});
}

}  // namespace hone
