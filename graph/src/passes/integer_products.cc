#include <algorithm>
#include <cstdlib>
#include <limits>
#include <utility>

#include "formula.h"
#include "hone/ir/product.h"
#include "hone/ir/simplify.h"
#include "passes/passes.h"

namespace hone {
namespace {

/// How many definitions may lie between a product and its 8-bit operand.
constexpr int max_distance = 8;
/// Zero points are read to see whether they are zero, if there are no more than this.
constexpr int64_t max_zero_points = int64_t{1} << 18;
/// A sum of this many products of differences of bytes fits 32 bits.
constexpr int64_t max_terms = std::numeric_limits<int32_t>::max() / (255 * 255);

Expr i32(const Expr& value) { return cast(DType::I32, value); }

/// A factor known to be `(byte - zero) * scale`.
struct Quantised {
  Expr byte;                  // a load of an 8-bit tensor
  Expr zero;                  // i32
  std::optional<Expr> scale;  // a float
  bool is_centred = false;    // whether a zero point of the model's has been subtracted

  [[nodiscard]] bool varies_with(const std::vector<Var>& axes) const {
    return std::ranges::any_of(
        axes, [&](const Var& axis) { return uses(zero, axis) || (scale && uses(*scale, axis)); });
  }
};

/// The 8-bit value that `expr` converts without loss, if it is one.
std::optional<Expr> widened_byte(const Expr& expr) {
  const auto* conversion = expr.as<Cast>();
  if (conversion == nullptr || (!is_float(expr.type()) && expr.type() != DType::I32)) return {};
  return is_byte(conversion->value.type()) ? conversion->value : widened_byte(conversion->value);
}

/// The reduced axis that may be the longest.
size_t longest_axis(const Stage& stage) {
  const auto most = [](const Var& axis) { return axis.extent().range().max; };
  return static_cast<size_t>(std::ranges::max_element(stage.reduced, {}, most) -
                             stage.reduced.begin());
}

/// How much of that axis can be summed in 32 bits.
int64_t exact_extent(const Stage& stage) {
  int64_t extent = max_terms;
  for (const Var& axis : stage.reduced) {
    if (axis != stage.reduced[longest_axis(stage)]) extent /= axis.extent().range().max;
  }
  return extent;
}

/// The tensor whose elements `tensor` rearranges, through any number of views; or else itself.
Tensor behind_views(Tensor tensor, const Graph& graph,
                    const std::unordered_map<Tensor, size_t>& positions) {
  while (positions.contains(tensor)) {
    const Stage& stage = graph.definitions[positions.at(tensor)].stage;
    if (!is_view(stage)) break;
    tensor = stage.value.as<Load>()->tensor;
  }
  return tensor;
}

class IntegerRewriter {
 public:
  explicit IntegerRewriter(Graph& graph)
      : graph_(graph),
        positions_(graph.positions()),
        constants_(graph.constants()),
        blocks_(block_products(graph)) {}

  void add(Definition definition) {
    origin_ = definition.origin;
    const Stage& stage = definition.stage;
    const DType type = stage.tensor.type();
    if (as_product(stage) && !blocks_.contains(stage.tensor) &&
        (type == DType::I32 || (is_float(type) && exact_extent(stage) > 1)))
      rewrite_product(definition, *stage.value.as<Binary>());
    definitions_.push_back(std::move(definition));
  }

  std::vector<Definition> finish() && { return std::move(definitions_); }

 private:
  /// sum((a - za) * (b - zb))  =  sum(a * b) - za * sum(b - zb) - zb * sum(a)
  void rewrite_product(Definition& definition, Binary term) {
    Stage whole = definition.stage;
    if (is_constant(term.a)) std::swap(term.a, term.b);
    const bool has_weight = is_constant(term.b) && !is_constant(term.a);
    auto a = quantised(term.a, has_weight ? std::optional(DType::U8) : std::nullopt, 0);
    auto b = quantised(term.b, has_weight ? std::optional(DType::I8) : std::nullopt, 0);
    if (!a || !b || a->varies_with(whole.reduced) || b->varies_with(whole.reduced)) return;
    if (i32(a->byte) * i32(b->byte) == whole.value) return;
    if (is_known_zero(b->zero)) b->zero = i32(0);
    const std::optional<Expr> rest = cut_off_excess(whole, *a, *b);

    Stage sum = whole;
    sum.tensor = Tensor(whole.tensor.name(), DType::I32, whole.tensor.shape());
    sum.value = i32(a->byte) * i32(b->byte);
    Expr total = define(sum, std::exchange(definition.order, std::nullopt));
    if (a->zero.as_int() != 0) {
      total = total - prepared(a->zero * sum_of(i32(b->byte) - b->zero, whole), whole);
    }
    if (b->zero.as_int() != 0) total = total - b->zero * sum_of(i32(a->byte), whole);

    const DType type = whole.tensor.type();
    total = rest ? cast(type, total) + *rest : cast(type, total);
    std::optional<Expr> scale;
    for (const std::optional<Expr>& factor : {a->scale, b->scale}) {
      if (factor) scale = scale ? *scale * cast(type, *factor) : cast(type, *factor);
    }
    definition.stage.reduced.clear();
    definition.stage.value = simplify(scale ? total * prepared(*scale, whole) : total);
  }

