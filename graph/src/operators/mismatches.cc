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

/// An input that has one of the extents that broadcast, and how far from its end that lies.
struct Site {
  size_t input;
  size_t from_end;
};

/// The mismatched shape is an input's, or its leading part, as the batch of a MatMul is. Of the
/// inputs that start with it, the one is meant whose extent is aligned with the other extent.
std::optional<Site> site_of(const Inputs& inputs, const Mismatch& mismatch,
                            const Mismatch::Broadcast& broadcast) {
  std::optional<Site> found;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<Tensor>& x = inputs[i];
    if (!x || slice(x->shape(), 0, broadcast.shape.size()) != broadcast.shape) continue;
    const size_t from_end = x->rank() - broadcast.dim;
    const auto has_other_there = [&](const std::optional<Tensor>& y) {
      return y && y->rank() >= from_end && y->dim(y->rank() - from_end) == mismatch.a;
    };
    const bool fits = broadcast.stretches_both ? std::ranges::any_of(inputs, has_other_there)
                                               : x->shape() == broadcast.shape;
    if (fits && (!found || from_end >= found->from_end)) found = Site{i, from_end};
  }
  return found;
}

/// Handles extents that broadcast, if they are those of inputs. Says whether it did.
bool broadcast_inputs(Inputs& inputs, const Mismatch& mismatch, GraphBuilder& graph) {
  if (!mismatch.broadcast) return false;
  const bool stretches_both = mismatch.broadcast->stretches_both;
  const std::optional<Site> site = site_of(inputs, mismatch, *mismatch.broadcast);
  if (!site) return false;

  const auto [extent, are_equal] = graph.assumptions().broadcast(mismatch.a, mismatch.b);
  if (are_equal) {
    respell(inputs, mismatch, extent, graph);
    return true;
  }
  if (!stretches_both) {
    graph.assumptions().assume(equal(extent, mismatch.a),
                               fmt::format("{} to broadcast to {}", mismatch.b, mismatch.a));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    std::optional<Tensor>& x = inputs[i];
    if (!x || x->rank() < site->from_end || (!stretches_both && i != site->input)) continue;
    const size_t dim = x->rank() - site->from_end;
    if (x->dim(dim) != mismatch.a && x->dim(dim) != mismatch.b) continue;
    x = stretched(*x, dim, stretches_both ? extent : mismatch.a, graph);
  }
  return true;
}

}  // namespace

Tensors apply(const std::function<Tensors(const Node&, GraphBuilder&)>& define,
              const OnnxNode& node, int64_t opset, Inputs inputs, GraphBuilder& graph) {
  constexpr int max_attempts = 16;
  for (int attempt = 1;; ++attempt) {
    try {
      const Node use(node, opset, inputs);
      Tensors results = define(use, graph);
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
