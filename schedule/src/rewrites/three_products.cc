// A product of floats by three of TF32. The product of the two low parts, which is left out, is
// below 2^-22 of the whole.
#include "hone/schedule/three_products.h"

#include <algorithm>
#include <cmath>

#include "hone/core/fail.h"
#include "hone/ir/product.h"
#include "hone/ir/simplify.h"
#include "hone/ir/thresholds.h"
#include "new_stages.h"

namespace hone {
namespace {

/// The element that a factor reads, if it is just that, perhaps padded with zeros.
const Load* element_behind(const Expr& factor) {
  const auto* choice = factor.as<Select>();
  if (choice != nullptr && choice->if_false == constant(factor.type(), 0.0))
    return element_behind(choice->if_true);
  const auto* load = factor.as<Load>();
  return load != nullptr && load->tensor.rank() > 0 ? load : nullptr;
}

/// NaN where the sum of the parts would not be near enough to `x`.
Expr part_of(const Expr& x, const Expr& is_low) {
  const auto single = [](double value) { return constant(DType::F32, value); };
  const Expr size = unary(UnaryOp::Abs, x);
  const Expr is_tiny = single(0) < size && size < single(0x1p-120);
  const Expr low = select(is_tiny, single(NAN), x - cast(DType::F32, cast(DType::TF32, x)));
  return cast(DType::TF32, select(is_low, low, x));
}

/// `factor` with one of the parts in place of its element. The parts lie side by side, as a
/// convolution's channels do.
Expr with_part(const Expr& factor, const Expr& part, const Tensor& parts) {
  if (const auto* choice = factor.as<Select>()) {
    return select(choice->condition, with_part(choice->if_true, part, parts),
                  constant(DType::TF32, 0.0));
  }
  Indices indices = factor.as<Load>()->indices;
  indices.insert(indices.end() - 1, part);
  return parts(indices);
}

Tensor add_parts(NewStages& added, const std::string& name, const Expr& factor) {
  const Tensor& source = element_behind(factor)->tensor;
  std::vector<Var> axes = make_axes("i", source.shape());
  const Expr element = source(as_indices(axes));
  const Var part("part", 2);
  axes.insert(axes.end() - 1, part);
  return added.add(name, axes, part_of(element, equal(part, 1))).as<Load>()->tensor;
}

}  // namespace

bool suits_three_products(const ScheduleState& state, const Stage& stage) {
  const std::optional<Product> product = as_product(stage);
  const std::vector<Stage>& originals = state.workload().stages();
  // What a rewrite has added may reach a threshold unseen.
  return product && product->contracts && stage.tensor.type() == DType::F32 && !stage.scan_axis &&
         std::ranges::all_of(product->factors, element_behind) && !stage.term_by_term &&
         std::ranges::count(originals, stage.tensor, &Stage::tensor) > 0 &&
         !before_thresholds(originals).contains(stage.tensor);
}

ThreeProductsStages ThreeProducts::apply(ScheduleState& state) const {
  // Tensor cores round their sums towards zero, so those would drift over a usual run.
  constexpr int64_t longest_run = 256;
  state.require_unplaced(stage, "rewrite");
  const Stage whole = state.stage(stage).stage;
  require(suits_three_products(state, whole),
          "stage {} is no product of stored floats, or its sums are later compared or rounded",
          stage);
  const auto [a, b] = as_product(whole).value().factors;
  NewStages added(state, stage, stage);
  const Tensor left = add_parts(added, "left_parts", a);
  const Tensor right = add_parts(added, "right_parts", b);
  const Var pair("pair", 3);
  std::vector<Var> terms = whole.reduced;
  terms.insert(terms.begin(), pair);
  const Expr term = cast(DType::F32, with_part(a, pair / 2, left)) *
                    cast(DType::F32, with_part(b, pair % 2, right));
  const Expr sums = added.add("sums", whole.axes, term, Reducer::Sum, terms);
  const Expr doubts = added.add("doubts", whole.axes,
                                !(unary(UnaryOp::Abs, sums) < constant(DType::F32, HUGE_VAL)));
  const Expr direct = added.add("direct", whole.axes, whole.value, Reducer::Sum, whole.reduced);
  state.stage(name_of(sums)).longest_run = longest_run;
  state.stage(name_of(direct)).read_only_if = doubts.as<Load>()->tensor;
  state.stage(stage).restart_with(
      {whole.tensor, whole.axes, {}, Reducer::Sum, select(doubts, direct, sums)});
  return {left.name(), right.name(), name_of(sums), name_of(doubts), name_of(direct)};
}

}  // namespace hone
