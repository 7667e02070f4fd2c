#include <algorithm>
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

class IntegerRewriter {
 public:
  explicit IntegerRewriter(Graph& graph)
      : graph_(graph), positions_(graph.positions()), constants_(graph.constants()) {}

  void add(Definition definition) {
    origin_ = definition.origin;
    const Stage& stage = definition.stage;
    const bool can_be_exact =
        stage.tensor.type() == DType::I32 ||
        (stage.is_reduction() && can_prove(element_count(extents_of(stage.reduced)) <= max_terms));
    if (as_product(stage) && can_be_exact) rewrite_product(definition, *stage.value.as<Binary>());
    definitions_.push_back(std::move(definition));
  }

  std::vector<Definition> finish() && { return std::move(definitions_); }

 private:
  /// sum((a - za) * (b - zb))  =  sum(a * b) - za * sum(b - zb) - zb * sum(a)
  void rewrite_product(Definition& definition, Binary term) {
    const Stage whole = definition.stage;
    if (is_constant(term.a)) std::swap(term.a, term.b);
    const bool has_weight = is_constant(term.b) && !is_constant(term.a);
    const auto a = quantised(term.a, has_weight ? std::optional(DType::U8) : std::nullopt, 0);
    auto b = quantised(term.b, has_weight ? std::optional(DType::I8) : std::nullopt, 0);
    if (!a || !b || a->varies_with(whole.reduced) || b->varies_with(whole.reduced)) return;
    const Expr product = i32(a->byte) * i32(b->byte);
    if (product == whole.value) return;
    if (is_known_zero(b->zero)) b->zero = i32(0);

    Stage sum = whole;
    sum.tensor = Tensor(whole.tensor.name(), DType::I32, whole.tensor.shape());
    sum.value = product;
    Expr total = define(sum, std::exchange(definition.order, std::nullopt));
    if (a->zero.as_int() != 0) {
      total = total - prepared(a->zero * sum_of(i32(b->byte) - b->zero, whole), whole);
    }
    if (b->zero.as_int() != 0) total = total - b->zero * sum_of(i32(a->byte), whole);

    const DType type = whole.tensor.type();
    total = cast(type, total);
    std::optional<Expr> scale;
    for (const std::optional<Expr>& factor : {a->scale, b->scale}) {
      if (factor) scale = scale ? *scale * cast(type, *factor) : cast(type, *factor);
    }
    definition.stage.reduced.clear();
    definition.stage.value = simplify(scale ? total * prepared(*scale, whole) : total);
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
    Tensor tensor = loads.front().tensor;
    while (positions_.contains(tensor)) {
      const Stage& stage = graph_.definitions[positions_.at(tensor)].stage;
      if (!is_view(stage)) return false;
      tensor = stage.value.as<Load>()->tensor;
    }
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
  std::vector<Definition> definitions_;
  size_t origin_ = 0;
};

}  // namespace

void make_products_integer(Graph& graph) {
  IntegerRewriter rewriter(graph);
  for (const Definition& definition : graph.definitions) rewriter.add(definition);
  graph.definitions = std::move(rewriter).finish();
  keep_needed(graph);
}

}  // namespace hone
