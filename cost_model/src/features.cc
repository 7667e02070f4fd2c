#include "hone/cost_model/features.h"

#include "execution.h"
#include "gpu_execution.h"
#include "hone/lower/passes.h"
#include "traffic.h"

namespace hone {

Features extract_features(const LoopNest& nest, const Target& target,
                          const std::vector<int64_t>& sizes, const std::vector<Tensor>& cold) {
  const Bindings bindings(nest.symbols, sizes);
  const LoopNest fitted = fit_to_target(nest, target);
  if (target.is_gpu()) return count_on_gpu(gpu_kernels(fitted), bindings, target);
  const Survey survey(fitted);
  Features features = count_execution(fitted.body, bindings, survey, target);
  count_traffic(fitted.body, bindings, survey, target, cold, features.events);
  return features;
}

}  // namespace hone
