#include "operators/mismatches.h"

#include <algorithm>

namespace hone {
namespace {

using Inputs = std::vector<std::optional<Tensor>>;

/// Puts `extent` wherever an input has `a` or `b`, which are all equal.
void respell(Inputs& inputs, const Mismatch& mismatch, const Expr& extent, GraphBuilder& graph) {
  for (std::optional<Tensor>& x : inputs) {
    if (!x) continue;
    Shape shape = x->shape();
    for (const Expr& old : {mismatch.a, mismatch.b})
      std::ranges::replace(shape, simplify(old), extent);
    if (shape != x->shape()) x = graph.compute(shape, *x);
  }
}

Tensor stretched(const Tensor& x, size_t dim, const Expr& extent, GraphBuilder& graph) {
  if (x.dim(dim) == extent) return x;
  return graph.compute(with(x.shape(), dim, extent), [&](const Indices& i) {
    return x(with(i, dim, stretched_index(i[dim], x.dim(dim))));
  });
}

/// Handles extents that broadcast, if they are those of inputs. Says whether it did.
bool broadcast_inputs(Inputs& inputs, const Mismatch& mismatch, GraphBuilder& graph) {
  if (!mismatch.broadcast) return false;
  const auto& [shape, dim, stretches_both] = *mismatch.broadcast;
  // The shape is an input's, or its leading part, as is the batch of a MatMul.
  const auto owner =
      std::find_if(inputs.rbegin(), inputs.rend(), [&, &shape = shape](const auto& x) {
        return x && slice(x->shape(), 0, shape.size()) == shape;
      });
  if (owner == inputs.rend()) return false;
  const Tensor second = owner->value();  // NOLINT(*-optional-access): it was found

  const auto [extent, are_equal] = graph.assumptions().broadcast(mismatch.a, mismatch.b);
  if (are_equal) {
    respell(inputs, mismatch, extent, graph);
  } else if (!stretches_both) {
    graph.assumptions().assume(equal(extent, mismatch.a),
                               fmt::format("{} to broadcast to {}", mismatch.b, mismatch.a));
    *owner = stretched(second, dim, mismatch.a, graph);
  } else {
    const size_t from_end = second.rank() - dim;
    for (std::optional<Tensor>& x : inputs) {
      if (!x || x->rank() < from_end) continue;
      const size_t own = x->rank() - from_end;
      if (x->dim(own) == mismatch.a || x->dim(own) == mismatch.b)
        x = stretched(*x, own, extent, graph);
    }
  }
  return true;
}

}  // namespace

Tensors apply(const Operator& op, const OnnxNode& node, int64_t opset, Inputs inputs,
              GraphBuilder& graph) {
  constexpr int max_attempts = 16;
  for (int attempt = 1;; ++attempt) {
    try {
      const Node use(node, opset, inputs);
      Tensors results = op.define(use, graph);
      use.require_all_read();
      return results;
    } catch (const Mismatch& mismatch) {
      if (attempt == max_attempts) throw;
      if (broadcast_inputs(inputs, mismatch, graph)) continue;
      respell(inputs, mismatch, graph.assumptions().assume_equal(mismatch.a, mismatch.b), graph);
    }
  }
}

}  // namespace hone
