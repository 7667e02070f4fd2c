#pragma once
#include <map>
#include <string>
#include <vector>

#include "onnx/model.h"

namespace hone {

/// What each named extent of a model's inputs stands for: a symbol, or a number that a flag gave.
class InputExtents {
 public:
  /// Throws `UsageError` for a flag that does not fit the model.
  InputExtents(const OnnxModel& model, const PlanOptions& options);

  [[nodiscard]] const std::vector<ModelSymbol>& symbols() const { return symbols_; }
  [[nodiscard]] TensorInfo info_of(const OnnxInput& input) const;

 private:
  void declare(const std::string& name, const std::optional<Interval>& flag);

  std::vector<ModelSymbol> symbols_;
  std::map<std::string, Expr> extents_;
};

}  // namespace hone
