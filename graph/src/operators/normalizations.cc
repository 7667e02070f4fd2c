// Operators that rescale each element by statistics of its row. Roots and divisions get stages of
// their own, so that they are worked out once for a row.
#include <algorithm>
#include <cmath>

#include "operators/elementwise.h"
#include "operators/reductions.h"

namespace hone {
namespace {

/// `1 / x`, or 0 where `x` is 0.
Expr reciprocal_or_zero(const Expr& x) { return select(equal(x, like(x, 0)), x, reciprocal(x)); }

Expr epsilon(const Node& node, DType type) {
  return constant(type, node.get("epsilon", double{1e-5F}));
}

/// One over the root of each row's mean square of `deviation`, plus epsilon.
Tensor inverse_spread(const Node& node, GraphBuilder& graph, const Rows& rows,
                      const Formula& deviation) {
  const Tensor sum =
      rows.reduce(graph, Reducer::Sum, [&](const Indices& i) { return square(deviation(i)); });
  return graph.compute(sum.shape(), [&](const Indices& i) {
    const Expr variance = sum(i) / cast(sum.type(), rows.length());
    return reciprocal(unary(UnaryOp::Sqrt, variance + epsilon(node, sum.type())));
  });
}

/// Input `position`, which must hold floats that broadcast to the first input, in its widened type.
Expr parameter(const Node& node, size_t position, const Indices& i) {
  const Tensor& x = node.input(0);
  require_floats({node.input(position)});
  require_broadcasts_to(node.input(position), x.shape());
  return cast(widen(x.type()), broadcast_load(node.input(position), i));
}

/// Until opset 13, a row was everything from the axis on.
Rows softmax_rows(const Node& node) {
  const Tensor& x = node.input(0);
  require_floats({x});
  if (node.opset() < 13)
    return {x.shape(), node.axis(std::min<int64_t>(1, x.rank() - 1), x.rank())};
  const size_t axis = node.axis(-1, x.rank());
  return {x.shape(), axis, axis + 1};
}

Tensors define_softmax(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  return {converted(graph, softmax(graph, x, softmax_rows(node), MaskedRow::NaN), x.type())};
}

Tensors define_log_softmax(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const Rows rows = softmax_rows(node);
  const Tensor most = rows.reduce(graph, Reducer::Max, widened(x));
  const auto shifted = [&](const Indices& i) { return widen(x(i)) - most(rows.row_of(i)); };
  const Tensor sum = rows.reduce(graph, Reducer::Sum,
                                 [&](const Indices& i) { return unary(UnaryOp::Exp, shifted(i)); });
  const Tensor log_sum =
      graph.compute(sum.shape(), [&](const Indices& i) { return unary(UnaryOp::Log, sum(i)); });
  return {graph.compute(x.shape(), [&](const Indices& i) {
    return cast(x.type(), shifted(i) - log_sum(rows.row_of(i)));
  })};
}

/// Marks the first maximum of each row. As in ArgMax, NaN is greater than any number.
Tensors define_hardmax(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const Rows rows = softmax_rows(node);
  const auto position = [&](const Indices& i) { return cast(DType::I64, flatten(i, x.shape())); };
  const Tensor most = rows.reduce(graph, Reducer::Max, widened(x));
  const Tensor first = rows.reduce(graph, Reducer::Min, [&](const Indices& i) {
    const Expr value = widen(x(i));
    return select(equal(value, most(rows.row_of(i))) || is_nan(value), position(i),
                  identity(Reducer::Min, DType::I64));
  });
  return {graph.compute(x.shape(), [&](const Indices& i) {
    return cast(x.type(), equal(position(i), first(rows.row_of(i))));
  })};
}

/// Epsilon, an attribute from opset 29 on, is added after the root is taken.
Tensors define_mean_variance_normalization(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  require_floats({x});
  const Ints axes = node.get("axes", Ints{0, 2, 3});
  std::vector<bool> reduced(x.rank(), axes.empty());
  for (const int64_t axis : axes) reduced[checked_axis(axis, x.rank())] = true;
  const Rows rows(x.shape(), reduced, true);
  const Tensor mean = rows.mean(graph, widened(x));
  const auto deviation = [&](const Indices& i) { return widen(x(i)) - mean(rows.row_of(i)); };
  const Tensor variance = rows.mean(graph, [&](const Indices& i) { return square(deviation(i)); });
  constexpr double usual = 1e-9F;
  const Expr least = constant(mean.type(), node.opset() < 29 ? usual : node.get("epsilon", usual));
  const Tensor inverse = graph.compute(variance.shape(), [&](const Indices& i) {
    return reciprocal(unary(UnaryOp::Sqrt, variance(i)) + least);
  });
  return {graph.compute(x.shape(), [&](const Indices& i) {
    return cast(x.type(), deviation(i) * inverse(rows.row_of(i)));
  })};
}

Tensors define_layer_normalization(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  require_floats({x});
  const Rows rows(x.shape(), node.axis(-1, x.rank()));
  const Tensor mean = rows.mean(graph, widened(x));
  const auto deviation = [&](const Indices& i) { return widen(x(i)) - mean(rows.row_of(i)); };
  const Tensor inverse = inverse_spread(node, graph, rows, deviation);
  const Tensor y = graph.compute(x.shape(), [&](const Indices& i) {
    const Expr scaled = deviation(i) * inverse(rows.row_of(i)) * parameter(node, 1, i);
    return cast(x.type(), node.has_input(2) ? scaled + parameter(node, 2, i) : scaled);
  });
  node.ignore_precision("stash_type");
  if (!node.has_output(1) && !node.has_output(2)) return {y};
  const DType stash = node.type("stash_type", DType::F32);
  return {y, converted(graph, mean, stash), converted(graph, inverse, stash)};
}

Tensors define_rms_normalization(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  require_floats({x});
  const Rows rows(x.shape(), node.axis(-1, x.rank()));
  node.ignore_precision("stash_type");
  const Tensor inverse = inverse_spread(node, graph, rows, widened(x));
  return {graph.compute(x.shape(), [&](const Indices& i) {
    return cast(node.input(1).type(),
                widen(x(i)) * inverse(rows.row_of(i)) * parameter(node, 1, i));
  })};
}

/// Normalises each group of `size` channels. A scale and a bias serve `sharing` channels each.
Tensor normalize_groups(const Node& node, GraphBuilder& graph, const Expr& size,
                        const Expr& sharing) {
  const Tensor& x = node.input(0);
  const Tensor& scale = node.input(1);
  const Tensor& bias = node.input(2);
  require_floats({x, scale, bias});
  require_shape(scale, {x.dim(1) / sharing});
  require_shape(bias, {x.dim(1) / sharing});

  const Rows rows(concat({x.dim(0), x.dim(1) / size, size}, slice(x.shape(), 2)), 2, SIZE_MAX,
                  false);
  const auto element = [&](const Indices& i) {
    return widen(x(concat({i[0], i[1] * size + i[2]}, slice(i, 3))));
  };
  const Tensor mean = rows.mean(graph, element);
  const Tensor inverse = inverse_spread(
      node, graph, rows, [&](const Indices& i) { return element(i) - mean(i[0], i[1]); });
  const Tensor factor = graph.compute(slice(x.shape(), 0, 2), [&](const Indices& i) {
    return inverse(i[0], i[1] / size) * widen(scale(i[1] / sharing));
  });
  return graph.compute(x.shape(), [&](const Indices& i) {
    const Expr deviation = widen(x(i)) - mean(i[0], i[1] / size);
    return cast(x.type(), deviation * factor(i[0], i[1]) + widen(bias(i[1] / sharing)));
  });
}

Tensors define_instance_normalization(const Node& node, GraphBuilder& graph) {
  require_channels(node.input(0));
  return {normalize_groups(node, graph, 1, 1)};
}

/// Until opset 21, a whole group shared one scale and one bias.
Tensors define_group_normalization(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  require_channels(x);
  node.ignore_precision("stash_type");
  const Expr size = equal_part(x.dim(1), node.get<int64_t>("num_groups", 0), "groups");
  return {normalize_groups(node, graph, size, node.opset() < 21 ? size : 1)};
}

/// A scale, then a shift, each a formula of its own so that it can fold into what precedes it.
Tensors define_batch_normalization(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  require_floats({x});
  require(x.rank() >= 1, "expected the shape [batch, channels, ...], got {}", x.shape());
  // Before opset 9, each position could have parameters of its own.
  const size_t end = node.flag("spatial", true) ? std::min<size_t>(2, x.rank()) : x.rank();
  const Shape channels = slice(x.shape(), 1, end);
  for (const size_t position : {1, 2, 3, 4}) {
    require_floats({node.input(position)});
    require_shape(node.input(position), channels.empty() ? Shape{1} : channels);
  }
  const DType type = widen(x.type());
  const auto at = [&](const Tensor& parameter, const Indices& c) {
    return cast(type, parameter.rank() == c.size() ? parameter(c) : parameter(0));
  };

  Tensor center = node.input(3);
  Tensor variance = node.input(4);
  const bool training = node.opset() >= 14 ? node.flag("training_mode") : node.has_output(1);
  if (training) {
    std::vector<bool> reduced(x.rank(), true);
    std::fill_n(reduced.begin() + 1, channels.size(), false);
    const Rows rows(x.shape(), reduced, false);
    center = rows.mean(graph, widened(x));
    variance = rows.mean(
        graph, [&](const Indices& i) { return square(widen(x(i)) - center(rows.row_of(i))); });
  }

  const Tensor scale = graph.compute(channels, [&](const Indices& c) {
    return at(node.input(1), c) / unary(UnaryOp::Sqrt, at(variance, c) + epsilon(node, type));
  });
  const Tensor shift = graph.compute(
      channels, [&](const Indices& c) { return at(node.input(2), c) - at(center, c) * scale(c); });
  const Tensor scaled = graph.compute(
      x.shape(), [&](const Indices& i) { return widen(x(i)) * scale(slice(i, 1, end)); });
  const Tensor y = graph.compute(x.shape(), [&](const Indices& i) {
    return cast(x.type(), scaled(i) + shift(slice(i, 1, end)));
  });
  const double momentum = node.get("momentum", double{0.9F});
  if (!training) return {y};

  const auto running = [&](const Tensor& old, const Tensor& current) {
    return graph.compute(old.shape(), [&](const Indices& c) {
      return cast(old.type(), at(old, c) * constant(type, momentum) +
                                  broadcast_load(current, c) * constant(type, 1 - momentum));
    });
  };
  return {y, running(node.input(3), center), running(node.input(4), variance)};
}

Tensors define_lp_normalization(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  require_floats({x});
  const auto p = node.get<int64_t>("p", 2);
  require(p == 1 || p == 2, "p must be 1 or 2, got {}", p);
  const size_t axis = node.axis(-1, x.rank());
  const Rows rows(x.shape(), axis, axis + 1);
  const Tensor sum = rows.reduce(graph, Reducer::Sum, [&](const Indices& i) {
    return p == 1 ? unary(UnaryOp::Abs, widen(x(i))) : square(widen(x(i)));
  });
  const Tensor inverse = graph.compute(sum.shape(), [&](const Indices& i) {
    return reciprocal_or_zero(p == 1 ? sum(i) : unary(UnaryOp::Sqrt, sum(i)));
  });
  return {graph.compute(x.shape(), [&](const Indices& i) {
    return cast(x.type(), widen(x(i)) * inverse(rows.row_of(i)));
  })};
}

Tensors define_lrn(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  require_floats({x});
  require_channels(x);
  const auto size = node.get<int64_t>("size", 0);
  require(size >= 1, "its size must be at least 1, got {}", size);
  const Tensor sum =
      graph.reduce(x.shape(), Reducer::Sum, {size}, [&](const Indices& i, const Indices& k) {
        const Expr channel = i[1] + k[0] - (size - 1) / 2;
        return square(widen(select(0 <= channel && channel < x.dim(1), x(with(i, 1, channel)),
                                   constant(x.type(), 0.0))));
      });
  const double alpha = node.get("alpha", double{1e-4F}) / static_cast<double>(size);
  return {graph.compute(x.shape(), [&](const Indices& i) {
    const Expr base = sum(i) * like(sum(i), alpha) + like(sum(i), node.get("bias", 1.0));
    const Expr factor = binary(BinaryOp::Pow, base, like(base, -node.get("beta", 0.75)));
    return cast(x.type(), widen(x(i)) * factor);
  })};
}

}  // namespace

Tensor softmax(GraphBuilder& graph, const Tensor& x, const Rows& rows, MaskedRow masked) {
  const bool guarded = masked == MaskedRow::Zeros;
  const Tensor most = rows.reduce(graph, Reducer::Max, widened(x));
  const Tensor shift = graph.compute(most.shape(), [&](const Indices& i) {
    const Expr is_masked = boolean(guarded) && equal(most(i), like(most(i), -HUGE_VAL));
    return select(is_masked, like(most(i), 0), most(i));
  });
  const Tensor powers = graph.compute(x.shape(), [&](const Indices& i) {
    return unary(UnaryOp::Exp, widen(x(i)) - shift(rows.row_of(i)));
  });
  const Tensor sum = rows.reduce(graph, Reducer::Sum, widened(powers));
  const Tensor inverse = graph.compute(sum.shape(), [&](const Indices& i) {
    return guarded ? reciprocal_or_zero(sum(i)) : reciprocal(sum(i));
  });
  return graph.compute(x.shape(),
                       [&](const Indices& i) { return powers(i) * inverse(rows.row_of(i)); });
}

std::vector<Operator> normalization_operators() {
  return {
      {"BatchNormalization", define_batch_normalization},
      {"GroupNormalization", define_group_normalization},
      {"Hardmax", define_hardmax},
      {"InstanceNormalization", define_instance_normalization},
      {"LRN", define_lrn},
      {"LayerNormalization", define_layer_normalization},
      {"LogSoftmax", define_log_softmax},
      {"LpNormalization", define_lp_normalization},
      {"MeanVarianceNormalization", define_mean_variance_normalization},
      {"RMSNormalization", define_rms_normalization},
      {"Softmax", define_softmax},
  };
}

}  // namespace hone
