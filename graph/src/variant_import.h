#pragma once
#include <optional>
#include <set>
#include <string>

#include "hone/ir/traverse.h"
#include "import.h"
#include "input_extents.h"
#include "variants.h"

namespace hone {

struct ImportedVariant {
  Variant variant;
  /// Why the model makes no sense for these inputs, if it does not.
  std::optional<std::string> failure;
  /// The symbols that follow from the others, in terms of those.
  Substitution solved;
  /// The general variant that takes the inputs that this one cannot.
  std::optional<int64_t> general;
};

/// Imports `variants.recipe()`, which may gain premises and siblings on the way. The `replaced`
/// defaults are inputs, and the others constants. The premises are not yet among its controls.
ImportedVariant import_variant(const OnnxModel& model, const InputExtents& extents,
                               const std::set<std::string>& replaced, Variants& variants,
                               bool for_gpu);

}  // namespace hone
