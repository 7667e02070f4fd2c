// RNN, GRU and LSTM. One product multiplies the inputs of all steps by their weights. A recurrence
// then adds, a step at a time, the product of the last output.
#include <algorithm>
#include <cctype>

#include "operators/elementary.h"
#include "operators/indexing.h"
#include "operators/linear_attention.h"

namespace hone {
namespace {

using Names = std::vector<std::string>;

enum RecurrentInput : uint8_t { X, W, R, B, SequenceLens, InitialH, InitialC, P };

/// The values of a list of attributes, which go in turn to the activations that take one.
class Parameters {
 public:
  Parameters(const Node& node, std::string_view name)
      : values_(node.get(name, std::vector<double>{})) {}
  double next(double otherwise) { return used_ < values_.size() ? values_[used_++] : otherwise; }

 private:
  std::vector<double> values_;
  size_t used_ = 0;
};

Expr logistic(const Expr& x) { return reciprocal(like(x, 1) + unary(UnaryOp::Exp, -x)); }

Expr smooth_ramp(const Expr& x) {
  return maximum(x, like(x, 0)) + log_one_plus(unary(UnaryOp::Exp, -unary(UnaryOp::Abs, x)));
}

ExprFunction activation(std::string name, Parameters& alphas, Parameters& betas) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  if (name == "sigmoid") return logistic;
  if (name == "softplus") return smooth_ramp;
  if (name == "tanh") return [](const Expr& x) { return unary(UnaryOp::Tanh, x); };
  if (name == "relu") return [](const Expr& x) { return maximum(x, like(x, 0)); };
  if (name == "softsign")
    return [](const Expr& x) { return x / (like(x, 1) + unary(UnaryOp::Abs, x)); };
  if (name == "leakyrelu") {
    return [a = alphas.next(0.01F)](const Expr& x) {
      return select(x < like(x, 0), x * like(x, a), x);
    };
  }
  if (name == "thresholdedrelu") {
    return [a = alphas.next(1)](const Expr& x) { return select(x > like(x, a), x, like(x, 0)); };
  }
  if (name == "elu") {
    return [a = alphas.next(1)](const Expr& x) {
      return select(x < like(x, 0), exp_minus_one(x) * like(x, a), x);
    };
  }
  if (name == "affine") {
    return [a = alphas.next(1), b = betas.next(0)](const Expr& x) {
      return x * like(x, a) + like(x, b);
    };
  }
  if (name == "scaledtanh") {
    return [a = alphas.next(1), b = betas.next(1)](const Expr& x) {
      return unary(UnaryOp::Tanh, x * like(x, b)) * like(x, a);
    };
  }
  if (name != "hardsigmoid") fail<Unsupported>("its activation '{}' is not supported", name);
  return [a = alphas.next(0.2F), b = betas.next(0.5F)](const Expr& x) {
    return minimum(maximum(x * like(x, a) + like(x, b), like(x, 0)), like(x, 1));
  };
}

/// What tells the three operators apart, besides their steps.
struct Cell {
  int gates;
  int parts;  // of the state: the output, and an LSTM's cell
  Names activations;
};

/// A node's sizes and attributes, checked.
struct Layer {
  Layer(const Node& node, const Cell& cell)
      : node(node),
        cell(cell),
        type(widen(node.input(X).type())),
        direction(node.choice("direction", {"forward", "reverse", "bidirectional"})),
        directions(direction == "bidirectional" ? 2 : 1),
        is_batch_first(node.opset() >= 14 && node.flag("layout")) {
    const Tensor& x = node.input(X);
    require_floats({x, node.input(W), node.input(R)});
    require(x.rank() == 3 && node.input(R).rank() == 3,
            "expected three dimensions in its input and weights, got {} and {}", x.shape(),
            node.input(R).shape());
    steps = x.dim(is_batch_first ? 1 : 0);
    batch = x.dim(is_batch_first ? 0 : 1);
    const auto* declared = node.find<int64_t>("hidden_size");
    width = declared != nullptr ? *declared : node.input(R).dim(2);
    check(W, {directions, cell.gates * width, x.dim(2)});
    check(R, {directions, cell.gates * width, width});
    check(B, {directions, 2 * cell.gates * width});
    for (int part = 0; part < cell.parts; ++part)
      check(InitialH + part, in_layout({directions, batch, width}));
    if (node.has_input(SequenceLens)) {
      require_indices(node.input(SequenceLens));
      require_shape(node.input(SequenceLens), {batch});
    }
    read_activations();
  }

