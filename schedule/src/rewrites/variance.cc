// For any centre c and mean m, and n elements:
//   sum((x - m)^2)  =  sum((x - c)^2) + 2 (c - m) sum(x - c) + n (c - m)^2
// With c near the mean of its block, the middle term is tiny and nothing cancels.
#include "hone/schedule/variance.h"

#include <algorithm>

#include "hone/core/fail.h"
#include "hone/ir/product.h"
#include "hone/ir/simplify.h"
#include "new_stages.h"

namespace hone {
namespace {

/// The fields of a block's moments.
enum Moment : uint8_t { Sum, Centre, Residue, Spread };

/// The formula of the elementwise stage that `expr` loads, if it does.
Expr written_out(const ScheduleState& state, const Expr& expr) {
  const auto* load = expr.as<Load>();
  const Stage* stage = load != nullptr ? state.stage_lookup()(load->tensor) : nullptr;
  return stage != nullptr && is_elementwise(*stage) ? simplify(stage->value_at(load->indices))
                                                    : expr;
}

}  // namespace

std::optional<Variance> match_variance(const ScheduleState& state, const Stage& stage) {
  const std::optional<Product> product = as_product(stage);
  if (!product || product->factors[0] != product->factors[1] || !is_float(stage.tensor.type()) ||
      stage.scan_axis)
    return std::nullopt;
  const Expr deviation = written_out(state, product->factors[0]);
  const Binary* difference = as_binary(deviation, BinaryOp::Sub);
  if (difference == nullptr || !axes_in(difference->b, stage.reduced).empty()) return std::nullopt;
  for (const Load& load : loads_in(written_out(state, difference->b))) {
    const Stage* total = state.stage_lookup()(load.tensor);
    if (total == nullptr || total->reducer != Reducer::Sum || total->scan_axis ||
        load.indices != as_indices(stage.axes) || total->tensor.shape() != stage.tensor.shape() ||
        extents_of(total->reduced) != extents_of(stage.reduced))
      continue;
    Substitution terms;
    for (size_t k = 0; k < stage.reduced.size(); ++k)
      terms.emplace(total->reduced[k], stage.reduced[k]);
    if (simplify(substitute(total->value_at(load.indices), terms)) == difference->a)
      return Variance{difference->a, difference->b, load.tensor};
  }
  return std::nullopt;
}

std::string OnePassVariance::apply(ScheduleState& state) const {
  require(block > 0, "a block must have at least 1 step, not {}", block);
  const Stage squares = state.stage(stage).stage;
  const std::optional<Variance> variance = match_variance(state, squares);
  require(variance.has_value(), "stage {} does not sum squared deviations from a mean", stage);
  const std::string& total = variance->total.name();
  for (const std::string& name : {total, stage}) state.require_unplaced(name, "rewrite");

  const BlockedAxis blocks(squares.reduced[0].extent(), block);
  std::vector<Var> axes = squares.axes;
  axes.insert(axes.begin(), blocks.block);
  std::vector<Var> terms = squares.reduced;
  terms[0] = blocks.within;
  const Expr x = substitute(variance->element, {{squares.reduced[0], blocks.position}});
  const Expr count =
      cast(x.type(), blocks.count * element_count(extents_of({terms.begin() + 1, terms.end()})));

  const Expr zero = constant(x.type(), 0.0);
  NewStages added(state, stage, total);
  const auto add_sum = [&](const char* part, const Expr& term) {
    return added.add(part, axes, select(blocks.exists, term, zero), Reducer::Sum, terms);
  };
  const Expr sums = add_sum("sums", x);
  // Whole numbers get a whole centre, so that they stay exact.
  const Expr fractions = add_sum("fractions", unary(UnaryOp::Abs, x - unary(UnaryOp::Round, x)));
  const Expr mean = sums / count;
  const Expr centres =
      added.add("centres", axes, select(equal(fractions, zero), unary(UnaryOp::Round, mean), mean));
  const Expr residues = add_sum("residues", x - centres);
  const Expr spreads = add_sum("spreads", (x - centres) * (x - centres));
  const Expr moments = added.add("moments", axes, tuple_of({sums, centres, residues, spreads}));

  const auto sum_blocks = [&](const std::string& name, const Expr& term) {
    const Var over_blocks("k0", blocks.block.extent());
    StageSchedule& target = state.stage(name);
    target.restart_with({target.stage.tensor,
                         squares.axes,
                         {over_blocks},
                         Reducer::Sum,
                         simplify(substitute(term, {{blocks.block, over_blocks}}))});
  };
  const Expr offset = field(moments, Centre) - variance->mean;
  sum_blocks(total, field(moments, Sum));
  sum_blocks(stage,
             field(moments, Spread) +
                 offset * (field(moments, Residue) * constant(x.type(), 2.0) + offset * count));
  state.erase_unread(squares.inputs());
  return name_of(moments);
}

}  // namespace hone
