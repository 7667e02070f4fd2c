#pragma once
#include <memory>
#include <span>
#include <vector>

namespace hone {

/// Rows of equal length, one after another.
struct FeatureRows {
  size_t columns = 0;
  std::vector<float> cells;

  [[nodiscard]] size_t rows() const { return cells.size() / columns; }
};

/// Gradient-boosted regression trees, by XGBoost, on one thread. A failure throws `Error`.
class Trees {
 public:
  Trees(const FeatureRows& inputs, std::span<const float> labels, std::span<const float> weights);

  [[nodiscard]] std::vector<float> predict(const FeatureRows& inputs) const;

 private:
  std::unique_ptr<void, int (*)(void*)> booster_;
};

}  // namespace hone
