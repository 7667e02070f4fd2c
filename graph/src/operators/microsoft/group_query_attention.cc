// The attention of decoders. Each sequence of a batch has filled its own share of the cache.
#include <cmath>

#include "operators/attention.h"
#include "operators/elementwise.h"
#include "operators/indexing.h"
#include "operators/microsoft/microsoft.h"
#include "operators/reductions.h"
#include "operators/views.h"

namespace hone {
namespace {

/// The positions of the inputs.
enum GroupQueryInput : uint8_t {
  Query,
  FreshKey,
  FreshValue,
  PastKey,
  PastValue,
  LastPositions,
  TotalLength,
  Cosines,
  Sines,
  PositionIds,
  Bias,
  Sinks,
};

/// The queries, and the keys and values of the same tokens, each with its heads apart.
Tensors fresh_heads(const Node& node, GraphBuilder& graph) {
  const int64_t heads = count_attribute(node, "num_heads");
  const int64_t shared = count_attribute(node, "kv_num_heads");
  const Tensor& query = node.input(Query);
  require(query.rank() == 3, "expected the shape [batch, length, hidden], got {}", query.shape());
  require(node.has_input(FreshKey) == node.has_input(FreshValue), "key and value go together");
  Tensors qkv;
  if (node.has_input(FreshKey)) {
    qkv = {query, node.input(FreshKey), node.input(FreshValue)};
  } else {
    const Expr size = equal_part(query.dim(2), heads + 2 * shared, "heads");
    qkv = split_into(graph, query, 2, {heads * size, shared * size, shared * size});
  }
  require_floats(qkv);
  const Expr size = equal_part(qkv[0].dim(2), heads, "heads");
  for (const size_t i : {1, 2}) require_shape(qkv[i], with(query.shape(), 2, shared * size));
  return {split_heads(graph, qkv[0], heads), split_heads(graph, qkv[1], shared),
          split_heads(graph, qkv[2], shared)};
}

/// Where the tokens of each sequence lie in the cache.
class CachePositions {
 public:
  CachePositions(const Node& node, GraphBuilder& graph, const Tensor& queries)
      : graph_(graph),
        fresh_(queries.dim(2)),
        total_(total_length(node, graph)),
        past_(node.has_input(PastKey) && node.input(PastKey).rank() == 4
                  ? node.input(PastKey).dim(2)
                  : 0),
        last_(reshaped(graph, node.input(LastPositions), {queries.dim(0)})),
        starts_(checked_starts()),
        kept_(earliest_start()) {}

  /// The length of the longest sequence.
  [[nodiscard]] const Expr& total() const { return total_; }
  /// The position of a sequence's first fresh token.
  [[nodiscard]] Expr start(const Expr& batch) const { return cast(DType::Index, starts_(batch)); }
  /// No sequence starts later. Unlike `start`, it lets a kernel skip whole blocks of keys.
  [[nodiscard]] Expr latest_start() const { return total_ - fresh_; }
  /// The position of a sequence's last token.
  [[nodiscard]] Expr last(const Expr& batch) const { return cast(DType::Index, last_(batch)); }

  /// The filled part of `past`, then `fresh`, then zeros. A `past` with room keeps its length.
  [[nodiscard]] Tensor extended(const std::optional<Tensor>& past, const Tensor& fresh) const {
    if (past) {
      require_same_type({fresh, *past});
      require_shape(*past, with(fresh.shape(), 2, past_));
    }
    const Expr nothing = constant(fresh.type(), 0.0);
    const Expr length = graph_.assumptions().decided(maximum(past_, total_));
    return graph_.compute(with(fresh.shape(), 2, length), [&](const Indices& i) {
      const Expr token = i[2] - start(i[0]);
      const Expr earlier = past ? select(i[2] < past_, (*past)(i), nothing) : nothing;
      const Expr value =
          select(token < 0, earlier, select(token < fresh_, fresh(with(i, 2, token)), nothing));
      return past ? select(i[2] < kept_, (*past)(i), value) : value;
    });
  }

  /// The part of the extended cache that any query may see.
  [[nodiscard]] Tensor in_use(const Tensor& present) const {
    return graph_.compute(with(present.shape(), 2, total_),
                          [&](const Indices& i) { return present(i); });
  }

 private:
  static Expr total_length(const Node& node, GraphBuilder& graph) {
    return graph.assumptions().as_extent(size_in(node.input(TotalLength), graph));
  }

  /// A prompt that is padded at its end has fewer tokens than there are queries, and starts at 0.
  Tensor checked_starts() {
    require_indices(last_);
    graph_.assumptions().assume_at_most(fresh_, total_);
    return graph_.compute(last_.shape(), [&](const Indices& i) {
      const Expr last = binary(BinaryOp::Checked, cast(DType::Index, last_(i)), total_);
      return cast(DType::I64, binary(BinaryOp::Checked, maximum(last + 1 - fresh_, 0), past_ + 1));
    });
  }

  /// Up to here, the cache of every sequence stays as it is, and so need not be written.
  Expr earliest_start() {
    if (past_ == 0 || is_empty(starts_.shape())) return 0;
    const Tensor earliest =
        graph_.reduce({}, Reducer::Min, starts_.shape(),
                      [&](const Indices&, const Indices& k) { return starts_(k); });
    const Tensor bounded = graph_.compute({}, [&](const Indices&) {
      return minimum(earliest(),
                     cast(DType::I64, minimum(past_, latest_start())));  // for an empty batch
    });
    Expr start = graph_.control().read_count(bounded, past_);
    graph_.assumptions().assume_at_most(start, latest_start());
    return start;
  }

