#include "kernels/raw_workload.h"

#include <algorithm>

#include "formula.h"

namespace hone {

void RawWorkload::replace(Tensor old,  // NOLINT(*-value-param): it may be one of those replaced
                          const Tensor& replacement,
                          const std::function<Indices(const Indices&)>& reindex) {
  for (RawOperand& operand : operands) {
    if (operand.tensor == old) operand.tensor = replacement;
  }
  std::ranges::replace(results, old, replacement);
  for (Stage& stage : stages) {
    if (stage.tensor == old) stage.tensor = replacement;
    stage.value = replace_loads(stage.value, [&](const Load& load) {
      return load.tensor == old ? std::optional(replacement(reindex(load.indices))) : std::nullopt;
    });
  }
}

std::vector<Tensor> RawWorkload::tensors() const {
  std::vector<Tensor> all;
  all.reserve(operands.size() + stages.size());
  for (const RawOperand& operand : operands) all.push_back(operand.tensor);
  for (const Stage& stage : stages) all.push_back(stage.tensor);
  return all;
}

}  // namespace hone
