#pragma once
// Formulas of your own in place of an operator of a model.
#include <functional>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "hone/workload.h"

namespace hone {

using Attribute = std::variant<int64_t, double, std::string, std::vector<int64_t>,
                               std::vector<double>, std::vector<std::string>>;
using Attributes = std::map<std::string, Attribute>;

/// What a node computes. The workload has an operand for each of its inputs, and a result for each
/// of its outputs. Those operands may be `inputs` themselves, or any tensors that they fit once
/// symbols are given values. Its stages may not have a `Combiner`, and a scan may read only its own
/// element of the last step.
using CustomOperator =
    std::function<Workload(const std::vector<Tensor>& inputs, const Attributes& attributes)>;

/// By domain and name, as in "com.example.Distances".
using CustomOperators = std::map<std::string, CustomOperator>;

}  // namespace hone
