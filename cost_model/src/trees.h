#pragma once
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "prices.h"

namespace hone {

/// What trees know of some candidates: a row of numbers for each.
class FeatureRows {
 public:
  static constexpr size_t columns = Tally<Event>::size + Tally<Trait>::size + 1;

  void append(const Features& features, const Prices& prices);
  [[nodiscard]] size_t rows() const { return cells_.size() / columns; }
  [[nodiscard]] const float* data() const { return cells_.data(); }

 private:
  std::vector<float> cells_;
};

struct TreeSettings {
  int count;
  int depth;
  double learning_rate;
  /// Of the observations in a leaf.
  double least_weight;
  int bins;
};

/// Gradient-boosted regression trees, by XGBoost, on one thread. A failure throws `Error`.
class Trees {
 public:
  Trees(const FeatureRows& inputs, std::span<const float> labels, std::span<const float> weights,
        const TreeSettings& settings);
  /// From what `save` gave.
  explicit Trees(std::string_view saved);

  /// It may be called from several threads at once.
  [[nodiscard]] std::vector<float> predict(const FeatureRows& inputs) const;
  [[nodiscard]] std::string save() const;

 private:
  std::unique_ptr<void, int (*)(void*)> booster_;
};

}  // namespace hone
