// Attention and its rotary position embedding. Both work on [batch, heads, length, size].
#include "operators/attention.h"

#include <cmath>

#include "hone/ir/simplify.h"
#include "operators/elementwise.h"
#include "operators/indexing.h"
#include "operators/products.h"
#include "operators/reductions.h"

namespace hone {
namespace {

/// Input `position` with its heads apart, which `attribute` counts.
Tensor heads_of(const Node& node, size_t position, std::string_view attribute,
                GraphBuilder& graph) {
  return split_heads(graph, node.input(position), node.get<int64_t>(attribute, 0));
}

/// `y` with its heads together, if those of the node's first input are.
Tensor as_first_input(const Node& node, const Tensor& y, GraphBuilder& graph) {
  return node.input(0).rank() == 4 ? y : join_heads(graph, y);
}

/// The keys or values in input `position`, after those of the past in input `past_position`.
Tensor present(const Node& node, size_t position, size_t past_position, GraphBuilder& graph) {
  const Tensor fresh = heads_of(node, position, "kv_num_heads", graph);
  return node.has_input(past_position) ? appended(graph, node.input(past_position), fresh) : fresh;
}

/// The widened elements of keys or values for each query head, several of which may share them.
Formula for_query_heads(const Tensor& x, const Tensor& queries) {
  const Expr sharing = simplify(queries.dim(1) / x.dim(1));
  require(provably_equal(sharing * x.dim(1), queries.dim(1)), "{} heads cannot share {}",
          queries.dim(1), x.dim(1));
  require_shape(x, with(x.shape(), 0, queries.dim(0)));
  return [=](const Indices& i) { return widen(x(with(i, 1, i[1] / sharing))); };
}

/// The score at `i` under `mask`, which hides every key that it is too short for.
Expr under_mask(const Tensor& scores, const Tensor& mask, const Indices& i,
                Assumptions& assumptions) {
  const Expr hidden = like(scores(i), -HUGE_VAL);
  const bool is_short = mask.rank() > 0 && !is_unit(mask.shape().back()) &&
                        !assumptions.prefer_at_most(scores.dim(3), mask.shape().back());
  const Expr length = is_short ? mask.shape().back() : scores.dim(3);
  require_broadcasts_to(mask, with(scores.shape(), 3, length));
  assumptions.assume_at_most(length, scores.dim(3));
  const Expr key = is_short && length.range().min <= 1 ? stretched_index(i[3], length) : i[3];
  const Expr element = broadcast_load(mask, with(i, 3, key));
  const Expr score = mask.type() == DType::Bool ? select(element, scores(i), hidden)
                                                : biased_score(scores(i), element);
  return select(i[3] < length || equal(length, 1), score, hidden);
}

/// Which keys each query sees, by their positions alone.
class Visibility {
 public:
  Visibility(const Node& node, const Tensor& queries)
      : queries_(queries.dim(2)),
        past_(node.has_input(4) ? node.input(4).dim(2) : 0),
        left_(window_size(node, "left_window_size")),
        right_(window_size(node, "right_window_size")) {
    if (node.flag("is_causal")) right_ = 0;
    if (!node.has_input(6)) return;
    require(!node.has_input(4), "it cannot have both past_key and nonpad_kv_seqlen");
    filled_ = node.input(6);
    require_indices(*filled_);
    require_shape(*filled_, {queries.dim(0)});
  }

  [[nodiscard]] bool may_hide_all() const { return filled_ || left_; }

  /// Whether position `key` of a preallocated cache holds a token.
  [[nodiscard]] Expr is_filled(const Expr& batch, const Expr& key) const {
    return filled_ ? key < filled(batch) : boolean(true);
  }

  /// The queries follow the past, or are the last tokens in a preallocated cache.
  [[nodiscard]] Expr sees(const Expr& batch, const Expr& query, const Expr& key) const {
    const Expr own = query + (filled_ ? filled(batch) - queries_ : past_);
    Expr visible = is_filled(batch, key);
    if (left_) visible = visible && own - *left_ <= key;
    if (right_) visible = visible && key <= own + *right_;
    return visible;
  }

 private:
  static std::optional<int64_t> window_size(const Node& node, std::string_view name) {
    const auto size = node.get<int64_t>(name, -1);
    require(size >= -1, "its {} must be at least -1, got {}", name, size);
    return size == -1 ? std::nullopt : std::optional(std::min(size, max_elements));
  }

