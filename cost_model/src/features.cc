#include "hone/cost_model/features.h"

#include "execution.h"
#include "traffic.h"

namespace hone {

Features extract_features(const LoopNest& nest, const Target& target,
                          const std::vector<int64_t>& sizes, const std::vector<Tensor>& cold) {
  const Survey survey(nest);
  const Bindings bindings(nest.symbols, sizes);
  Features features = count_execution(nest.body, bindings, survey, target);
  count_traffic(nest.body, bindings, survey, target, cold, features.events);
  return features;
}

}  // namespace hone