  /// Shortens a sum of floats that may have too many terms for 32 bits. Returns the unscaled sum of
  /// the terms that it lost, if there can be any. At the usual lengths, that is a single 0.
  std::optional<Expr> cut_off_excess(Stage& whole, Quantised& a, Quantised& b) {
    const DType type = whole.tensor.type();
    const size_t position = longest_axis(whole);
    const Var axis = whole.reduced[position];
    const int64_t limit = exact_extent(whole);
    if (!is_float(type) || can_prove(axis.extent() <= limit)) return std::nullopt;

    Stage rest = whole;
    rest.tensor = Tensor(whole.tensor.name(), type, whole.tensor.shape());
    // A definition has no axis that is empty, or always of one element.
    const int64_t least = can_prove(axis.extent() <= limit + 1) ? 2 : 1;
    const Var later(axis.name(), simplify(maximum(axis.extent() - limit, least)));
    rest.reduced[position] = later;
    const Expr term = cast(type, (i32(a.byte) - a.zero) * (i32(b.byte) - b.zero));
    rest.value = simplify(select(limit + later < axis.extent(),
                                 substitute(term, {{axis, limit + later}}), constant(type, 0.0)));

    const Var earlier(axis.name(), simplify(minimum(axis.extent(), limit)));
    whole.reduced[position] = earlier;
    for (Quantised* factor : {&a, &b}) factor->byte = substitute(factor->byte, {{axis, earlier}});
    return define(rest);
  }

  /// `expr` in terms of a tensor of bytes, of the type `wanted` if there is a wish.
  std::optional<Quantised> quantised(const Expr& expr, std::optional<DType> wanted, int distance) {
    if (const std::optional<Expr> byte = widened_byte(expr)) {
      return byte->as<Load>() != nullptr ? std::optional(as_type(*byte->as<Load>(), wanted))
                                         : std::nullopt;
    }
    if (const auto* load = expr.as<Load>()) return behind(*load, wanted, distance + 1);
    if (const auto* conversion = expr.as<Cast>(); conversion != nullptr && is_float(expr.type())) {
      return quantised(conversion->value, wanted, distance);
    }
    const auto* step = expr.as<Binary>();
    if (step == nullptr) return {};
    const std::optional<Expr> zero = widened_byte(step->b);
    const bool centres = step->op == BinaryOp::Sub && zero;
    if (!centres && (step->op != BinaryOp::Mul || !is_float(expr.type()))) return {};
    std::optional<Quantised> inner = quantised(step->a, wanted, distance);
    if (!inner || inner->scale || (centres && inner->is_centred)) return {};
    if (centres) {
      inner->zero = i32(*zero) + inner->zero;
      inner->is_centred = true;
    } else {
      inner->scale = step->b;
    }
    return inner;
  }

  /// Follows `load` into its definition, whose view or padding is then applied to the bytes.
  std::optional<Quantised> behind(const Load& load, std::optional<DType> wanted, int distance) {
    const auto position = positions_.find(load.tensor);
    if (position == positions_.end() || distance > max_distance) return {};
    Stage stage = graph_.definitions[position->second].stage;
    const auto* padding = is_padding(stage) ? stage.value.as<Select>() : nullptr;
    if (!is_elementwise(stage) ||
        (padding != nullptr && padding->if_false != constant(load.tensor.type(), int64_t{0}))) {
      return {};
    }
    auto inner = quantised(padding != nullptr ? padding->if_true : stage.value, wanted, distance);
    if (!inner) return {};
    const DType type = inner->byte.type();
    if (padding != nullptr) {
      if (inner->varies_with(variables_in(padding->condition))) return {};
      inner->byte = select(padding->condition, inner->byte, cast(type, inner->zero));
    }
    const auto at_load = [&](const Expr& value) {
      stage.value = value;
      return simplify(stage.value_at(load.indices));
    };
    inner->zero = at_load(inner->zero);
    if (inner->scale) inner->scale = at_load(*inner->scale);
    stage.tensor = Tensor(stage.tensor.name(), type, stage.tensor.shape());
    stage.value = inner->byte;
    inner->byte = at_load(define(stage));
    return inner;
  }

