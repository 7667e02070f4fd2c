#include "quantized_weights.h"

#include <algorithm>

#include "dot_products.h"
#include "hone/ir/nodes.h"
#include "hone/ir/product.h"
#include "hone/ir/traverse.h"

namespace hone {
namespace {

/// The factor that moves along `axis`, if only one does.
std::optional<size_t> factor_along(const Product& product, const Var& axis) {
  const bool in_right = uses(product.factors[1], axis);
  if (uses(product.factors[0], axis) == in_right) return std::nullopt;
  return in_right ? 1 : 0;
}

bool is_fixed_axis(const Var& var) { return !var.is_symbol() && var.extent().as_int(); }

}  // namespace

void prepare_clamped_weights(Schedule& schedule, const Target& target) {
  for (const Stage& stage : schedule.workload().stages()) {
    const std::optional<Product> product = as_product(stage);
    if (!product || product->stored(1).type() != DType::I8) continue;
    const Expr weight = product->stored(1);
    const std::vector<Load> loads = loads_in(weight);
    if (as_binary(weight, BinaryOp::Min) == nullptr || loads.size() != 1 ||
        !schedule.state().is_layout_free(loads[0].tensor) ||
        !std::ranges::all_of(variables_in(weight), is_fixed_axis))
      continue;
    const Expr unclamped = loads[0].tensor(loads[0].indices);
    const Expr plain = product->factors[0] * cast(stage.tensor.type(), unclamped);
    if (cycles_per_term(target, stage.value) < cycles_per_term(target, plain)) continue;

    std::vector<std::string> axes;
    Layout as_it_is;
    for (const Var& axis : variables_in(weight)) {
      as_it_is.push_back({std::ssize(axes), 1});
      axes.push_back(axis.name());
    }
    const std::string& name = stage.tensor.name();
    schedule.apply(RewriteLayout{name, schedule.apply(CacheFactor{name, 1, axes}), as_it_is});
  }
}

bool dequantizes_weights(const ScheduleState& state, const Stage& core, const Var& vector_axis) {
  const std::optional<Product> product = as_product(core);
  const auto factor = product ? factor_along(*product, vector_axis) : std::nullopt;
  if (!factor || !product->contracts || !is_float(core.tensor.type())) return false;
  const std::vector<Load> loads = loads_in(product->factors.at(*factor));
  return std::ranges::all_of(loads,
                             [&](const Load& load) { return state.is_layout_free(load.tensor); }) &&
         std::ranges::any_of(loads, [](const Load& load) { return !is_float(load.tensor.type()); });
}

void dequantize_at(Schedule& schedule, const LoopRef& loop, const Stage& core,
                   const std::vector<Var>& reduced, const Var& vector_axis, int64_t lanes) {
  const Product product = as_product(core).value();
  const size_t factor = factor_along(product, vector_axis).value();
  std::vector<std::string> axes;
  for (const Var& axis : core.axes) {
    if (axis != vector_axis && uses(product.factors.at(factor), axis)) axes.push_back(axis.name());
  }
  for (const Var& axis : reduced) axes.push_back(axis.name());
  axes.push_back(vector_axis.name());

  const std::string name =
      schedule.apply(CacheFactor{core.tensor.name(), static_cast<int64_t>(factor), axes});
  schedule.apply(ComputeAt{name, loop});
  const Stage panel = schedule.state().stage(name).stage;
  const auto [vectors, within] = schedule.apply(Split{loop_of(panel, panel.axes.back()), lanes});
  schedule.apply(Unroll{vectors});
  schedule.apply(Vectorize{within});
}

}  // namespace hone
