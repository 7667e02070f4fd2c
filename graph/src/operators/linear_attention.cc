// Each head keeps a matrix. A token decays it, adds the outer product of a key and a value, and
// multiplies it by a query. Indices begin with [token, row of the batch, head of the state].
#include "operators/linear_attention.h"

namespace hone {
namespace {

enum LinearAttentionInput : uint8_t { QueryInput, KeyInput, ValueInput, PastState, Decay, Beta };

struct Heads {
  explicit Heads(const Node& node)
      : queries(node.get<int64_t>("q_num_heads", 0)),
        keys(node.get<int64_t>("kv_num_heads", 0)),
        values(node.opset() < 29 ? 0 : node.get<int64_t>("v_num_heads", 0)) {
    require(keys >= 1 && queries >= 1 && queries % keys == 0,
            "its q_num_heads {} must be a positive multiple of its kv_num_heads {}", queries, keys);
    require(values == 0 || (values > 0 && values % keys == 0 && queries == keys),
            "its v_num_heads {} must be a multiple of its kv_num_heads {}, which must then equal "
            "its q_num_heads",
            values, keys);
    if (values == 0) values = keys;
  }

  int64_t queries, keys, values;
};

/// Reads an input of the shape [batch, tokens, heads * width], in which `sharing` heads of the
/// state have one head.
Formula by_heads(const Tensor& x, int64_t sharing, const Expr& width) {
  return [=](const Indices& i) {
    return cast(DType::F32, x(i[1], i[0], i[2] / sharing * width + i[3]));
  };
}

/// Whether the node has a gate, as its rule says that it must or must not.
bool has_gate(const Node& node, size_t position, std::string_view name, bool is_needed) {
  require(node.has_input(position) == is_needed, "its update_rule {} the input '{}'",
          is_needed ? "needs" : "forbids", name);
  if (!is_needed) return false;
  const Tensor& gate = node.input(position);
  require_same_type({node.input(QueryInput), gate});
  require(gate.rank() == 3, "expected '{}' to have three dimensions, got {}", name, gate.shape());
  require_shape(gate, with(node.input(QueryInput).shape(), 2, gate.dim(2)));
  return true;
}

/// The factor for each row of a head's matrix.
Formula decay_of(const Node& node, GraphBuilder& graph, int64_t heads, const Expr& rows) {
  const Tensor& decay = node.input(Decay);
  const Expr width = decay.dim(2) == heads ? 1 : rows;
  require_shape(decay, with(decay.shape(), 2, heads * width));
  const Tensor factors = graph.compute(
      {decay.dim(1), decay.dim(0), heads, width},
      [&](const Indices& i) { return unary(UnaryOp::Exp, by_heads(decay, 1, width)(i)); });
  return widened(factors);
}

Formula rate_of(const Node& node, int64_t heads) {
  const Tensor& beta = node.input(Beta);
  const bool is_shared = is_unit(beta.dim(2));
  if (!is_shared) require_shape(beta, with(beta.shape(), 2, heads));
  return [=](const Indices& i) { return cast(DType::F32, beta(i[1], i[0], is_shared ? 0 : i[2])); };
}

}  // namespace

Tensors define_linear_attention(const Node& node, GraphBuilder& graph) {
  const Tensor& q = node.input(QueryInput);
  const Tensor& v = node.input(ValueInput);
  require_floats({q, node.input(KeyInput), v});
  require(q.rank() == 3 && v.rank() == 3,
          "expected the shape [batch, tokens, width], got {} and {}", q.shape(), v.shape());
  node.ignore("chunk_size");
  const Heads heads(node);
  const int64_t group = heads.queries / heads.keys;
  const int64_t sharing = heads.values / heads.keys;
  const Expr rows = equal_part(q.dim(2), heads.queries, "heads");
  const Expr columns = equal_part(v.dim(2), heads.values, "heads");
  require_shape(node.input(KeyInput), with(q.shape(), 2, heads.keys * rows));
  require_shape(v, with(q.shape(), 2, v.dim(2)));
  const Shape shape{q.dim(1), q.dim(0), heads.values, rows, columns};
  if (node.has_input(PastState)) {
    require_floats({node.input(PastState)});
    require_shape(node.input(PastState), slice(shape, 1));
  }
  const std::string rule = node.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const Formula decay = has_gate(node, Decay, "decay", rule.starts_with("gated"))
                            ? decay_of(node, graph, heads.values, rows)
                            : nullptr;
  const Formula rate =
      has_gate(node, Beta, "beta", rule.ends_with("delta")) ? rate_of(node, heads.values) : nullptr;
  const Formula key = by_heads(node.input(KeyInput), sharing, rows);
  const Formula query = by_heads(q, sharing, group * rows);

  const auto initial = [&](const Indices& i) {
    return node.has_input(PastState) ? cast(DType::F32, node.input(PastState)(i))
                                     : constant(DType::F32, 0.0);
  };
  const auto in_head = [](const Indices& i, const Indices& rest) {
    return concat(slice(i, 0, 3), rest);
  };
  Formula answers;
  const States states = graph.recur(shape, DType::F32, initial, [&](const Formula& before) {
    const Formula decayed = [&, before](const Indices& i) {
      return decay ? before(i) * decay(slice(i, 0, 4)) : before(i);
    };
    Formula written = by_heads(v, 1, columns);
    if (rate) {
      const Tensor recalled = graph.reduce(
          in_head(shape, {columns}), Reducer::Sum, {rows}, [&](const Indices& i, const Indices& k) {
            return decayed(in_head(i, {k[0], i[3]})) * key(in_head(i, k));
          });
      written = graph.compute(
          recalled.shape(), [&](const Indices& i) { return rate(i) * (written(i) - recalled(i)); });
    }
    Formula after = [&, decayed, written](const Indices& i) {
      return decayed(i) + key(slice(i, 0, 4)) * written(in_head(i, {i[4]}));
    };
    // Found within the step, so that no step's matrix is needed later.
    answers = graph.reduce(in_head(shape, {group, columns}), Reducer::Sum, {rows},
                           [&](const Indices& i, const Indices& k) {
                             return after(in_head(i, {k[0], i[4]})) *
                                    query(in_head(i, {i[3] * rows + k[0]}));
                           });
    return after;
  });

  const double given = node.get("scale", 0.0);
  const Expr scale = given != 0 ? constant(DType::F32, given)
                                : reciprocal(unary(UnaryOp::Sqrt, cast(DType::F32, rows)));
  const Shape packed{heads.values, group, columns};
  const DType kept = node.input(node.has_input(PastState) ? PastState : QueryInput).type();
  return {
      graph.compute(with(q.shape(), 2, element_count(packed)),
                    [&](const Indices& i) {
                      return cast(q.type(),
                                  answers(concat({i[1], i[0]}, unflatten(i[2], packed))) * scale);
                    }),
      graph.compute(slice(shape, 1), [&](const Indices& i) { return cast(kept, states.last(i)); }),
      graph.compute(concat(slice(q.shape(), 0, 2), slice(shape, 2)), [&](const Indices& i) {
        return cast(kept, states.all(concat({i[1], i[0]}, slice(i, 2))));
      })};
}

}  // namespace hone
