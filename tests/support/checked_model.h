#pragma once
// A model whose every tensor is also computed here, by plain loops that share nothing with Hone.
#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "support/onnx_builder.h"

namespace hone {

class CheckedModel {
 public:
  using Extents = std::vector<int64_t>;
  struct Value {
    std::string name;
    Array array;

    /// A negative axis counts from the end.
    [[nodiscard]] int64_t dim(int axis) const {
      return *((axis < 0 ? array.shape.end() : array.shape.begin()) + axis);
    }
    /// Wraps around, which broadcasts over leading axes.
    double operator[](int64_t element) const {
      return to_double(array.get(element % array.size()));
    }
  };

  /// `seed` decides the values, and `prefix` starts the names of inputs and constants.
  explicit CheckedModel(uint64_t seed = 0, std::string prefix = "t")
      : random_(seed), prefix_(std::move(prefix)) {}

  Value input(const Extents& shape, DType type = DType::F32) {
    const std::string name = builder_.input(fresh_name(), type, {shape.begin(), shape.end()});
    return inputs_.emplace_back(Value{name, random_array(type, shape, random_.next())});
  }

  Value constant(const Extents& shape, DType type = DType::F32) {
    return constant_of(random_array(type, shape, random_.next()));
  }

  void output(const Value& value) {
    builder_.output(value.name);
    outputs_.push_back(value);
  }

  /// `b` is a matrix, or has the batch of `a`. Integers are multiplied by MatMulInteger.
  Value matmul(const Value& a, const Value& b) {
    const int64_t m = a.dim(-2);
    const int64_t k = a.dim(-1);
    const int64_t n = b.dim(-1);
    const bool real = is_float(a.array.type);
    Extents shape = a.array.shape;
    shape.back() = n;
    return tabulate(builder_.node(real ? "MatMul" : "MatMulInteger", {a.name, b.name}),
                    real ? a.array.type : DType::I32, shape, [&](int64_t i) {
                      double sum = 0;
                      for (int64_t j = 0; j < k; ++j) {
                        sum += a[i / n * k + j] * b[(i / n / m * k + j) * n + i % n];
                      }
                      return sum;
                    });
  }

  Value transpose(const Value& matrix) {
    const int64_t m = matrix.dim(0);
    const int64_t n = matrix.dim(1);
    return tabulate(builder_.node("Transpose", {matrix.name}), matrix.array.type, {n, m},
                    [&](int64_t i) { return matrix[i % m * n + i / m]; });
  }

  /// `b` has the last extents of `a`.
  Value add(const Value& a, const Value& b) {
    return tabulate(builder_.node("Add", {a.name, b.name}), a.array.type, a.array.shape,
                    [&](int64_t i) { return a[i] + b[i]; });
  }

  Value relu(const Value& a) {
    return tabulate(builder_.node("Relu", {a.name}), a.array.type, a.array.shape,
                    [&](int64_t i) { return std::max(a[i], 0.0); });
  }

  /// One square image and a square kernel, with no padding.
  Value conv(const Value& image, const Value& weight) {
    const int64_t in = image.dim(2);
    const int64_t size = weight.dim(2);
    const int64_t out = in - size + 1;
    const int64_t taps = weight.dim(1) * size * size;
    return tabulate(builder_.node("Conv", {image.name, weight.name}), DType::F32,
                    {1, weight.dim(0), out, out}, [&](int64_t i) {
                      double sum = 0;
                      for (int64_t tap = 0; tap < taps; ++tap) {
                        const int64_t y = i / out % out + tap / size % size;
                        const int64_t x = i % out + tap % size;
                        sum += image[(tap / size / size * in + y) * in + x] *
                               weight[i / out / out * taps + tap];
                      }
                      return sum;
                    });
  }

  /// With constants of its own.
  Value batch_norm(const Value& image) {
    const Extents channels = {image.dim(1)};
    const Value scale = constant(channels);
    const Value bias = constant(channels);
    const Value mean = constant(channels);
    const Value variance = constant_of(
        tabulate("", DType::F32, channels, [&](int64_t) { return 0.5 + random_.unit(); }).array);
    return tabulate(builder_.node("BatchNormalization",
                                  {image.name, scale.name, bias.name, mean.name, variance.name}),
                    DType::F32, image.array.shape, [&](int64_t i) {
                      const int64_t c = i / image.dim(2) / image.dim(3);
                      return (image[i] - mean[c]) / std::sqrt(variance[c] + 1e-5) * scale[c] +
                             bias[c];
                    });
  }

  [[nodiscard]] const OnnxBuilder& onnx() const { return builder_; }
  [[nodiscard]] const std::vector<Value>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<Value>& outputs() const { return outputs_; }

  /// The largest error among `results`, as a share of its output's largest magnitude. It is
  /// infinite for a wrong type or shape, a NaN, or any wrong integer.
  [[nodiscard]] double error_of(const std::vector<Array>& results) const {
    if (results.size() != outputs_.size()) return INFINITY;
    double worst = 0;
    for (size_t i = 0; i < results.size(); ++i) {
      const Value& expected = outputs_[i];
      const Value actual{"", results[i]};
      if (actual.array == expected.array) continue;
      if (!is_float(expected.array.type) || actual.array.type != expected.array.type ||
          actual.array.shape != expected.array.shape) {
        return INFINITY;
      }
      double magnitude = 1;
      double error = 0;
      for (int64_t j = 0; j < expected.array.size(); ++j) {
        if (std::isnan(actual[j])) return INFINITY;
        magnitude = std::max(magnitude, std::abs(expected[j]));
        error = std::max(error, std::abs(actual[j] - expected[j]));
      }
      worst = std::max(worst, error / magnitude);
    }
    return worst;
  }
  /// What rounding in float32 may make of `error_of`.
  static constexpr double rounding = 1e-5;

 private:
  template <class Formula>
  static Value tabulate(std::string name, DType type, const Extents& shape, Formula formula) {
    Array array = Array::zeros(type, shape);
    for (int64_t i = 0; i < array.size(); ++i) array.set(i, formula(i));
    return {std::move(name), std::move(array)};
  }

  Value constant_of(const Array& array) { return {builder_.constant(fresh_name(), array), array}; }
  std::string fresh_name() { return prefix_ + std::to_string(names_++); }

  OnnxBuilder builder_;
  Random random_;
  std::string prefix_;
  int names_ = 0;
  std::vector<Value> inputs_;
  std::vector<Value> outputs_;
};

/// relu(x [m, k] times a constant [k, n], plus a bias): one task.
inline CheckedModel dense_layer(int64_t m = 13, int64_t k = 24, int64_t n = 40, uint64_t seed = 0) {
  CheckedModel model(seed);
  const auto x = model.input({m, k});
  const auto product = model.matmul(x, model.constant({k, n}));
  model.output(model.relu(model.add(product, model.constant({n}))));
  return model;
}

}  // namespace hone
