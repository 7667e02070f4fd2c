#pragma once
#include <functional>
#include <memory>
#include <string>

#include "hone/cost_model.h"

namespace hone {

/// Whether `value` is positive and finite, as every real time or ratio of times is.
bool is_time(double value);

/// Shields `model` from times that are not positive and finite, and the search from `model`. Once
/// it throws or predicts nonsense, `on_failure` is told why, and all candidates rank the same.
std::unique_ptr<CostModel> guarded(std::unique_ptr<CostModel> model,
                                   std::function<void(const std::string&)> on_failure);

}  // namespace hone