  /// Adding 128, with wrapping, turns either kind of byte into the other.
  Quantised as_type(const Load& load, std::optional<DType> wanted) {
    const Tensor& bytes = load.tensor;
    if (!wanted || *wanted == bytes.type()) return {bytes(load.indices), i32(0)};
    const Stage shifted = compute(bytes.name(), bytes.shape(), [&](const Indices& i) {
      return simplify(cast(*wanted, bytes(i)) + constant(*wanted, int64_t{128}));
    });
    define(shifted);
    return {shifted.tensor(load.indices), i32(*wanted == DType::U8 ? 128 : -128)};
  }

  /// Whether `zero` reads one small initializer, and is 0 for every element of it.
  bool is_known_zero(const Expr& zero) {
    const std::vector<Load> loads = loads_in(zero);
    if (loads.size() != 1) return false;
    const Tensor tensor = behind_views(loads.front().tensor, graph_, positions_);
    const auto source = graph_.sources.find(tensor);
    if (source == graph_.sources.end() ||
        !can_prove(element_count(tensor.shape()) <= max_zero_points)) {
      return false;
    }
    const Array points = source->second.read();
    for (int64_t i = 0; i < points.size(); ++i) {
      const auto point = [&](const Load&) { return constant(points.type, points.get(i)); };
      if (replace_loads(zero, point).as_int() != 0) return false;
    }
    graph_.built_in.push_back(source->second);
    return true;
  }

  [[nodiscard]] bool is_constant(const Expr& expr) const {
    return std::ranges::all_of(loads_in(expr),
                               [&](const Load& load) { return constants_.contains(load.tensor); });
  }

  /// Defines `value` over the axes of `whole` that it uses, summed over `reduced`.
  Expr tabulate(const Expr& value, const Stage& whole, const std::vector<Var>& reduced) {
    std::vector<Var> axes = whole.axes;
    std::erase_if(axes, [&](const Var& axis) { return !uses(value, axis); });
    const Tensor table(whole.tensor.name(), value.type(), extents_of(axes));
    return define({table, axes, reduced, Reducer::Sum, value});
  }
  Expr sum_of(const Expr& value, const Stage& whole) {
    return tabulate(value, whole, whole.reduced);
  }
  /// `value`, worked out ahead of time if it can be.
  Expr prepared(const Expr& value, const Stage& whole) {
    return is_constant(value) ? tabulate(value, whole, {}) : value;
  }

  /// Returns the new tensor's element at the stage's own axes.
  Expr define(const Stage& stage, std::optional<DimOrder> order = {}) {
    if (is_constant(stage.value) && symbols_in({stage}).empty()) constants_.insert(stage.tensor);
    definitions_.push_back({stage, origin_, std::move(order)});
    return simplify(stage.tensor(as_indices(stage.axes)));
  }

  Graph& graph_;
  std::unordered_map<Tensor, size_t> positions_;
  std::unordered_set<Tensor> constants_;
  std::unordered_map<Tensor, size_t> blocks_;  // they are in integers already
  std::vector<Definition> definitions_;
  size_t origin_ = 0;
};

/// Two products of a u8 with such a weight add up within 16 bits.
constexpr int64_t reduced_range = 64;

/// Whether a quantiser has scaled the weights to that range. Those that are merely small may well
/// grow when they are retrained.
bool fills_reduced_range(const Array& weights) {
  int peak = 0;
  for (const std::byte byte : weights.bytes)
    peak = std::max(peak, std::abs(std::to_integer<int8_t>(byte)));
  return peak == reduced_range || peak == reduced_range - 1;
}

}  // namespace

void make_products_integer(Graph& graph) {
  IntegerRewriter rewriter(graph);
  for (const Definition& definition : graph.definitions) rewriter.add(definition);
  graph.definitions = std::move(rewriter).finish();
  keep_needed(graph);
}

void clamp_narrow_weights(Graph& graph) {
  const std::unordered_map<Tensor, size_t> positions = graph.positions();
  for (Definition& definition : graph.definitions) {
    Stage& stage = definition.stage;
    const std::optional<Product> product = as_product(stage);
    if (!product || stage.tensor.type() != DType::I32) continue;
    const Expr weight = product->stored(1);
    if (product->stored(0).type() != DType::U8 || weight.type() != DType::I8 ||
        weight.as<Load>() == nullptr)
      continue;

    const auto source =
        graph.sources.find(behind_views(weight.as<Load>()->tensor, graph, positions));
    if (source == graph.sources.end() || !fills_reduced_range(source->second.read())) continue;
    source->second.greatest_magnitude = reduced_range;
    const Expr clamped = minimum(maximum(weight, constant(DType::I8, -reduced_range)),
                                 constant(DType::I8, reduced_range));
    stage.value = product->factors[0] * cast(DType::I32, clamped);
  }
}

}  // namespace hone
