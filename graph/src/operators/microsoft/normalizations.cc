// Layer normalisations that include the sum before them: of a residual, or of embeddings.
#include "operators/indexing.h"
#include "operators/microsoft/microsoft.h"
#include "operators/reductions.h"

namespace hone {
namespace {

/// The standard normalisation `op` of the last dimension of `x`.
Tensor normalized(const Node& node, GraphBuilder& graph, std::string_view op, const Tensor& x,
                  const Tensor& gamma, const std::optional<Tensor>& beta) {
  require(x.rank() >= 1, "cannot normalise a scalar");
  require_shape(gamma, {x.shape().back()});
  if (beta) require_shape(*beta, gamma.shape());
  return standard(graph, op, {x, gamma, beta}, {{"epsilon", node.get("epsilon", double{1e-12F})}});
}

/// Outputs 1 and 2 are statistics for training, and output 3 is the sum.
Tensors skip_normalization(const Node& node, GraphBuilder& graph, std::string_view op,
                           const std::optional<Tensor>& beta, size_t bias_position) {
  for (const size_t position : {1, 2})
    if (node.has_output(position)) fail<Unsupported>("its output {} is not supported", position);
  const Tensor& x = node.input(0);
  require_floats({x, node.input(1)});
  require_broadcasts_to(node.input(1), x.shape());
  const Tensor sum =
      standard(graph, "Add", {plus_bias(node, bias_position, x, graph), node.input(1)});
  const Tensor y = normalized(node, graph, op, sum, node.input(2), beta);
  return {y, y, y, sum};
}

Tensors define_skip_layer_normalization(const Node& node, GraphBuilder& graph) {
  return skip_normalization(node, graph, "LayerNormalization", optional_input(node, 3), 4);
}

Tensors define_skip_simplified_layer_normalization(const Node& node, GraphBuilder& graph) {
  return skip_normalization(node, graph, "RMSNormalization", std::nullopt, 3);
}

Tensors define_simplified_layer_normalization(const Node& node, GraphBuilder& graph) {
  return define_as("RMSNormalization", node, graph);
}

/// How many ones each row of the mask has; 0 if there is no mask.
Tensor mask_index(const Node& node, GraphBuilder& graph) {
  constexpr size_t position = 7;
  const Shape& shape = node.input(0).shape();
  if (!node.has_input(position)) return graph.compute({shape[0]}, everywhere(cast(DType::I32, 0)));
  const Tensor& mask = node.input(position);
  require_indices(mask);
  require_shape(mask, shape);
  return Rows(shape, 1, 2, false).reduce(graph, Reducer::Sum, [&](const Indices& i) {
    return cast(DType::I32, equal(mask(i), cast(mask.type(), 1)));
  });
}

/// `parameter` gives the floats of inputs 2 to 6: three tables, then gamma and beta.
Tensors embed_and_normalize(const Node& node, GraphBuilder& graph,
                            const std::function<Tensor(size_t position)>& parameter,
                            std::optional<Tensor> positions) {
  const Tensor& ids = node.input(0);
  require(ids.rank() == 2, "expected ids of shape [batch, length], got {}", ids.shape());
  require(node.has_input(1) == node.has_input(4), "segment_ids and segment_embedding go together");
  if (!positions) {
    positions =
        graph.compute({ids.dim(1)}, [](const Indices& i) { return cast(DType::I64, i[0]); });
  }
  Operands rows;
  const auto look_up = [&](size_t position, const Tensor& indices) {
    const Tensor table = parameter(position);
    require(table.rank() == 2, "expected a table, got the shape {}", table.shape());
    require_broadcasts_to(indices, ids.shape());
    rows.emplace_back(standard(graph, "Gather", {table, indices}));
  };
  look_up(2, ids);
  look_up(3, *positions);
  if (node.has_input(1)) look_up(4, node.input(1));
  const Tensor sum = standard(graph, "Sum", rows);
  return {normalized(node, graph, "LayerNormalization", sum, parameter(5), parameter(6)),
          mask_index(node, graph), sum};
}

Tensors define_embed_layer_normalization(const Node& node, GraphBuilder& graph) {
  node.ignore("mask_index_type");  // it only tells whether anything reads that output
  return embed_and_normalize(
      node, graph, [&](size_t position) { return node.input(position); }, optional_input(node, 8));
}

/// Five scales follow the mask, and then five zero points.
Tensors define_qembed_layer_normalization(const Node& node, GraphBuilder& graph) {
  const auto dequantized = [&](size_t position) {
    return standard(graph, "DequantizeLinear",
                    {node.input(position), node.input(position + 6), node.input(position + 11)});
  };
  return embed_and_normalize(node, graph, dequantized, std::nullopt);
}

}  // namespace

std::vector<Operator> microsoft_normalization_operators() {
  return {
      {"com.microsoft.EmbedLayerNormalization", define_embed_layer_normalization},
      {"com.microsoft.QEmbedLayerNormalization", define_qembed_layer_normalization},
      {"SimplifiedLayerNormalization", define_simplified_layer_normalization},
      {"com.microsoft.SkipLayerNormalization", define_skip_layer_normalization},
      {"com.microsoft.SkipSimplifiedLayerNormalization",
       define_skip_simplified_layer_normalization},
  };
}

}  // namespace hone
