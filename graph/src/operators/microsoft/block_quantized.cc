// Weights of a few bits with a scale for each block, which are dequantised where they are read.
#include <array>

#include "hone/core/narrow_types.h"
#include "hone/ir/traverse.h"
#include "operators/elementwise.h"
#include "operators/indexing.h"
#include "operators/microsoft/microsoft.h"
#include "operators/products.h"
#include "operators/views.h"

namespace hone {
namespace {

int64_t checked_bits(const Node& node) {
  const auto bits = node.get<int64_t>("bits", 4);
  require(bits == 2 || bits == 4 || bits == 8, "its bits must be 2, 4 or 8, got {}", bits);
  return bits;
}

void require_bytes(const Tensor& x) {
  require(x.type() == DType::U8, "expected '{}' to be u8, got {}", x.name(), x.type());
}

/// Up to four `bits` of `byte`, from bit `first` upwards.
Expr field_of(const Expr& byte, const Expr& first, int64_t bits, DType type = DType::U4) {
  const Expr low = binary(BinaryOp::ShiftRight, byte, cast(DType::U8, first));
  return cast(type, binary(BinaryOp::BitAnd, low, cast(DType::U8, (1 << bits) - 1)));
}

/// The first `length` elements of `bits` in each row of `bytes`, which has the low bits first.
/// They are stored as `narrow` unless they are bytes.
Tensor unpacked(GraphBuilder& graph, const Tensor& bytes, int64_t bits, const Expr& length,
                DType narrow = DType::U4) {
  require_bytes(bytes);
  const int64_t per_byte = 8 / bits;
  const size_t last = bytes.rank() - 1;
  return graph.compute(with(bytes.shape(), last, length), [&](const Indices& i) {
    const Expr byte = bytes(with(i, last, i[last] / per_byte));
    return bits == 8 ? byte : field_of(byte, i[last] % per_byte * bits, bits, narrow);
  });
}

/// The zero points in input `position`, which are packed as the weights are, a row at a time. They
/// are few, and quicker to read as bytes.
Tensor unpacked_zeros(const Node& node, size_t position, const Shape& shape, int64_t bits,
                      GraphBuilder& graph) {
  const Shape packed = with(shape, shape.size() - 1, ceil_div(shape.back() * bits, 8));
  return unpacked(graph, reshaped(graph, node.input(position), packed), bits, shape.back(),
                  DType::U8);
}

/// `(value - zero) * scale`, widened.
Expr dequantized(const Expr& value, const Expr& zero, const Expr& scale) {
  const DType type = widen(scale.type());
  const Expr steps = is_float(zero.type())
                         ? cast(type, value) - cast(type, zero)
                         : cast(type, cast(DType::I32, value) - cast(DType::I32, zero));
  return steps * widen(scale);
}

/// Weights of the shape [columns, blocks, terms], with a scale and a zero point for each block.
struct BlockedWeights {
  Tensor values, scales;
  Formula zeros;
};

/// The product of `a` with `weights`, after each block of `a` has been rounded to 255 even steps.
Tensor product_in_bytes(GraphBuilder& graph, const Tensor& a, const BlockedWeights& weights) {
  const size_t last = a.rank() - 1;
  const Shape rows = slice(a.shape(), 0, last);
  const Expr& blocks = weights.values.dim(1);
  const Expr& block = weights.values.dim(2);
  const auto define = [&](const Shape& own, Reducer reducer, const Shape& extents,
                          const ReducedFormula& formula) {
    return graph.reduce(concat(rows, own), reducer, extents, formula,
                        onnx_order(last + own.size()));
  };
  const auto in_row = [&](const Indices& i, const Indices& rest) {
    return concat(slice(i, 0, last), rest);
  };
  const auto activation = [&](const Indices& i, const Expr& term) {
    const Expr position = i[last] * block + term;
    return select(position < a.dim(last), widen(a(in_row(i, {position}))),
                  constant(DType::F32, 0.0));
  };

  const Tensor steps =
      define({blocks}, Reducer::Max, {block}, [&](const Indices& i, const Indices& k) {
        return unary(UnaryOp::Abs, activation(i, k[0])) * constant(DType::F32, 1.0 / 127);
      });
  // In a block of zeros this gives NaN, whose byte is 0.
  const Tensor bytes =
      define({blocks, block}, Reducer::Sum, {}, [&](const Indices& i, const Indices&) {
        const Expr count = activation(i, i.back()) * reciprocal(steps(slice(i, 0, last + 1)));
        return cast(DType::I8, unary(UnaryOp::Round, count));
      });
  const Expr usual_zero = weights.zeros({0, 0});
  const bool is_centred = loads_in(usual_zero).empty();
  const Tensor sums =
      define({blocks}, Reducer::Sum, {block}, [&](const Indices& i, const Indices& k) {
        return cast(DType::I32, bytes(concat(i, k))) *
               cast(DType::I32, is_centred ? usual_zero : 1);
      });

  const Expr& columns = weights.values.dim(0);
  const Tensor dots =
      define({columns, blocks}, Reducer::Sum, {block}, [&](const Indices& i, const Indices& k) {
        return cast(DType::I32, bytes(in_row(i, {i.back(), k[0]}))) *
               cast(DType::I32, weights.values(i[last], i.back(), k[0]));
      });
  return define({columns}, Reducer::Sum, {blocks}, [&](const Indices& i, const Indices& k) {
    const Indices own{i.back(), k[0]};
    const Expr dot = dots(concat(i, k));
    const Expr sum = sums(in_row(i, k));
    const Expr centred = is_centred ? cast(DType::F32, dot - sum)
                                    : cast(DType::F32, dot) - cast(DType::F32, weights.zeros(own)) *
                                                                  cast(DType::F32, sum);
    return centred * (steps(in_row(i, k)) * widen(weights.scales(own)));
  });
}

/// Whether the node allows its activations to be rounded to bytes, and a CPU gains by that. Its
/// sums must be exact in 24 bits.
bool multiplies_bytes(const Node& node, int64_t block, const GraphBuilder& graph) {
  constexpr int64_t level_of_bytes = 4;
  constexpr int64_t longest_block = 512;
  const Tensor& a = node.input(0);
  return node.get<int64_t>("accuracy_level", 0) == level_of_bytes && !graph.for_gpu() &&
         !node.has_input(4) && block % 16 == 0 && block <= longest_block && a.rank() > 0 &&
         a.type() != DType::F64 && count_attribute(node, "N") > 1;
}

/// The weights are [N, blocks, bytes]. `g_idx`, input 4, may name the block of each of K.
Tensors define_matmul_nbits(const Node& node, GraphBuilder& graph) {
  require_attribute<int64_t>(node, "weight_prepacked", 0);
  const int64_t depth = count_attribute(node, "K");
  const int64_t columns = count_attribute(node, "N");
  const int64_t block = count_attribute(node, "block_size");
  const int64_t bits = checked_bits(node);
  require(block % 8 == 0, "its block_size must be a multiple of 8, got {}", block);
  const Tensor& a = node.input(0);
  require_floats({a, node.input(2)});
  const Shape blocks{columns, ceil_div(depth, block)};
  const Tensor bytes = reshaped(graph, node.input(1), {columns, blocks[1] * (block * bits / 8)});

  const Tensor scales = reshaped(graph, node.input(2), blocks);
  Formula zeros = everywhere(1 << (bits - 1));
  if (node.has_input(3)) {
    zeros = is_float(node.input(3).type()) ? reshaped(graph, node.input(3), blocks)
                                           : unpacked_zeros(node, 3, blocks, bits, graph);
  }
  if (multiplies_bytes(node, block, graph)) {
    require_equal(a.shape().back(), depth, "expected {} terms, got the shape {}", depth, a.shape());
    const Tensor values =
        unpacked(graph, reshaped(graph, bytes, concat(blocks, {block * bits / 8})), bits, block);
    const Tensor sum = product_in_bytes(graph, a, {values, scales, zeros});
    return {plus_bias(node, 5, converted(graph, sum, a.type()), graph)};
  }

  const Tensor values = unpacked(graph, bytes, bits, depth);
  const std::optional<Tensor> groups = optional_input(node, 4);
  if (groups) {
    require_indices(*groups);
    require(groups->rank() == 1 && can_prove(groups->dim(0) >= depth),
            "expected {} values in g_idx, got the shape {}", depth, groups->shape());
  }
  const auto weight = [&](const Indices& i) {
    const Expr& k = i[i.size() - 2];
    const Indices own{i.back(), groups ? checked_position((*groups)(k), blocks[1]) : k / block};
    const Expr exact = dequantized(values(i.back(), k), zeros(own), scales(own));
    // Tensor cores take it in the type of the activations.
    return graph.for_gpu() ? widen(cast(a.type(), exact)) : exact;
  };
  const Tensor sum = matrix_product(graph, a.shape(), {depth, columns}, widened(a), weight);
  return {plus_bias(node, 5, converted(graph, sum, a.type()), graph)};
}

/// What each 4-bit code of bitsandbytes stands for: as a float of 4 bits, and as a quantile of the
/// normal distribution.
constexpr std::array<std::array<float, 16>, 2> codebooks{{
    {0, 1.0F / 192, 2.0F / 3, 1, 1.0F / 3, 0.5F, 1.0F / 6, 0.25F,  //
     0, -1.0F / 192, -2.0F / 3, -1, -1.0F / 3, -0.5F, -1.0F / 6, -0.25F},
    {-1, -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F, -0.091050036F, 0,
     0.0795803F, 0.1609302F, 0.2461123F, 0.33791524F, 0.44070983F, 0.562617F, 0.72295684F, 1},
}};

/// The weights are [N, K] in one list, with the high half of a byte first. Blocks run across rows.
Tensors define_matmul_bnb4(const Node& node, GraphBuilder& graph) {
  require_attribute<int64_t>(node, "transB", 1);
  require_attribute<int64_t>(node, "training_mode", 0);
  const int64_t depth = count_attribute(node, "K");
  const int64_t columns = count_attribute(node, "N");
  const int64_t block = count_attribute(node, "block_size");
  const Tensor& a = node.input(0);
  require_floats({a, node.input(2)});
  const int64_t count = depth * columns;
  const Tensor bytes = reshaped(graph, node.input(1), {ceil_div(count, 2)});
  require_bytes(bytes);
  const Tensor codes = graph.compute({columns, depth}, [&](const Indices& i) {
    const Expr position = i[0] * depth + i[1];
    return field_of(bytes(position / 2), 4 - position % 2 * 4, 4);
  });
  const Tensor scales = reshaped(graph, node.input(2), {ceil_div(count, block)});

  std::vector<Expr> numbers;
  std::vector<Expr> meanings;
  for (const float meaning : codebooks.at(node.flag("quant_type") ? 1 : 0)) {
    numbers.push_back(cast(DType::I32, std::ssize(numbers)));
    meanings.push_back(constant(widen(a.type()), double{meaning}));
  }
  const auto weight = [&](const Indices& i) {
    const Expr& k = i[i.size() - 2];
    return piecewise(cast(DType::I32, codes(i.back(), k)), numbers, meanings) *
           widen(scales((i.back() * depth + k) / block));
  };
  const Tensor sum = matrix_product(graph, a.shape(), {depth, columns}, widened(a), weight);
  return {converted(graph, sum, a.type())};
}

/// The table holds 4-bit elements, or bytes that are packed along its last dimension.
Tensors define_gather_block_quantized(const Node& node, GraphBuilder& graph) {
  Tensor table = node.input(0);
  const Tensor& indices = node.input(1);
  const Tensor& scales = node.input(2);
  require_indices(indices);
  require_floats({scales});
  const size_t axis = checked_axis(node.get<int64_t>("gather_axis", 0), table.rank());
  const size_t blocked = checked_axis(node.get<int64_t>("quantize_axis", 1), table.rank());
  const auto block = node.get<int64_t>("block_size", 128);
  require(1 <= block && block <= max_elements, "its block_size must be positive, got {}", block);
  const int64_t bits = checked_bits(node);
  const bool is_packed = !is_nibble(table.type());
  if (is_packed) table = unpacked(graph, table, bits, table.shape().back() * (8 / bits));
  require_shape(scales, with(table.shape(), blocked, ceil_div(table.dim(blocked), block)));
  Formula zeros = everywhere(is_packed ? 1 << (bits - 1) : 0);
  if (node.has_input(3)) {
    require_same_type({node.input(0), node.input(3)});
    if (!is_packed) require_shape(node.input(3), scales.shape());
    zeros = is_packed ? unpacked_zeros(node, 3, scales.shape(), bits, graph) : node.input(3);
  }
  const Expr& extent = table.dim(axis);
  const size_t end = axis + indices.rank();
  const Shape shape = concat(concat(slice(table.shape(), 0, axis), indices.shape()),
                             slice(table.shape(), axis + 1));
  return {graph.compute(shape, [&](const Indices& i) {
    const Expr index = cast(DType::Index, indices(slice(i, axis, end)));
    const Indices place =
        concat(concat(slice(i, 0, axis), {checked_position(index, extent)}), slice(i, end));
    const Indices own = with(place, blocked, place[blocked] / block);
    const Expr value = dequantized(table(place), zeros(own), scales(own));
    return cast(scales.type(), select(-extent <= index && index < extent, value, like(value, 0)));
  })};
}

}  // namespace

std::vector<Operator> block_quantized_operators() {
  return {
      {"com.microsoft.GatherBlockQuantized", define_gather_block_quantized},
      {"com.microsoft.MatMulBnb4", define_matmul_bnb4},
      {"com.microsoft.MatMulNBits", define_matmul_nbits},
  };
}

}  // namespace hone
