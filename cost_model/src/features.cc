#include "hone/cost_model/features.h"

#include "execution.h"
#include "gpu_execution.h"
#include "traffic.h"

namespace hone {

Features extract_features(const LoopNest& nest, const Target& target,
                          const std::vector<int64_t>& sizes, const std::vector<Tensor>& cold) {
  const Bindings bindings(nest.symbols, sizes);
  if (target.is_gpu())
    return count_on_gpu(split_for_gpu(nest, "", target).kernels, bindings, target);
  const Survey survey(nest);
  Features features = count_execution(nest.body, bindings, survey, target);
  count_traffic(nest.body, bindings, survey, target, cold, features.events);
  return features;
}

}  // namespace hone