  void check(size_t position, const Shape& shape) const {
    if (!node.has_input(position)) return;
    require_same_type({node.input(X), node.input(position)});
    require_shape(node.input(position), shape);
  }

  /// An element of an optional input, or 0.
  [[nodiscard]] Expr optional(size_t position, const Indices& i) const {
    return node.has_input(position) ? widen(node.input(position)(i)) : constant(type, 0.0);
  }

  /// From [..., batch, last] to the node's layout, and back.
  [[nodiscard]] Indices in_layout(Indices i) const {
    if (is_batch_first) std::rotate(i.begin(), i.end() - 2, i.end() - 1);
    return i;
  }
  [[nodiscard]] Indices from_layout(Indices i) const {
    if (is_batch_first) std::rotate(i.begin(), i.begin() + 1, i.end() - 1);
    return i;
  }

  /// Whether the sequence in `row` of the batch goes on until `time`.
  [[nodiscard]] Expr lasts(const Expr& row, const Expr& time) const {
    if (!node.has_input(SequenceLens)) return boolean(true);
    const Expr length = cast(DType::Index, node.input(SequenceLens)(row));
    return time < binary(BinaryOp::Checked, length, steps + 1);
  }

  /// The time at which a direction takes a step, and the other way round.
  [[nodiscard]] Expr time_of(int which, const Expr& step) const {
    return which == 1 || direction == "reverse" ? steps - 1 - step : step;
  }

  const Node& node;
  const Cell& cell;
  DType type;
  std::string direction;
  int directions;
  bool is_batch_first;
  Expr steps, batch, width;
  std::vector<ExprFunction> activations;  // those of one direction, then those of the other

 private:
  void read_activations() {
    Names usual = cell.activations;
    usual.insert(usual.end(), cell.activations.begin(), cell.activations.end());
    const Names names = node.get("activations", usual);
    const size_t count = cell.activations.size() * directions;
    require(names.size() == count || names.size() == usual.size(),
            "expected {} activation(s), got {}", count, names.size());
    Parameters alphas(node, "activation_alpha");
    Parameters betas(node, "activation_beta");
    for (const std::string& name : names) activations.push_back(activation(name, alphas, betas));
  }
};

/// One direction of a layer. Its state is indexed by [step, row, part, column].
class Direction {
 public:
  Direction(const Layer& layer, GraphBuilder& graph, int which)
      : layer(layer), graph(graph), which(which) {}

  /// The products of all steps' inputs, plus their biases; and plus those of the recurrent products
  /// too, for the first `summed` gates.
  [[nodiscard]] Tensor projection(int summed) const {
    const Tensor& x = layer.node.input(X);
    const Expr columns = layer.cell.gates * layer.width;
    Tensor products = graph.reduce({layer.steps, layer.batch, columns}, Reducer::Sum, {x.dim(2)},
                                   [&](const Indices& i, const Indices& k) {
                                     return widen(x(layer.in_layout({i[0], i[1], k[0]}))) *
                                            widen(layer.node.input(W)(which, i[2], k[0]));
                                   });
    if (!layer.node.has_input(B)) return products;
    const Tensor bias = graph.compute({columns}, [&](const Indices& i) {
      const Expr own = layer.optional(B, {which, i[0]});
      return select(i[0] < summed * layer.width, own + layer.optional(B, {which, columns + i[0]}),
                    own);
    });
    return graph.compute(products.shape(),
                         [&](const Indices& i) { return products(i) + bias(i[2]); });
  }

