#include "subnormals.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "hone/ir/product.h"

namespace hone {
namespace {

template <class Float>
std::optional<Array> flushed(const Array& weights) {
  const auto is_subnormal = [](Float weight) -> bool {
    return (weight != 0) & (std::abs(weight) < std::numeric_limits<Float>::min());
  };
  const auto* first = reinterpret_cast<const Float*>(weights.bytes.data());
  // With no branch and no early exit, the loop runs in vectors.
  if (std::count_if(first, first + weights.size(), is_subnormal) == 0) return std::nullopt;
  Array copy = weights;
  std::replace_copy_if(first, first + weights.size(), reinterpret_cast<Float*>(copy.bytes.data()),
                       is_subnormal, Float{0});
  return copy;
}

}  // namespace

bool is_only_a_factor(const Workload& workload, const Tensor& operand) {
  const auto reads_otherwise = [&](const Expr& factor) {
    return factor.as<Load>() == nullptr &&
           std::ranges::count(loads_in(factor), operand, &Load::tensor) > 0;
  };
  return std::ranges::all_of(workload.stages(), [&](const Stage& stage) {
    if (std::ranges::count(stage.inputs(), operand) == 0) return true;
    const std::optional<Product> product = as_product(stage);
    return product && std::ranges::none_of(product->factors, reads_otherwise);
  });
}

std::optional<Array> without_subnormals(const Array& weights) {
  if (weights.type == DType::F32) return flushed<float>(weights);
  return weights.type == DType::F64 ? flushed<double>(weights) : std::nullopt;
}

}  // namespace hone
