#include "flatten.h"

#include "hone/ir/restate.h"

namespace hone {

LoopNest flatten(const LoopNest& nest, const Target& /*target*/) {
  std::unordered_map<Tensor, Tensor> flat;
  const auto define = [&](Tensor& tensor) {
    tensor = flat.try_emplace(tensor, tensor.alike(tensor.name(), {tensor.span()})).first->second;
  };
  const auto to_offset = [&](const Load& element) {
    return Load{flat.at(element.tensor), {element.tensor.offset(element.indices)}};
  };
  LoopNest result = nest;
  for (Tensor& buffer : result.buffers) define(buffer);
  for (Tensor& buffer : result.by_value) define(buffer);
  result.body = restate(nest.body, {.element = to_offset,
                                    .allocation = [&](Allocate& scope) { define(scope.tensor); }});
  return result;
}

}  // namespace hone
