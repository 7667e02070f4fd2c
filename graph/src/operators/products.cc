// Matrix products.
#include <cmath>

#include "operators/operator.h"

namespace hone {
namespace {

/// Reads one factor of a product, in the type of the sum.
using Factor = std::function<Expr(const Indices&)>;

/// The product as NumPy defines it: batches broadcast, and a vector loses its added dimension.
Tensor matrix_product(GraphBuilder& graph, const Shape& a, const Shape& b, const Factor& left,
                      const Factor& right) {
  require(!a.empty() && !b.empty() && provably_equal(a.back(), b[b.size() == 1 ? 0 : b.size() - 2]),
          "cannot multiply the shapes {} and {}", a, b);
  const bool has_rows = a.size() > 1;
  const bool has_columns = b.size() > 1;
  Shape shape = broadcast(slice(a, 0, has_rows ? a.size() - 2 : 0),
                          slice(b, 0, has_columns ? b.size() - 2 : 0));
  const size_t batch_rank = shape.size();
  if (has_rows) shape.push_back(a[a.size() - 2]);
  if (has_columns) shape.push_back(b.back());
  const auto term = [&](const Indices& i, const Indices& k) {
    const Indices batch = slice(i, 0, batch_rank);
    return left(has_rows ? concat(batch, {i[batch_rank], k[0]}) : k) *
           right(has_columns ? concat(batch, {k[0], i.back()}) : k);
  };
  return graph.reduce(shape, Reducer::Sum, {a.back()}, term, onnx_order(shape.size()));
}

Factor widened(const Tensor& tensor) {
  return [tensor](const Indices& i) { return widen(broadcast_load(tensor, i)); };
}

Tensors define_matmul(const Node& node, GraphBuilder& graph) {
  const Tensor& a = node.input(0);
  const Tensor& b = node.input(1);
  require_numbers({a, b});
  const Tensor sum = matrix_product(graph, a.shape(), b.shape(), widened(a), widened(b));
  return {graph.compute(sum.shape(), [&](const Indices& i) { return cast(a.type(), sum(i)); })};
}

/// Input `position` as a 32-bit integer, less its zero point if it has one.
Factor centered(const Node& node, size_t position, GraphBuilder& graph) {
  const Tensor& x = node.input(position);
  require(x.type() == DType::I8 || x.type() == DType::U8, "expected i8 or u8, got {}", x.type());
  const auto load = [](const Tensor& tensor, const Indices& i) {
    return cast(DType::I32, broadcast_load(tensor, i));
  };
  if (!node.has_input(position + 2)) return std::bind_front(load, x);

  Tensor zero = node.input(position + 2);
  require_numbers({x, zero});
  if (position == 0 && zero.rank() == 1 && x.rank() > 1) {  // one for each row
    zero = graph.compute({zero.dim(0), 1}, [&](const Indices& i) { return zero(i[0]); });
  }
  require_broadcasts_to(zero, x.shape());
  return [=](const Indices& i) { return load(x, i) - load(zero, i); };
}

Tensors define_matmul_integer(const Node& node, GraphBuilder& graph) {
  const Factor left = centered(node, 0, graph);
  const Factor right = centered(node, 1, graph);
  return {matrix_product(graph, node.input(0).shape(), node.input(1).shape(), left, right)};
}

Tensor gemm_operand(const Tensor& x, bool transposed, GraphBuilder& graph) {
  require(x.rank() == 2, "expected a matrix, got the shape {}", x.shape());
  if (!transposed) return x;
  return graph.compute({x.dim(1), x.dim(0)}, [&](const Indices& i) { return x(i[1], i[0]); });
}

Expr scaled(const Expr& value, double factor) {
  require(is_float(value.type()) || factor == std::trunc(factor), "cannot scale integers by {}",
          factor);
  return factor == 1 ? value : value * constant(value.type(), factor);
}

Tensors define_gemm(const Node& node, GraphBuilder& graph) {
  const Tensor a = gemm_operand(node.input(0), node.flag("transA"), graph);
  const Tensor b = gemm_operand(node.input(1), node.flag("transB"), graph);
  require_numbers({a, b});
  const Tensor sum = matrix_product(graph, a.shape(), b.shape(), widened(a), widened(b));
  const double beta = node.has_input(2) ? node.get("beta", 1.0) : 0;
  if (beta != 0) {
    require_numbers({a, node.input(2)});
    require_broadcasts_to(node.input(2), sum.shape());
  }
  return {graph.compute(sum.shape(), [&](const Indices& i) {
    Expr value = scaled(sum(i), node.get("alpha", 1.0));
    if (beta != 0) value = value + scaled(widen(broadcast_load(node.input(2), i)), beta);
    return cast(a.type(), value);
  })};
}

}  // namespace

std::vector<Operator> product_operators() {
  return {
      {"Gemm", 3, define_gemm},
      {"MatMul", 2, define_matmul},
      {"MatMulInteger", 4, define_matmul_integer},
  };
}

}  // namespace hone