  [[nodiscard]] Expr filled(const Expr& batch) const {
    return cast(DType::Index, (*filled_)(batch));
  }

  Expr queries_, past_;                  // lengths
  std::optional<int64_t> left_, right_;  // how far a query sees to each side, if there is a limit
  std::optional<Tensor> filled_;
};

Tensor masked_scores(const Node& node, GraphBuilder& graph, const Tensor& scores,
                     const Visibility& visibility) {
  return graph.compute(scores.shape(), [&](const Indices& i) {
    const Expr score =
        node.has_input(3) ? under_mask(scores, node.input(3), i, graph.assumptions()) : scores(i);
    return select(visibility.sees(i[0], i[2], i[3]), score, like(score, -HUGE_VAL));
  });
}

/// The unfilled part of a cache may hold anything, and a weight of 0 does not hide a NaN.
Tensor filled_values(GraphBuilder& graph, const Tensor& v, const Visibility& visibility) {
  return graph.compute(v.shape(), [&](const Indices& i) {
    return select(visibility.is_filled(i[0], i[2]), v(i), constant(v.type(), 0.0));
  });
}

Tensors define_attention(const Node& node, GraphBuilder& graph) {
  node.ignore_precision("softmax_precision");
  require(node.has_input(4) == node.has_input(5), "past_key and past_value go together");
  const Tensor q = heads_of(node, 0, "q_num_heads", graph);
  const Tensor k = present(node, 1, 4, graph);
  const Tensor v = present(node, 2, 5, graph);
  require_floats({q, k});
  require_floats({v});
  require_shape(v, with(v.shape(), 0, q.dim(0)));
  const Visibility visibility(node, q);
  const auto* scale = node.find<double>("scale");
  Tensors steps{
      scaled_scores(graph, q, k, scale != nullptr ? std::optional(*scale) : std::nullopt)};
  steps.push_back(capped_scores(graph, steps.back(), node.get("softcap", 0.0)));
  steps.push_back(masked_scores(node, graph, steps.back(), visibility));
  const bool has_mask = node.has_input(3) || visibility.may_hide_all();
  steps.push_back(softmax(graph, steps.back(), {steps.back().shape(), 3},
                          has_mask ? MaskedRow::Zeros : MaskedRow::NaN));
  const Tensor y = mixed_values(graph, steps.back(), filled_values(graph, v, visibility));
  const auto shown = node.get<int64_t>("qk_matmul_output_mode", 0);
  require(0 <= shown && shown < std::ssize(steps), "unknown qk_matmul_output_mode {}", shown);
  return {as_first_input(node, converted(graph, y, q.type()), graph), k, v,
          converted(graph, steps[static_cast<size_t>(shown)], q.type())};
}

/// The cosines or sines in input `position`, as [batch, length, pairs].
Tensor rotations(const Node& node, size_t position, const Shape& shape, GraphBuilder& graph) {
  const Tensor& cache = node.input(position);
  require_floats({node.input(0), cache});
  if (!node.has_input(3)) {
    require_broadcasts_to(cache, shape);
    return cache;
  }
  const Tensor& ids = node.input(3);
  require_indices(ids);
  require_broadcasts_to(ids, slice(shape, 0, 2));
  constexpr auto message = "expected a cache of shape [positions, {}], got {}";
  require(cache.rank() == 2 && !is_empty({cache.dim(0)}), message, shape[2], cache.shape());
  require_equal(cache.dim(1), shape[2], message, shape[2], cache.shape());
  return graph.compute(shape, [&](const Indices& i) {
    const Expr row = checked_position(broadcast_load(ids, slice(i, 0, 2)), cache.dim(0));
    return checked_load(cache, {row, i[2]});
  });
}

/// Turns pairs of elements: neighbours if `interleaved`, or else one from each half.
Tensors define_rotary_embedding(const Node& node, GraphBuilder& graph) {
  const Tensor x = heads_of(node, 0, "num_heads", graph);
  const auto given = node.get<int64_t>("rotary_embedding_dim", 0);
  const Expr turned = given == 0 ? x.dim(3) : given;
  require(can_prove(turned <= x.dim(3)), "cannot turn {} of {} elements", turned, x.dim(3));
  const Expr pairs = equal_part(turned, 2, "halves");
  const Tensor cosines = rotations(node, 1, {x.dim(0), x.dim(2), pairs}, graph);
  const Tensor sines = rotations(node, 2, {x.dim(0), x.dim(2), pairs}, graph);
  const bool interleaved = node.flag("interleaved");
  const Expr gap = interleaved ? 1 : pairs;
  const Tensor y = graph.compute(x.shape(), [&](const Indices& i) {
    const auto turn = [&](bool is_first) {
      const Expr first = is_first ? i[3] : i[3] - gap;
      const Indices angle{i[0], i[2], interleaved ? i[3] / 2 : first};
      const Expr own = widen(x(i)) * widened(cosines)(angle);
      const Expr other =
          widen(x(with(i, 3, is_first ? first + gap : first))) * widened(sines)(angle);
      return cast(x.type(), is_first ? own - other : own + other);
    };
    const Expr is_first = interleaved ? equal(i[3] % 2, 0) : i[3] < pairs;
    return select(i[3] < turned, select(is_first, turn(true), turn(false)), x(i));
  });
  return {as_first_input(node, y, graph)};
}

}  // namespace

Tensor split_heads(GraphBuilder& graph, const Tensor& x, int64_t heads) {
  if (x.rank() == 4) return x;
  require(x.rank() == 3, "expected 3 or 4 dimensions, got the shape {}", x.shape());
  const Expr size = equal_part(x.dim(2), heads, "heads");
  return graph.compute({x.dim(0), heads, x.dim(1), size},
                       [&](const Indices& i) { return x(i[0], i[2], i[1] * size + i[3]); });
}

Tensor join_heads(GraphBuilder& graph, const Tensor& y) {
  return graph.compute({y.dim(0), y.dim(2), y.dim(1) * y.dim(3)}, [&](const Indices& i) {
    return y(i[0], i[2] / y.dim(3), i[1], i[2] % y.dim(3));
  });
}

Tensor appended(GraphBuilder& graph, const Tensor& past, const Tensor& fresh) {
  require_same_type({fresh, past});
  const Expr length = past.rank() == 4 ? past.dim(2) : 0;
  require_shape(past, with(fresh.shape(), 2, length));
  return graph.compute(with(fresh.shape(), 2, length + fresh.dim(2)), [&](const Indices& i) {
    return select(i[2] < length, past(i), fresh(with(i, 2, i[2] - length)));
  });
}

Tensor scaled_scores(GraphBuilder& graph, const Tensor& q, const Tensor& k,
                     std::optional<double> scale) {
  const Formula key = for_query_heads(k, q);
  const Tensor products =
      matrix_product(graph, q.shape(), {q.dim(0), q.dim(1), k.dim(3), k.dim(2)}, widened(q),
                     [&](const Indices& i) { return key({i[0], i[1], i[3], i[2]}); });
  const Expr factor = scale ? constant(products.type(), *scale)
                            : reciprocal(unary(UnaryOp::Sqrt, cast(products.type(), q.dim(3))));
  return graph.compute(products.shape(), [&](const Indices& i) { return products(i) * factor; });
}

Tensor capped_scores(GraphBuilder& graph, const Tensor& scores, double cap) {
  if (cap <= 0) return scores;
  return graph.compute(scores.shape(), [&](const Indices& i) {
    return unary(UnaryOp::Tanh, scores(i) * like(scores(i), 1 / cap)) * like(scores(i), cap);
  });
}

Expr biased_score(const Expr& score, const Expr& bias) {
  const Expr hidden = like(score, -HUGE_VAL);
  const Expr added = cast(score.type(), bias);
  return select(equal(added, hidden), hidden, score + added);
}

Tensor mixed_values(GraphBuilder& graph, const Tensor& weights, const Tensor& v) {
  const Formula value = for_query_heads(v, weights);
  return matrix_product(graph, weights.shape(), with(v.shape(), 1, weights.dim(1)),
                        widened(weights),
                        [&](const Indices& i) { return cast(weights.type(), value(i)); });
}

std::vector<Operator> attention_operators() {
  return {
      {"Attention", define_attention},
      {"RotaryEmbedding", define_rotary_embedding},
  };
}

}  // namespace hone
