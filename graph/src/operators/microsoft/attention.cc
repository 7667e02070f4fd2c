// The attention of encoders, with or without its projection, and the rotary embedding.
#include "operators/attention.h"

#include <cmath>

#include "operators/elementwise.h"
#include "operators/indexing.h"
#include "operators/microsoft/microsoft.h"
#include "operators/reductions.h"
#include "operators/views.h"

namespace hone {
namespace {

/// Whether `mask` keeps the score at `i`. It holds a flag for each key, or for each query and key.
/// Or it lists where the keys of each sequence end, and then perhaps where they start.
Expr is_kept(const Tensor& mask, const Shape& scores, const Indices& i) {
  require_indices(mask);
  const Expr& batch = scores[0];
  const auto number = [&](const Indices& place) { return cast(DType::Index, mask(place)); };
  const auto is_set = [&](const Indices& place) {
    return broadcast_load(mask, place) > cast(mask.type(), 0);
  };
  if (mask.rank() == 1) {
    if (provably_equal(mask.dim(0), 2 * batch))
      return number({batch + i[0]}) <= i[3] && i[3] < number({i[0]});
    require_shape(mask, {batch});
    return i[3] < number({i[0]});
  }
  if (mask.rank() == 2) {
    require_broadcasts_to(mask, {batch, scores[3]});
    return is_set({i[0], i[3]});
  }
  require_shape(mask, {batch, scores[2], scores[3]});
  return is_set({i[0], i[2], i[3]});
}

/// What hides keys, beside the attribute `unidirectional`.
struct Masks {
  /// As `is_kept` takes it. The other scores are lowered by `mask_filter_value`.
  std::optional<Tensor> padding;
  std::optional<Tensor> bias;
  /// How many keys come before the first query's own.
  Expr past = 0;
};

/// The result, with its heads together.
Tensor attend(const Node& node, GraphBuilder& graph, const Tensor& q, const Tensor& k,
              const Tensor& v, const Masks& masks) {
  require_floats({q, k, v});
  require_shape(k, {q.dim(0), q.dim(1), v.dim(2), q.dim(3)});
  require_shape(v, with(k.shape(), 3, v.dim(3)));
  const Tensor scores = scaled_scores(graph, q, k, attention_scale(node));
  if (masks.bias) {
    require_floats({q, *masks.bias});
    require_broadcasts_to(*masks.bias, scores.shape());
  }
  const bool is_causal = node.flag("unidirectional");
  const bool has_other_keys = !provably_equal(masks.past + q.dim(2), k.dim(2));
  const double filter = node.get("mask_filter_value", -10000.0);
  const Tensor masked = graph.compute(scores.shape(), [&](const Indices& i) {
    Expr score = scores(i);
    if (masks.bias) score = biased_score(score, broadcast_load(*masks.bias, i));
    if (masks.padding) {
      score = score + select(is_kept(*masks.padding, scores.shape(), i), like(score, 0),
                             like(score, filter));
    }
    if (!is_causal) return score;
    // ONNX Runtime lets the last query see every key, even if there are more keys than tokens.
    const Expr sees_all = boolean(has_other_keys) && equal(i[2], q.dim(2) - 1);
    return select(i[3] <= masks.past + i[2] || sees_all, score, like(score, -HUGE_VAL));
  });
  const Tensor weights = softmax(graph, masked, {masked.shape(), 3}, MaskedRow::NaN);
  return join_heads(graph, converted(graph, mixed_values(graph, weights, v), q.type()));
}

/// Attention on queries, keys and values that lie side by side. The past, and the present that it
/// returns too, hold keys and values along their first dimension.
Tensors attend_to_projection(const Node& node, GraphBuilder& graph, const Tensor& projection,
                             Masks masks, const std::optional<Tensor>& past) {
  require_attribute<int64_t>(node, "do_rotary", 0);
  require_attribute<int64_t>(node, "past_present_share_buffer", 0);
  require(projection.rank() == 3, "expected the shape [batch, length, hidden], got {}",
          node.input(0).shape());
  const auto sizes = node.get<Ints>("qkv_hidden_sizes", {});
  require(sizes.empty() || sizes.size() == 3, "expected 3 qkv_hidden_sizes, got {}", sizes.size());
  Tensors qkv = split_into(graph, projection, 2,
                           sizes.empty() ? Shape(3, equal_part(projection.dim(2), 3, "parts"))
                                         : Shape(sizes.begin(), sizes.end()));
  for (Tensor& part : qkv) part = split_heads(graph, part, count_attribute(node, "num_heads"));
  if (past) {
    require(past->rank() == 5 && past->dim(0) == 2,
            "expected a past of shape [2, batch, heads, length, size], got {}", past->shape());
    masks.past = past->dim(3);
    for (const int half : {0, 1}) {
      const Tensor own = graph.compute(
          slice(past->shape(), 1), [&](const Indices& i) { return (*past)(concat({half}, i)); });
      qkv[1 + half] = appended(graph, own, qkv[1 + half]);
    }
  }
  const Tensor y = attend(node, graph, qkv[0], qkv[1], qkv[2], masks);
  if (!node.has_output(1)) return {y};
  return {y, concatenated(graph, {unsqueezed(graph, qkv[1], 0), unsqueezed(graph, qkv[2], 0)}, 0)};
}

Tensors define_projected_attention(const Node& node, GraphBuilder& graph) {
  node.ignore("rotary_embedding_dim");  // without do_rotary
  const Tensor product = standard(graph, "MatMul", {node.input(0), node.input(1)});
  return attend_to_projection(node, graph, plus_bias(node, 2, product, graph),
                              {optional_input(node, 3), optional_input(node, 5)},
                              optional_input(node, 4));
}

Tensors define_qattention(const Node& node, GraphBuilder& graph) {
  const Tensor product =
      scaled_product(graph, {node.input(0), node.input(3), optional_input(node, 6)},
                     {node.input(1), node.input(4), optional_input(node, 7)});
  return attend_to_projection(node, graph, plus_bias(node, 2, product, graph),
                              {optional_input(node, 5)}, optional_input(node, 8));
}

/// Keys and values whose heads are apart come from a cache, and have had their bias.
Tensors define_multi_head_attention(const Node& node, GraphBuilder& graph) {
  Tensors qkv{node.input(0), node.input(1), node.input(2)};
  require(qkv[0].rank() == 3 && qkv[1].rank() == qkv[2].rank() &&
              (qkv[1].rank() == 3 || qkv[1].rank() == 4),
          "expected a query of 3 dimensions, and a key and a value of 3 or 4; got {}, {} and {}",
          qkv[0].shape(), qkv[1].shape(), qkv[2].shape());
  if (node.has_input(3)) {
    const Expr hidden = qkv[0].dim(2);
    const Expr mixed = qkv[2].rank() == 3 ? qkv[2].dim(2) : qkv[2].dim(1) * qkv[2].dim(3);
    require_shape(node.input(3), {2 * hidden + mixed});
    const Tensors biases = split_into(graph, node.input(3), 0, {hidden, hidden, mixed});
    for (size_t i = 0; i < qkv.size(); ++i) {
      if (qkv[i].rank() == 3) qkv[i] = standard(graph, "Add", {qkv[i], biases[i]});
    }
  }
  for (Tensor& part : qkv) part = split_heads(graph, part, count_attribute(node, "num_heads"));
  Masks masks{optional_input(node, 4), optional_input(node, 5)};
  require(node.has_input(6) == node.has_input(7), "past_key and past_value go together");
  if (node.has_input(6)) {
    qkv[1] = appended(graph, node.input(6), qkv[1]);
    qkv[2] = appended(graph, node.input(7), qkv[2]);
    masks.past = node.input(6).dim(2);
  }
  return {attend(node, graph, qkv[0], qkv[1], qkv[2], masks), qkv[1], qkv[2]};
}

/// A single position is that of the first token. Unless only a part of each head turns, the caches
/// tell the heads' size.
Tensors define_rotation_by_offset(const Node& node, GraphBuilder& graph) {
  require_attribute(node, "scale", 1.0);
  require_attribute<int64_t>(node, "is_packed_batching", 0);
  const Tensor& x = node.input(0);
  const Tensor& cosines = node.input(2);
  require((x.rank() == 3 || x.rank() == 4) && cosines.rank() == 2,
          "cannot turn the shape {} by a cache of shape {}", x.shape(), cosines.shape());
  Tensor positions = node.input(1);
  require_indices(positions);
  if (positions.rank() < 2) {
    const Expr first = only_element(positions);
    positions = graph.compute({x.dim(x.rank() - 2)},
                              [&](const Indices& i) { return first + cast(first.type(), i[0]); });
  }
  auto heads = node.get<int64_t>("num_heads", 0);
  if (node.get<int64_t>("rotary_embedding_dim", 0) == 0 && x.rank() == 3)
    heads = simplify(x.dim(2) / maximum(2 * cosines.dim(1), 1)).as_int().value_or(heads);
  OnnxAttributes attributes{{"num_heads", heads}};
  pass_on<int64_t>(node, {"interleaved", "rotary_embedding_dim"}, attributes);
  return {standard(graph, "RotaryEmbedding", {x, cosines, node.input(3), positions}, attributes)};
}

}  // namespace

std::vector<Operator> microsoft_attention_operators() {
  return {
      {"com.microsoft.Attention", define_projected_attention},
      {"com.microsoft.GroupQueryAttention", define_group_query_attention},
      {"com.microsoft.MultiHeadAttention", define_multi_head_attention},
      {"com.microsoft.QAttention", define_qattention},
      {"com.microsoft.RotaryEmbedding", define_rotation_by_offset},
  };
}

}  // namespace hone
