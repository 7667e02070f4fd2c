// Matrix products, and Einsum.
#include "operators/products.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>

#include "operators/elementwise.h"

namespace hone {

Tensor matrix_product(GraphBuilder& graph, const Shape& a, const Shape& b, const Formula& left,
                      const Formula& right) {
  require(!a.empty() && !b.empty(), "cannot multiply the shapes {} and {}", a, b);
  require_equal(a.back(), b[b.size() == 1 ? 0 : b.size() - 2],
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

Tensor transposed_if(const Node& node, std::string_view attribute, const Tensor& x,
                     GraphBuilder& graph) {
  if (node.get<int64_t>(attribute, 0) == 0 || x.rank() < 2) return x;
  DimOrder order = onnx_order(x.rank());
  std::swap(order[x.rank() - 2], order.back());
  return graph.compute(permuted(x.shape(), order),
                       [&](const Indices& i) { return x(permuted(i, order)); });
}

namespace {

Tensors define_matmul(const Node& node, GraphBuilder& graph) {
  const Tensor& a = node.input(0);
  const Tensor& b = node.input(1);
  require_numbers({a, b});
  const Tensor sum = matrix_product(graph, a.shape(), b.shape(), widened(a), widened(b));
  return {converted(graph, sum, a.type())};
}

Expr scaled(const Expr& value, double factor) {
  require(is_float(value.type()) || factor == std::trunc(factor), "cannot scale integers by {}",
          factor);
  return factor == 1 ? value : value * constant(value.type(), factor);
}

/// From opset 29 on, the left factor may be a vector or a batch.
Tensors define_gemm(const Node& node, GraphBuilder& graph) {
  const Tensor a = transposed_if(node, "transA", node.input(0), graph);
  const Tensor b = transposed_if(node, "transB", node.input(1), graph);
  require(a.rank() == 2 || node.opset() >= 29, "expected a matrix, got the shape {}", a.shape());
  require(b.rank() == 2, "expected a matrix, got the shape {}", b.shape());
  require_numbers({a, b});
  const Tensor sum = matrix_product(graph, a.shape(), b.shape(), widened(a), widened(b));
  const double beta = node.get("beta", 1.0);
  if (beta == 0) node.ignore_input(2);
  const bool adds = node.has_input(2) && beta != 0;
  if (adds) {
    require_numbers({a, node.input(2)});
    require_broadcasts_to(node.input(2), sum.shape());
  }
  return {graph.compute(sum.shape(), [&](const Indices& i) {
    Expr value = scaled(sum(i), node.get("alpha", 1.0));
    if (adds) value = value + scaled(widen(broadcast_load(node.input(2), i)), beta);
    return cast(a.type(), value);
  })};
}

/// The name of each dimension: a letter, or -1, -2, ... for those of an ellipsis, from its end.
using Labels = std::vector<int>;

struct Labelled {
  Tensor tensor;
  Labels labels;
};

constexpr std::string_view ellipsis = "...";

/// The labels of `term`, in which an ellipsis stands for `elided` dimensions.
Labels parse_labels(std::string_view term, int elided) {
  Labels labels;
  const size_t dots = term.find(ellipsis);
  for (size_t at = 0; at < term.size(); at += at == dots ? ellipsis.size() : 1) {
    if (at == dots) {
      for (int label = -elided; label < 0; ++label) labels.push_back(label);
    } else {
      require(std::isalpha(static_cast<unsigned char>(term[at])) != 0,
              "the term '{}' of its equation is malformed", term);
      labels.push_back(term[at]);
    }
  }
  return labels;
}

std::vector<Labelled> parse_operands(const Tensors& inputs, std::string_view terms) {
  require(std::ranges::count(terms, ',') + 1 == std::ssize(inputs),
          "the terms '{}' do not match its {} input(s)", terms, inputs.size());
  std::vector<Labelled> operands;
  for (const Tensor& input : inputs) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    const auto elided = std::ssize(input.shape()) - std::ssize(parse_labels(term, 0));
    operands.push_back({input, parse_labels(term, static_cast<int>(elided))});
    require(operands.back().labels.size() == input.rank(),
            "the term '{}' does not fit the shape {}", term, input.shape());
  }
  return operands;
}

/// The labels after the arrow. Without one: the ellipsis, then the letters used once, in order.
Labels result_labels(const std::vector<Labelled>& operands, std::optional<std::string_view> term) {
  std::map<int, int> uses;
  for (const Labelled& operand : operands) {
    for (const int label : operand.labels) ++uses[label];
  }
  Labels labels;
  if (!term) {
    for (const auto& [label, count] : uses) {
      if (label < 0 || count == 1) labels.push_back(label);
    }
    return labels;
  }
  labels = parse_labels(*term, uses.empty() ? 0 : -uses.begin()->first);
  for (const int label : labels) {
    require(uses.erase(label) == 1, "its result '{}' repeats a letter or has a new one", *term);
  }
  return labels;
}

/// The product of `factors`, summed over every label that is not `kept`.
Labelled contract(GraphBuilder& graph, const std::vector<Labelled>& factors, const Labels& kept) {
  std::map<int, Shape> extents;  // of one dimension each
  for (const auto& [tensor, labels] : factors) {
    for (size_t dim = 0; dim < labels.size(); ++dim) {
      extents[labels[dim]] = broadcast(extents[labels[dim]], {tensor.dim(dim)});
    }
  }
  Labels order = kept;
  for (const auto& extent : extents) {
    if (std::ranges::count(kept, extent.first) == 0) order.push_back(extent.first);
  }
  Shape shape;
  for (const int label : order) shape.push_back(extents.at(label)[0]);
  const auto product = [&](const Indices& i, const Indices& k) {
    const Indices all = concat(i, k);
    std::optional<Expr> value;
    for (const auto& [tensor, labels] : factors) {
      Indices own;
      for (const int label : labels)
        own.push_back(all[std::ranges::find(order, label) - order.begin()]);
      const Expr factor = widen(broadcast_load(tensor, own));
      value = value ? *value * factor : factor;
    }
    return value.value();
  };
  return {
      graph.reduce(slice(shape, 0, kept.size()), Reducer::Sum, slice(shape, kept.size()), product,
                   factors.size() > 1 ? std::optional(onnx_order(kept.size())) : std::nullopt),
      kept};
}

/// Contracts the operands two at a time, from the left.
Tensors define_einsum(const Node& node, GraphBuilder& graph) {
  constexpr size_t most_operands = 64;
  require_numbers(node.inputs(most_operands));
  auto text = node.get<std::string>("equation", "");
  std::erase(text, ' ');
  const std::string_view equation = text;
  const size_t arrow = equation.find("->");
  std::vector<Labelled> operands = parse_operands(node.inputs(), equation.substr(0, arrow));
  const Labels result = result_labels(
      operands, arrow == text.npos ? std::nullopt : std::optional(equation.substr(arrow + 2)));
  while (operands.size() > 2) {
    Labels needed = result;
    for (size_t i = 2; i < operands.size(); ++i) {
      needed.insert(needed.end(), operands[i].labels.begin(), operands[i].labels.end());
    }
    Labels kept;
    for (const size_t i : {0, 1}) {
      for (const int label : operands[i].labels) {
        if (std::erase(needed, label) > 0) kept.push_back(label);
      }
    }
    operands[1] = contract(graph, {operands[0], operands[1]}, kept);
    operands.erase(operands.begin());
  }
  return {converted(graph, contract(graph, operands, result).tensor, node.input(0).type())};
}

}  // namespace

std::vector<Operator> product_operators() {
  return {
      {"Einsum", define_einsum},
      {"Gemm", define_gemm},
      {"MatMul", define_matmul},
  };
}

}  // namespace hone