  GraphBuilder& graph_;
  Expr fresh_, total_, past_;  // lengths
  Tensor last_, starts_;
  Expr kept_;
};

/// Turns the queries and the keys, if the node does that itself.
void rotate(const Node& node, GraphBuilder& graph, const CachePositions& cache, Tensors& qkv) {
  const int64_t interleaved = node.flag("rotary_interleaved") ? 1 : 0;
  if (!node.flag("do_rotary")) {
    for (const GroupQueryInput unused : {Cosines, Sines, PositionIds}) node.ignore_input(unused);
    return;
  }
  const Tensor& cosines = node.input(Cosines);
  const int64_t pairs = cosines.rank() == 2 ? cosines.dim(1).as_int().value_or(0) : 0;
  require(pairs > 0, "expected a cache of shape [positions, pairs], got {}", cosines.shape());
  if (!node.has_input(PositionIds)) {
    graph.assumptions().check(
        cache.total() <= cosines.dim(0),
        fmt::format("at most {} tokens, which are all its positions", cosines.dim(0)));
  }
  const Tensor positions =
      node.has_input(PositionIds)
          ? node.input(PositionIds)
          : graph.compute({qkv[0].dim(0), qkv[0].dim(2)}, [&](const Indices& i) {
              return cast(DType::I64, cache.start(i[0]) + i[1]);
            });
  for (const size_t i : {0, 1}) {
    qkv[i] = standard(graph, "RotaryEmbedding", {qkv[i], cosines, node.input(Sines), positions},
                      {{"interleaved", interleaved}, {"rotary_embedding_dim", 2 * pairs}});
  }
}

Tensor scores_in_view(const Node& node, GraphBuilder& graph, const CachePositions& cache,
                      const Tensor& scores) {
  const bool is_causal = node.flag("causal", true);
  const auto window = node.get<int64_t>("local_window_size", -1);
  require(window == -1 || (is_causal && window > 0),
          "its local_window_size must be -1, or positive if it is causal; got {}", window);
  const std::optional<Tensor> bias = optional_input(node, Bias);
  if (bias) {
    require_floats({node.input(Query), *bias});
    require_broadcasts_to(*bias, scores.shape());
  }
  return graph.compute(scores.shape(), [&](const Indices& i) {
    // A query in the padding sees what the last token does.
    const Expr own = minimum(cache.start(i[0]) + i[2], cache.last(i[0]));
    Expr is_seen =
        is_causal ? i[3] <= cache.latest_start() + i[2] && i[3] <= own : i[3] <= cache.last(i[0]);
    if (window > 0) is_seen = is_seen && own - std::min(window, max_elements) < i[3];
    const Expr score = bias ? biased_score(scores(i), broadcast_load(*bias, i)) : scores(i);
    return select(is_seen, score, like(score, -HUGE_VAL));
  });
}

/// A sink is one more score in each row of a head, which has no value. `smooth_softmax` is one of
/// 0.
Tensor weights_of(const Node& node, GraphBuilder& graph, const Tensor& scores) {
  const Rows rows(scores.shape(), 3);
  const bool is_smooth = node.get<int64_t>("smooth_softmax", 0) == 1;
  if (!node.has_input(Sinks) && !is_smooth) return softmax(graph, scores, rows, MaskedRow::NaN);
  if (node.has_input(Sinks)) {
    require_floats({node.input(Query), node.input(Sinks)});
    require_shape(node.input(Sinks), {scores.dim(1)});
  }
  const auto sink = [&](const Indices& i) {
    return node.has_input(Sinks) ? widen(node.input(Sinks)(i[1])) : constant(scores.type(), 0.0);
  };
  const Tensor most = rows.reduce(graph, Reducer::Max, widened(scores));
  const auto power = [&](const Expr& score, const Indices& row) {
    return unary(UnaryOp::Exp, score - maximum(most(row), sink(row)));
  };
  const Tensor powers = graph.compute(
      scores.shape(), [&](const Indices& i) { return power(scores(i), rows.row_of(i)); });
  const Tensor sum = rows.reduce(graph, Reducer::Sum, widened(powers));
  const Tensor inverse = graph.compute(
      sum.shape(), [&](const Indices& i) { return reciprocal(sum(i) + power(sink(i), i)); });
  return graph.compute(scores.shape(),
                       [&](const Indices& i) { return powers(i) * inverse(rows.row_of(i)); });
}

}  // namespace

Tensors define_group_query_attention(const Node& node, GraphBuilder& graph) {
  for (const char* name : {"qk_output", "sliding_window_cache"})
    require_attribute<int64_t>(node, name, 0);
  for (const char* name : {"k_quant_type", "v_quant_type"})
    require_attribute<std::string>(node, name, "NONE");
  node.ignore("qk_norm_epsilon");  // without the weights of those norms, which are refused
  require(node.has_input(PastKey) == node.has_input(PastValue),
          "past_key and past_value go together");
  Tensors qkv = fresh_heads(node, graph);
  const CachePositions cache(node, graph, qkv[0]);
  rotate(node, graph, cache, qkv);
  const Tensor keys = cache.extended(optional_input(node, PastKey), qkv[1]);
  const Tensor values = cache.extended(optional_input(node, PastValue), qkv[2]);
  Tensor scores = scaled_scores(graph, qkv[0], cache.in_use(keys), attention_scale(node));
  scores = capped_scores(graph, scores, node.get("softcap", 0.0));
  scores = scores_in_view(node, graph, cache, scores);
  const Tensor y = mixed_values(graph, weights_of(node, graph, scores), cache.in_use(values));
  return {join_heads(graph, converted(graph, y, qkv[0].type())), keys, values};
}

}  // namespace hone