  /// What `projection` holds of `gate` for the element `i` of the state.
  [[nodiscard]] Expr input(const Tensor& projection, const Indices& i, int gate) const {
    return projection(layer.time_of(which, i[0]), i[1], gate * layer.width + i[3]);
  }

  /// A tensor for the recurrent products to read, with the shape of one part of the state.
  [[nodiscard]] Tensor factor(const Formula& formula) const {
    return graph.compute({layer.steps, layer.batch, 1, layer.width}, formula);
  }

  /// The products of `factor` and the weights of `count` gates, as [step, row, gate, column].
  [[nodiscard]] Tensor products(const Tensor& factor, int first, int count) const {
    const Expr& width = layer.width;
    const Tensor weights = graph.compute({count, width, width}, [&](const Indices& i) {
      return widen(layer.node.input(R)(which, (first + i[0]) * width + i[1], i[2]));
    });
    return graph.reduce(with(factor.shape(), 2, count), Reducer::Sum, {width},
                        [&](const Indices& i, const Indices& k) {
                          return factor(i[0], i[1], 0, k[0]) * weights(i[2], i[3], k[0]);
                        });
  }

  [[nodiscard]] const ExprFunction& function(size_t number) const {
    return layer.activations[which * layer.cell.activations.size() + number];
  }

  /// Activation `number` of a gate's `sum`, which is clipped first.
  [[nodiscard]] Expr activate(size_t number, const Expr& sum) const {
    const auto* limit = layer.node.find<double>("clip");
    if (limit == nullptr) return function(number)(sum);
    require(*limit > 0, "its clip must be positive, got {}", *limit);
    return function(number)(minimum(maximum(sum, like(sum, -*limit)), like(sum, *limit)));
  }

