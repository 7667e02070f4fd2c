#include "hone/ir/attention.h"

#include <algorithm>
#include <cmath>

#include "hone/ir/product.h"
#include "hone/ir/simplify.h"
#include "hone/ir/stage.h"

namespace hone {
namespace {

/// No spelling of attention takes more, and a model's size then does not slow the search for one.
constexpr size_t most_stages = 32;

bool is_elementwise(const Stage* stage) { return stage != nullptr && is_elementwise(*stage); }

/// The reductions that `expr` reads, directly or through elementwise stages, the nearest first.
std::vector<const Stage*> nearest_reductions(const Expr& expr, const StageOf& stage_of) {
  std::vector<const Stage*> seen;
  const auto add_sources = [&](const Expr& reader) {
    for (const Load& load : loads_in(reader)) {
      const Stage* stage = stage_of(load.tensor);
      if (stage != nullptr && std::ranges::count(seen, stage) == 0) seen.push_back(stage);
    }
  };
  add_sources(expr);
  for (size_t next = 0; next < std::min(seen.size(), most_stages); ++next) {
    if (is_elementwise(seen[next])) add_sources(seen[next]->value);
  }
  std::erase_if(seen, [](const Stage* stage) { return !stage->is_reduction(); });
  return seen;
}

/// The product among `candidates` that has an element for each term of `statistic`, which reads it.
const Stage* scores_behind(const Stage& statistic, const std::vector<const Stage*>& candidates,
                           const StageOf& stage_of) {
  const Expr terms = element_count(extents_of(iterated_axes(statistic)));
  for (const Stage* source : nearest_reductions(statistic.value, stage_of)) {
    if (std::ranges::count(candidates, source) > 0 && as_product(*source) &&
        is_float(source->tensor.type()) && element_count(source->tensor.shape()) == terms)
      return source;
  }
  return nullptr;
}

bool is_number(const Expr& expr, double value) {
  return expr.as<Constant>() != nullptr && to_double(expr.as<Constant>()->value) == value;
}

/// Reads a softmax from its weights backwards:
///   weight = exp(score - max(score)) / sum(exp(score - max(score)))
/// The division may be a multiplication by the reciprocal, and there may be guards for bad rows.
class SoftmaxReader {
 public:
  SoftmaxReader(const Stage& mix, const StageOf& stage_of)
      : mix_(mix), key_(mix.reduced.front()), stage_of_(stage_of) {}

  std::optional<Softmax> read(const Expr& weight, const Expr& value, const Stage& scores) && {
    if (mix_.reduced.size() != 1 || mix_.scan_axis || scores.reduced.size() != 1 ||
        scores.scan_axis)
      return std::nullopt;
    const std::optional<Expr> argument = read_weight(open(weight));
    // A maximum of minus infinity must be guarded in both places or in neither.
    if (!argument || guards_shift_ != guards_total_ || argument->type() != mix_.tensor.type())
      return std::nullopt;
    // A rewrite cannot round as the formula does. That is lost only among values that are as
    // coarse.
    const auto is_coarser = [&](DType type) {
      return bits_of(type) < bits_of(unwidened(value).type());
    };
    if (std::ranges::any_of(roundings_, is_coarser)) return std::nullopt;
    const Expr score = written_out(*argument, scores.tensor);
    std::vector<Load> dots = loads_in(score);
    std::erase_if(dots, [&](const Load& load) { return load.tensor != scores.tensor; });
    if (dots.size() != 1) return std::nullopt;
    note(scores.tensor);
    const Expr term = simplify(scores.value_at(dots[0].indices));
    const Binary* factors = as_binary(term, BinaryOp::Mul);
    if (factors == nullptr || uses(factors->a, key_) == uses(factors->b, key_)) return std::nullopt;
    const BadRow bad_row = guards_nan_     ? BadRow::Zeros
                           : guards_total_ ? BadRow::ZerosIfMasked
                                           : BadRow::NaN;
    const auto [query, key] = uses(factors->a, key_) ? std::pair(factors->b, factors->a)
                                                     : std::pair(factors->a, factors->b);
    return Softmax{
        key_,  weight, value,   score,  scores.tensor(dots[0].indices), scores.reduced[0],
        query, key,    bad_row, stages_};
  }

 private:
  void note(const Tensor& tensor) {
    if (std::ranges::count(stages_, tensor) == 0) stages_.push_back(tensor);
  }

  /// The operation that gives `expr`, behind any elementwise stages and conversions among floats.
  Expr open(const Expr& expr) {
    const auto* conversion = expr.as<Cast>();
    if (conversion != nullptr && is_float(expr.type()) && is_float(conversion->value.type())) {
      if (bits_of(expr.type()) < bits_of(conversion->value.type()))
        roundings_.push_back(expr.type());
      return open(conversion->value);
    }
    const auto* load = expr.as<Load>();
    const Stage* stage = load != nullptr ? stage_of_(load->tensor) : nullptr;
    if (!is_elementwise(stage) || stages_.size() > most_stages) return expr;
    note(stage->tensor);
    return open(simplify(stage->value_at(load->indices)));
  }

  bool is_same(const Expr& a, const Expr& b) { return open(a) == open(b); }

