#pragma once
// The trees that are trained ahead of time. They give the logarithm of the factor by which the
// analytic estimate for a CPU is off, with its prior prices.
#include <memory>
#include <optional>
#include <string>

#include "hone/cost_model.h"

namespace hone {

/// Returns trees in XGBoost's own format.
std::string train_correction(std::span<const Observation> observations);

/// `model`, which is left to learn only what `trees` do not know. By default they are Hone's own.
std::unique_ptr<CostModel> corrected(std::unique_ptr<CostModel> model,
                                     const std::optional<std::string>& trees = {});

}  // namespace hone