  const Layer& layer;
  GraphBuilder& graph;
  int which;
};

using CellStep = Formula (*)(const Direction& d, const Formula& before);

Formula rnn_step(const Direction& d, const Formula& before) {
  const Tensor inputs = d.projection(1);
  const Tensor sums = d.products(d.factor(before), 0, 1);
  return [=](const Indices& i) { return d.activate(0, sums(i) + d.input(inputs, i, 0)); };
}

Formula gru_step(const Direction& d, const Formula& before) {
  enum Gate : uint8_t { Update, Reset, Hidden };
  const bool resets_last = d.layer.node.get<int64_t>("linear_before_reset", 0) != 0;
  const Tensor inputs = d.projection(resets_last ? 2 : 3);
  const Tensor last = d.factor(before);
  const auto gate = [=](const Expr& sum, const Indices& i, Gate which) {
    return d.activate(which == Hidden ? 1 : 0, sum + d.input(inputs, i, which));
  };
  Formula update_sum;
  Formula hidden_sum;
  if (resets_last) {
    const Tensor sums = d.products(last, Update, 3);
    update_sum = sums;
    hidden_sum = [=](const Indices& i) {
      const Expr bias = d.layer.optional(B, {d.which, (3 + Hidden) * d.layer.width + i[3]});
      return gate(sums(with(i, 2, int{Reset})), i, Reset) * (sums(with(i, 2, int{Hidden})) + bias);
    };
  } else {
    const Tensor reset_sum = d.products(last, Reset, 1);
    const Tensor kept =
        d.factor([&](const Indices& i) { return gate(reset_sum(i), i, Reset) * before(i); });
    update_sum = d.products(last, Update, 1);
    hidden_sum = d.products(kept, Hidden, 1);
  }
  return [=](const Indices& i) {
    const Expr update = gate(update_sum(i), i, Update);
    return (like(update, 1) - update) * gate(hidden_sum(i), i, Hidden) + update * before(i);
  };
}

Formula lstm_step(const Direction& d, const Formula& before) {
  enum Gate : uint8_t { In, Out, Forget, Candidate };
  const Layer& layer = d.layer;
  layer.check(P, {layer.directions, 3 * layer.width});
  const bool is_coupled = layer.node.flag("input_forget");
  const Tensor inputs = d.projection(4);
  const Tensor sums = d.products(d.factor(before), In, 4);
  return [=, &layer](const Indices& i) {
    const auto sum = [&](int gate) { return sums(with(i, 2, gate)) + d.input(inputs, i, gate); };
    const auto opening = [&](int gate, const Expr& cell) {
      if (!layer.node.has_input(P)) return d.activate(0, sum(gate));
      return d.activate(0,
                        sum(gate) + layer.optional(P, {d.which, gate * layer.width + i[3]}) * cell);
    };
    const Expr old = before(with(i, 2, 1));
    const Expr in = opening(In, old);
    const Expr forget = is_coupled ? like(in, 1) - in : opening(Forget, old);
    const Expr cell = forget * old + in * d.activate(1, sum(Candidate));
    return select(i[2] < 1, opening(Out, cell) * d.function(2)(cell), cell);
  };
}

/// Past the end of its sequence, a row keeps its state and gives zeros.
Tensors define_layer(const Node& node, GraphBuilder& graph, const Cell& cell, CellStep step) {
  const Layer layer(node, cell);
  const Expr zero = constant(layer.type, 0.0);
  std::vector<States> runs;
  for (int which = 0; which < layer.directions; ++which) {
    const auto initial = [&](const Indices& i) {
      const Indices place = layer.in_layout({which, i[0], i[2]});
      const Expr output = layer.optional(InitialH, place);
      return cell.parts == 1 ? output : select(i[1] < 1, output, layer.optional(InitialC, place));
    };
    const auto guarded = [&](const Formula& before) -> Formula {
      return [&, before, after = step({layer, graph, which}, before)](const Indices& i) {
        return select(layer.lasts(i[1], layer.time_of(which, i[0])), after(i), before(i));
      };
    };
    runs.push_back(graph.recur({layer.steps, layer.batch, cell.parts, layer.width}, layer.type,
                               initial, guarded));
  }

  // `element` reads one direction, at [..., direction, row, column].
  const auto result = [&](const Shape& shape,
                          const std::function<Expr(int, const Indices&)>& element) {
    return graph.compute(layer.in_layout(shape), [&](const Indices& placed) {
      const Indices i = layer.from_layout(placed);
      const Expr value =
          select(i[i.size() - 3] < 1, element(0, i), element(layer.directions - 1, i));
      return cast(node.input(X).type(), value);
    });
  };
  const Shape shape{layer.directions, layer.batch, layer.width};
  Tensors results{result(concat({layer.steps}, shape), [&](int which, const Indices& i) {
    return select(layer.lasts(i[2], i[0]),
                  runs[which].all(layer.time_of(which, i[0]), i[2], 0, i[3]), zero);
  })};
  for (int part = 0; part < cell.parts; ++part) {
    results.push_back(result(shape, [&](int which, const Indices& i) {
      return select(layer.lasts(i[1], 0), runs[which].last(i[1], part, i[2]), zero);
    }));
  }
  return results;
}

Tensors define_gru(const Node& node, GraphBuilder& graph) {
  return define_layer(node, graph, {3, 1, {"Sigmoid", "Tanh"}}, gru_step);
}

Tensors define_lstm(const Node& node, GraphBuilder& graph) {
  return define_layer(node, graph, {4, 2, {"Sigmoid", "Tanh", "Tanh"}}, lstm_step);
}

Tensors define_rnn(const Node& node, GraphBuilder& graph) {
  return define_layer(node, graph, {1, 1, {"Tanh"}}, rnn_step);
}

}  // namespace

std::vector<Operator> recurrent_operators() {
  return {
      {"GRU", define_gru},
      {"LSTM", define_lstm},
      {"LinearAttention", define_linear_attention},
      {"RNN", define_rnn},
  };
}

}  // namespace hone
