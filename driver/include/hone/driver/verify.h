#pragma once
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "hone/array.h"

namespace hone {

class Model;

/// Where a compiled model first departs from its source.
struct Difference {
  /// The ONNX node. It is the first of its kernel if nothing tells those apart.
  std::string node;
  std::string reason;
};

struct Verification {
  std::optional<Difference> difference;
  /// The largest `relative_error` among the results of the calls that agreed.
  double largest_error = 0;
  /// How many calls were compared.
  int64_t calls = 0;
};

/// Runs `compiled` on `inputs` and `replaced` defaults, and compares each kernel call with the
/// unscheduled loops of the ONNX model `source`. Those are given the call's own varying operands,
/// so that rounding cannot build up, but the source's constants. A constant that is not the one
/// that was compiled is a difference even if `inputs` do not show it. Throws `Error` if the two
/// have other inputs, outputs or extents, or if `inputs` do not fit.
Verification verify(const Model& compiled, const std::filesystem::path& source,
                    std::span<const Array> inputs, const std::map<size_t, Array>& replaced);

}  // namespace hone
