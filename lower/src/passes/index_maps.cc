#include "index_maps.h"

#include "hone/core/fail.h"
#include "hone/ir/restate.h"

namespace hone {

Stmt apply_index_maps(const Stmt& body) {
  const auto has_map = [](const Stmt& stmt) {
    return stmt.as<Allocate>() != nullptr && stmt.as<Allocate>()->map;
  };
  if (!contains(body, has_map)) return body;

  std::unordered_map<Tensor, std::pair<Tensor, IndexMap>> mapped;
  const auto to_array = [&](Allocate& allocation) {
    if (!allocation.map) return;
    const Tensor whole = allocation.tensor;
    require(!allocation.map->owner || allocation.scope == MemoryScope::Registers,
            "{} is divided among a GPU's threads, but the target has none", whole.name());
    allocation.tensor = whole.alike(whole.name(), {allocation.map->slots});
    mapped.insert_or_assign(whole, std::pair(allocation.tensor, *allocation.map));
    allocation.map.reset();
  };
  const auto to_slot = [&](const Load& element) {
    const auto found = mapped.find(element.tensor);
    if (found == mapped.end()) return element;
    const auto& [array, map] = found->second;
    return Load{array, {map.at(map.slot, element.indices)}};
  };
  return restate(body, {.element = to_slot, .allocation = to_array});
}

}  // namespace hone