  /// Whether `total` is `reducer` of `term` over the keys.
  bool reduces(const Expr& total, Reducer reducer, const Expr& term) {
    const Expr opened = open(total);
    const auto* load = opened.as<Load>();
    const Stage* stage = load != nullptr ? stage_of_(load->tensor) : nullptr;
    if (stage == nullptr || stage->reduced.size() != 1 || stage->reducer != reducer ||
        stage->scan_axis || stage->reduced[0].extent() != key_.extent() || uses(opened, key_))
      return false;
    note(stage->tensor);
    return is_same(
        simplify(substitute(stage->value_at(load->indices), {{stage->reduced[0], key_}})), term);
  }

  /// The parts of `select(a op b, if_true, if_false)`.
  struct Guard {
    Expr a, b, if_true, if_false;
  };
  std::optional<Guard> as_guard(const Expr& expr, BinaryOp op) {
    const auto* choice = expr.as<Select>();
    const Expr condition = choice != nullptr ? open(choice->condition) : expr;
    const Binary* test = choice != nullptr ? as_binary(condition, op) : nullptr;
    if (test == nullptr) return std::nullopt;
    return Guard{test->a, test->b, choice->if_true, choice->if_false};
  }

  /// Gives the score.
  std::optional<Expr> read_weight(Expr weight) {
    //   select(w != w, 0, w)
    if (const auto guard = as_guard(weight, BinaryOp::Ne)) {
      guards_nan_ = is_number(open(guard->if_true), 0) && is_same(guard->a, guard->b) &&
                    is_same(guard->a, guard->if_false);
      if (guards_nan_) weight = open(guard->if_false);
    }
    const auto* scaled = weight.as<Binary>();
    if (scaled == nullptr || (scaled->op != BinaryOp::Mul && scaled->op != BinaryOp::Div))
      return std::nullopt;
    const std::optional<Expr> total =
        scaled->op == BinaryOp::Div ? scaled->b : read_reciprocal(open(scaled->b));
    if (!total || !reduces(*total, Reducer::Sum, scaled->a)) return std::nullopt;
    return read_power(open(scaled->a));
  }

  /// Gives the `total` of `1 / total`, or of `select(total == 0, total, 1 / total)`.
  std::optional<Expr> read_reciprocal(Expr inverse) {
    const std::optional<Guard> guard = as_guard(inverse, BinaryOp::Eq);
    if (guard) inverse = open(guard->if_false);
    const Binary* division = as_binary(inverse, BinaryOp::Div);
    if (division == nullptr || !is_number(division->a, 1)) return std::nullopt;
    guards_total_ = guard && is_number(guard->b, 0) && is_same(guard->a, division->b) &&
                    is_same(guard->a, guard->if_true);
    return !guard || guards_total_ ? std::optional(division->b) : std::nullopt;
  }

  /// Gives the `score` of `exp(score - max)`, or of `exp(score - select(max == -inf, 0, max))`.
  std::optional<Expr> read_power(const Expr& power) {
    const auto* function = power.as<Unary>();
    if (function == nullptr || function->op != UnaryOp::Exp) return std::nullopt;
    const Expr exponent = open(function->a);
    const Binary* shifted = as_binary(exponent, BinaryOp::Sub);
    if (shifted == nullptr) return std::nullopt;
    const std::optional<Guard> guard = as_guard(open(shifted->b), BinaryOp::Eq);
    guards_shift_ = guard && is_number(guard->b, -HUGE_VAL) && is_number(guard->if_true, 0) &&
                    is_same(guard->a, guard->if_false);
    return reduces(guards_shift_ ? guard->a : shifted->b, Reducer::Max, shifted->a)
               ? std::optional(shifted->a)
               : std::nullopt;
  }

  /// `expr` with the formulas of the elementwise stages that lie between it and `scores`.
  Expr written_out(const Expr& expr, const Tensor& scores) {
    return simplify(rewrite(expr, [&](const Expr& node) {
      const auto* load = node.as<Load>();
      const Stage* stage = load != nullptr ? stage_of_(load->tensor) : nullptr;
      if (!is_elementwise(stage) ||
          std::ranges::count(nearest_reductions(node, stage_of_), stage_of_(scores)) == 0 ||
          ++written_out_ > 2 * most_stages)
        return node;
      note(stage->tensor);
      return written_out(stage->value_at(load->indices), scores);
    }));
  }

  const Stage& mix_;
  Var key_;
  const StageOf& stage_of_;
  std::vector<Tensor> stages_;
  /// The types to which what has been opened was narrowed.
  std::vector<DType> roundings_;
  size_t written_out_ = 0;
  bool guards_nan_ = false;
  bool guards_total_ = false;
  bool guards_shift_ = false;
};

}  // namespace

std::optional<Attention> as_attention(const Stage& mix, const StageOf& stage_of) {
  const std::optional<Product> product = as_product(mix);
  if (!product || !is_float(mix.tensor.type())) return std::nullopt;
  for (const size_t side : {0, 1}) {
    const Expr& weight = product->factors[side];
    const std::vector<const Stage*> sources = nearest_reductions(weight, stage_of);
    for (const Stage* statistic : sources) {
      const Stage* scores = scores_behind(*statistic, sources, stage_of);
      if (scores == nullptr) continue;
      return Attention{
          scores->tensor, statistic->tensor,
          SoftmaxReader(mix, stage_of).read(weight, product->factors[1 - side], *scores)};
    }
  }
  return std::nullopt;
}

}  // namespace hone
