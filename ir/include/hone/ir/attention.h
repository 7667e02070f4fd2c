#pragma once
// What counts as attention. Fusion, online softmax, the spaces and offload all ask here.
#include <functional>
#include <optional>

#include "hone/workload.h"

namespace hone {

/// The stage that defines a tensor; null for an input or an operand.
using StageOf = std::function<const Stage*(const Tensor&)>;

/// What a softmax gives for a row that it cannot normalise.
enum class BadRow : uint8_t {
  NaN,
  ZerosIfMasked,  // zeros if every score is minus infinity, and NaN if one is NaN or infinite
  Zeros,          // zeros in all those cases
};

/// The usual normalisation, taken apart. Its expressions are in the axes of the second product.
///   sum(key) softmax(score) * value,   where score is made of dot = sum(depth) query * key
struct Softmax {
  Var key;
  Expr weight, value;  // the second product's factors
  /// With its scale and its masks.
  Expr score;
  /// The load in `score` of the first product, and that product's formula there.
  Expr dot;
  Var depth;
  Expr query_factor, key_factor;
  BadRow bad_row = BadRow::NaN;
  /// The stages from the first product to the weights.
  std::vector<Tensor> stages;
};

/// Two products of floats with a normalisation between them: the second has a factor that follows,
/// element by element, from the first and from a statistic of its rows.
struct Attention {
  Tensor scores, statistic;
  /// If the normalisation is a softmax along the sum of the second product, however it is spelled.
  std::optional<Softmax> softmax;
};

/// The attention whose second product is `mix`.
std::optional<Attention> as_attention(const Stage& mix, const StageOf& stage_of);

}  // namespace hone
