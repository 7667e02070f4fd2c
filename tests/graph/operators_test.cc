// Each operator's formula against values computed here, by plain loops.
#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/fixture.h"

namespace hone {
namespace {

using enum DType;
using Operators = GraphTest;

constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr double infinity = std::numeric_limits<double>::infinity();

TEST_F(Operators, ElementwiseKeepNaN) {
  const auto x = input(array_of(F32, {4}, {-3, 0.5, 7, nan}));
  const auto low = constant(array_of(F32, {}, {-1}));
  const auto high = constant(array_of(F32, {}, {6}));
  expect_close(result(model.node("Abs", {x})), array_of(F32, {4}, {3, 0.5, 7, nan}));
  expect_close(result(model.node("Relu", {x})), array_of(F32, {4}, {0, 0.5, 7, nan}));
  expect_close(result(model.node("Clip", {x, low, high})), array_of(F32, {4}, {-1, 0.5, 6, nan}));
  expect_close(result(model.node("Clip", {x, "", high})), array_of(F32, {4}, {-3, 0.5, 6, nan}));
  expect_close(result(model.node("Clip", {x, high, low})), array_of(F32, {4}, {-1, -1, -1, nan}));
  expect_close(result(model.node("Clip", {x})), inputs[0]);
}

TEST_F(Operators, ClipTookAttributesBeforeOpset11) {
  restart(9);
  const auto x = input(array_of(F32, {3}, {-3, 0.5, 7}));
  expect_close(result(model.node("Clip", {x}, {{"min", 0.0F}, {"max", 6.0F}})),
               array_of(F32, {3}, {0, 0.5, 6}));
}

TEST_F(Operators, AddBroadcastsBothWays) {
  for (const DType type : {F32, F16, I32}) {
    restart();
    const Array a = random({3, 1, 5}, type);
    const Array b = random({7, 1}, type);
    expect_close(result(model.node("Add", {input(a), input(b)})),
                 tabulate(type, {3, 7, 5}, [&](const Ints& i) {
                   return at(a, {i[0], 0, i[2]}) + at(b, {i[1], 0});
                 }));
  }
}

struct Convolution {
  Ints x, w;  // shapes
  int64_t groups;
  Ints strides, dilations, pads;
  Ints y;  // shape
  std::string auto_pad = "NOTSET";
  DType type = F32;
};

/// The input under element `k` of the window at `i`, or `fill` outside it.
double under_window(const Array& x, Ints i, const Ints& k, const Convolution& c, double fill) {
  for (size_t d = 0; d < k.size(); ++d) {
    i[d + 2] = i[d + 2] * c.strides[d] + k[d] * c.dilations[d] - c.pads[d];
    if (i[d + 2] < 0 || i[d + 2] >= x.shape[d + 2]) return fill;
  }
  return at(x, i);
}

OnnxBuilder::Attributes window_attributes(const Convolution& c) {
  OnnxBuilder::Attributes attributes{{"strides", c.strides},
                                     {"dilations", c.dilations},
                                     {"auto_pad", c.auto_pad},
                                     {"kernel_shape", Ints(c.w.begin() + 2, c.w.end())}};
  if (c.auto_pad == "NOTSET") attributes.emplace_back("pads", c.pads);
  return attributes;
}

TEST_F(Operators, Conv) {
  const std::vector<Convolution> cases = {
      {{2, 3, 7, 5}, {5, 3, 3, 3}, 1, {1, 1}, {1, 1}, {1, 1, 1, 1}, {2, 5, 7, 5}},
      {{1, 3, 11, 7}, {2, 3, 3, 2}, 1, {2, 3}, {2, 1}, {0, 2, 1, 0}, {1, 2, 4, 3}},
      {{2, 5, 3, 7}, {3, 5, 1, 1}, 1, {1, 1}, {1, 1}, {0, 0, 0, 0}, {2, 3, 3, 7}},
      {{1, 5, 7, 7}, {3, 5, 1, 1}, 1, {2, 2}, {1, 1}, {0, 0, 0, 0}, {1, 3, 4, 4}},
      {{1, 5, 7, 6}, {5, 1, 3, 3}, 5, {2, 2}, {1, 1}, {1, 1, 1, 1}, {1, 5, 4, 3}},
      {{1, 3, 5, 5}, {6, 1, 3, 3}, 3, {1, 1}, {1, 1}, {0, 0, 0, 0}, {1, 6, 3, 3}},
      {{2, 6, 5, 3}, {4, 3, 3, 1}, 2, {1, 1}, {1, 1}, {1, 0, 1, 0}, {2, 4, 5, 3}},
      {{1, 1, 1, 1}, {1, 1, 1, 1}, 1, {1, 1}, {1, 1}, {0, 0, 0, 0}, {1, 1, 1, 1}},
      {{1, 2, 1, 1}, {3, 2, 3, 3}, 1, {1, 1}, {1, 1}, {1, 1, 1, 1}, {1, 3, 1, 1}},
      {{1, 2, 3, 5}, {3, 2, 3, 5}, 1, {1, 1}, {1, 1}, {0, 0, 0, 0}, {1, 3, 1, 1}, "VALID"},
      {{1, 2, 6}, {3, 2, 3}, 1, {2}, {1}, {0}, {1, 3, 3}, "SAME_UPPER"},
      {{1, 2, 6}, {3, 2, 3}, 1, {2}, {1}, {1}, {1, 3, 3}, "SAME_LOWER"},
      {{1, 2, 3, 4, 3}, {2, 2, 2, 3, 1}, 1, {1, 1, 1}, {1, 1, 1}, Ints(6, 1), {1, 2, 4, 4, 5}},
      {{1, 7, 5}, {3, 7, 3}, 1, {1}, {1}, {1, 1}, {1, 3, 5}, "NOTSET", F16},
      {{0, 2, 5}, {3, 2, 3}, 1, {1}, {1}, {1, 1}, {0, 3, 5}},
  };
  for (const Convolution& c : cases) {
    SCOPED_TRACE(&c - cases.data());
    restart();
    const Array x = random(c.x, c.type);
    const Array w = random(c.w, c.type);
    const Array b = random({c.w[0]}, c.type);
    const auto expected = [&](const Ints& i) {
      return at(b, {i[1]}) + sum_over({c.w.begin() + 1, c.w.end()}, [&](Ints k) {
               Ints place = i;
               place[1] = i[1] / (c.w[0] / c.groups) * c.w[1] + k[0];
               const double value = under_window(x, place, {k.begin() + 1, k.end()}, c, 0);
               k.insert(k.begin(), i[1]);
               return value * at(w, k);
             });
    };
    OnnxBuilder::Attributes attributes = window_attributes(c);
    attributes.emplace_back("group", c.groups);
    expect_close(result(model.node("Conv", {input(x), constant(w), constant(b)}, attributes)),
                 tabulate(c.type, c.y, expected));
  }
}

/// Each element of the input adds a copy of the kernel to the result, and touches nothing else.
Array transposed_convolution(const Array& x, const Array& w, const Convolution& c) {
  const int64_t depth = c.x[1] / c.groups;
  Ints terms = c.w;
  terms.erase(terms.begin() + 1);
  terms[0] = depth;
  return tabulate(c.type, c.y, [&](const Ints& i) {
    return sum_over(terms, [&](Ints k) {
      k[0] += i[1] / c.w[1] * depth;
      Ints place{i[0], k[0]};
      k.insert(k.begin() + 1, i[1] % c.w[1]);
      for (size_t d = 0; d < c.strides.size(); ++d) {
        const int64_t start = i[d + 2] + c.pads[d] - k[d + 2] * c.dilations[d];
        place.push_back(start / c.strides[d]);
        if (start < 0 || start % c.strides[d] != 0 || place.back() >= c.x[d + 2]) return 0.0;
      }
      return at(x, place) * at(w, k);
    });
  });
}

TEST_F(Operators, ConvTransposeKeepsANaNToTheResultsThatItAddsTo) {
  const std::vector<Convolution> cases = {
      {{2, 3, 4, 3}, {3, 2, 3, 3}, 1, {2, 2}, {1, 1}, {1, 1, 0, 0}, {2, 2, 8, 6}},
      {{1, 3, 3, 3}, {3, 2, 4, 4}, 1, {2, 2}, {1, 1}, {1, 1, 1, 1}, {1, 2, 6, 6}},
      {{1, 4, 3, 2}, {4, 3, 2, 2}, 2, {2, 2}, {1, 1}, {0, 0, 0, 0}, {1, 6, 6, 4}},
      {{1, 3, 4, 5}, {3, 1, 3, 2}, 3, {1, 3}, {2, 1}, {2, 0, 1, 0}, {1, 3, 5, 14}},
      {{1, 2, 5}, {2, 2, 4}, 1, {3}, {2}, {2, 1}, {1, 2, 16}},
      {{1, 2, 5}, {2, 2, 5}, 1, {4}, {6}, {3, 0}, {1, 2, 38}},
      {{1, 2, 5}, {2, 3, 3}, 1, {2}, {4}, {0, 1}, {1, 3, 16}, "NOTSET", F16},
      {{1, 2, 2, 2, 3}, {2, 2, 3, 1, 2}, 1, {2, 2, 1}, {1, 1, 1}, Ints(6, 0), {1, 2, 5, 3, 4}},
  };
  for (const Convolution& c : cases) {
    for (const size_t spoiled : {0, 1}) {
      SCOPED_TRACE(testing::Message() << "case " << &c - cases.data() << ", input " << spoiled);
      restart();
      Arrays operands{random(c.x, c.type), random(c.w, c.type)};
      operands[spoiled].set(1, nan);
      OnnxBuilder::Attributes attributes = window_attributes(c);
      attributes.emplace_back("group", c.groups);
      expect_close(result(model.node("ConvTranspose", {input(operands[0]), constant(operands[1])},
                                     attributes)),
                   transposed_convolution(operands[0], operands[1], c));
    }
  }
}

TEST_F(Operators, MaxPool) {
  const std::vector<std::pair<int64_t, Convolution>> cases = {
      // ceil_mode, and the window
      {0, {{2, 3, 7, 6}, {1, 1, 3, 3}, 1, {2, 2}, {1, 1}, {1, 1, 1, 1}, {2, 3, 4, 3}}},
      {1, {{1, 3, 7, 6}, {1, 1, 3, 3}, 1, {2, 2}, {1, 1}, {1, 1, 1, 1}, {1, 3, 4, 4}}},
      {1, {{1, 2, 5}, {1, 1, 2}, 1, {2}, {1}, {1, 1}, {1, 2, 3}}},  // none starts in the padding
      {0, {{1, 2, 7, 5}, {1, 1, 2, 2}, 1, {1, 1}, {3, 2}, {0, 0, 0, 0}, {1, 2, 4, 3}}},
      {0, {{1, 2, 5}, {1, 1, 2}, 1, {1}, {1}, {1}, {1, 2, 5}, "SAME_LOWER", I8}},
      {0, {{1, 2, 5}, {1, 1, 1}, 1, {2}, {1}, {0, 0}, {1, 2, 3}, "NOTSET", F16}},
  };
  for (const auto& [ceil_mode, window] : cases) {
    const Convolution& c = window;
    restart();
    const Array x = random(c.x, c.type);
    const auto expected = [&](const Ints& i) {
      double most = -infinity;
      sum_over({c.w.begin() + 2, c.w.end()}, [&](const Ints& k) {
        return most = std::max(most, under_window(x, i, k, c, -infinity));
      });
      return most;
    };
    OnnxBuilder::Attributes attributes = window_attributes(c);
    attributes.emplace_back("ceil_mode", ceil_mode);
    expect_close(result(model.node("MaxPool", {input(x)}, attributes)),
                 tabulate(c.type, c.y, expected));
  }
}

TEST_F(Operators, MaxPoolKeepsNaNAndGivesPositions) {
  const auto x = input(array_of(F32, {1, 2, 2, 3}, {1, 5, 5, 2, 0, 3, 1, 2, 3, nan, 4, 9}));
  for (const int64_t order : {0, 1}) {
    const std::string suffix = std::to_string(order);
    model.named_node("pool" + suffix, "MaxPool", {x}, {"y" + suffix, "at" + suffix},
                     {{"kernel_shape", Ints{2, 2}}, {"storage_order", order}});
  }
  expect_close(result("y0"), array_of(F32, {1, 2, 1, 2}, {5, 5, nan, 9}));
  expect_close(result("at0"), array_of(I64, {1, 2, 1, 2}, {1, 1, 9, 11}));
  expect_close(result("at1"), array_of(I64, {1, 2, 1, 2}, {2, 2, 7, 11}));
}

TEST_F(Operators, MatMulBroadcastsBatchesAndTakesVectors) {
  const Array a = random({2, 1, 3, 7});
  const Array b = random({5, 7, 2});
  const Array v = random({7});
  const auto multiply = [&](const Array& left, const Array& right) {
    return result(model.node("MatMul", {input(left), input(right)}));
  };
  const auto product = [](const Ints& shape, const auto& term) {
    return tabulate(F32, shape, [&](const Ints& i) {
      return sum_over({7}, [&](const Ints& k) { return term(i, k[0]); });
    });
  };
  expect_close(multiply(a, b), product({2, 5, 3, 2}, [&](const Ints& i, int64_t k) {
                 return at(a, {i[0], 0, i[2], k}) * at(b, {i[1], k, i[3]});
               }));
  expect_close(multiply(a, v), product({2, 1, 3}, [&](const Ints& i, int64_t k) {
                 return at(a, {i[0], 0, i[2], k}) * at(v, {k});
               }));
  expect_close(multiply(v, b), product({5, 2}, [&](const Ints& i, int64_t k) {
                 return at(v, {k}) * at(b, {i[0], k, i[1]});
               }));
  expect_close(multiply(v, v),
               product({}, [&](const Ints& /*i*/, int64_t k) { return std::pow(at(v, {k}), 2); }));
  expect_close(multiply(random({2, 0}), random({0, 3})), Array::zeros(F32, {2, 3}));
  expect_close(multiply(array_of(F32, {2, 1}, {2, 3}), array_of(F32, {1, 2}, {5, 7})),
               array_of(F32, {2, 2}, {10, 14, 15, 21}));
}

TEST_F(Operators, MatMulIntegerSubtractsZeroPoints) {
  const Array a = random({3, 13}, U8);
  const Array b = random({13, 3}, I8);
  const Array rows = random({3}, U8);
  const Array columns = random({3}, I8);
  const auto expected = [&](const Array& a_zero, const Array& b_zero) {
    return tabulate(I32, {3, 3}, [&](const Ints& i) {
      return sum_over({13}, [&](const Ints& k) {
        return (at(a, {i[0], k[0]}) - at(a_zero, {i[0]})) *
               (at(b, {k[0], i[1]}) - at(b_zero, {i[1]}));
      });
    });
  };
  const Array none = Array::zeros(U8, {});
  const Array scalar = random({}, I8);
  const auto x = input(a);
  const auto w = constant(b);
  expect_close(result(model.node("MatMulInteger", {x, w})), expected(none, none));
  expect_close(result(model.node("MatMulInteger", {x, w, "", constant(scalar)})),
               expected(none, scalar));
  expect_close(result(model.node("MatMulInteger", {x, w, input(rows), constant(columns)})),
               expected(rows, columns));
}

TEST_F(Operators, Gemm) {
  const Array a = random({5, 3});
  const Array b = random({2, 5});
  const Array c = random({3, 1});
  const auto product = [&](const Ints& i) {
    return sum_over({5}, [&](const Ints& k) { return at(a, {k[0], i[0]}) * at(b, {i[1], k[0]}); });
  };
  OnnxBuilder::Attributes attributes{{"transA", 1}, {"transB", 1}};
  expect_close(result(model.node("Gemm", {input(a), constant(b)}, attributes)),
               tabulate(F32, {3, 2}, product));
  attributes.insert(attributes.end(), {{"alpha", 1.5F}, {"beta", -2.0F}});
  expect_close(result(model.node("Gemm", {input(a), input(b), constant(c)}, attributes)),
               tabulate(F32, {3, 2},
                        [&](const Ints& i) { return 1.5 * product(i) - 2 * at(c, {i[0], 0}); }));
}

TEST_F(Operators, Means) {
  const Array x = random({2, 3, 5, 7});
  const Array spatial = tabulate(F32, {2, 3, 1, 1}, [&](const Ints& i) {
    return sum_over({5, 7}, [&](const Ints& k) { return at(x, {i[0], i[1], k[0], k[1]}); }) / 35;
  });
  expect_close(result(model.node("GlobalAveragePool", {input(x)})), spatial);
  expect_close(result(model.node("ReduceMean", {input(x)}, {{"axes", Ints{-1, 2}}})), spatial);
  restart(18);
  expect_close(result(model.node("ReduceMean", {input(x), integers({0, -2})}, {{"keepdims", 0}})),
               tabulate(F32, {3, 7}, [&](const Ints& i) {
                 return sum_over(
                     {2, 5}, [&](const Ints& k) { return at(x, {k[0], i[0], k[1], i[1]}) / 10; });
               }));
  expect_close(
      result(model.node("ReduceMean", {input(x)}, {{"keepdims", 0}})),
      array_of(F32, {}, {sum_over(x.shape, [&](const Ints& k) { return at(x, k) / 210; })}));
  expect_close(
      result(model.node("ReduceMean", {input(x), integers({})}, {{"noop_with_empty_axes", 1}})), x);
}

TEST_F(Operators, AnAveragePoolOfOnesIsExactlyOne) {
  const Array ones = tabulate(F32, {1, 1, 64}, [](const Ints& /*i*/) { return 1; });
  const OnnxBuilder::Attributes window{{"kernel_shape", Ints{41}}, {"pads", Ints{20, 20}}};
  EXPECT_EQ(result(model.node("AveragePool", {input(ones)}, window)), ones);
}

TEST_F(Operators, TheSignOfAZeroRemainderIsTheDivisors) {
  restart(28);
  const auto x = input(array_of(F32, {4}, {4, -4, 0, -0.0}));
  const auto y = input(array_of(F32, {4}, {-2, 2, -2, 2}));
  EXPECT_EQ(result(model.node("Mod", {x, y})).bytes, array_of(F32, {4}, {-0.0, 0, -0.0, 0}).bytes);
}

TEST_F(Operators, HalvesAreSummedAsFloats) {
  const auto x = input(tabulate(F16, {1, 1, 100}, [](const Ints& /*i*/) { return 1000; }));
  expect_close(result(model.node("GlobalAveragePool", {x})), array_of(F16, {1, 1, 1}, {1000}));
}

TEST_F(Operators, BatchNormalization) {
  const auto pair = [&](double a, double b) { return constant(array_of(F32, {2}, {a, b})); };
  const OnnxBuilder::Names arguments{input(array_of(F32, {2, 2, 1}, {1, 10, 5, 10})), pair(2, 3),
                                     pair(0.5, -1), pair(1, 4), pair(11, 4)};
  expect_close(result(model.node("BatchNormalization", arguments, {{"epsilon", 5.0F}})),
               array_of(F32, {2, 2, 1}, {0.5, 5, 2.5, 5}));

  // The batch has the means 3 and 10, and the variances 4 and 0.
  model.named_node("training", "BatchNormalization", arguments, {"y", "mean", "variance"},
                   {{"epsilon", 5.0F}, {"momentum", 0.75F}, {"training_mode", 1}});
  expect_close(result("y"), array_of(F32, {2, 2, 1}, {0.5 - 4.0 / 3, -1, 0.5 + 4.0 / 3, -1}));
  expect_close(result("mean"), array_of(F32, {2}, {1.5, 5.5}));
  expect_close(result("variance"), array_of(F32, {2}, {9.25, 3}));
}

TEST_F(Operators, CumSumOfAnyLength) {
  const auto expected = [](const Array& x, int64_t own) {
    Array sums = x;
    int64_t total = 0;
    for (int64_t i = 0; i < x.size(); ++i) {
      const auto element = std::get<int64_t>(x.get(i));
      sums.set(i, total + own * element);
      total += element;
    }
    return sums;
  };
  for (const int64_t length : {64, 65, 1031}) {
    restart();
    const Array x = random({length}, I64);
    expect_close(result(model.node("CumSum", {input(x), integers({0})})), expected(x, 1));
  }
  restart();
  model.output(
      model.node("CumSum", {model.input("x", I64, {"length"}), integers({0})}, {{"exclusive", 1}}));
  for (const int64_t length : {1, 16, 37}) {
    const Array x = random({length}, I64);
    expect_close(run_plan(plan(), {x}, {length})[0], expected(x, 0));
  }
}

TEST_F(Operators, ResizeTakesSymbolicExtents) {
  const OnnxBuilder::Names arguments{model.input("x", F32, {"length"}), "",
                                     constant(array_of(F32, {1}, {2}))};
  model.output(model.node("Resize", arguments));
  model.output(model.node("Resize", arguments, {{"mode", "linear"}}));
  const Arrays y = run_plan(plan(), {array_of(F32, {3}, {4, 8, 0})}, {3});
  expect_close(y[0], array_of(F32, {6}, {4, 4, 8, 8, 0, 0}));
  expect_close(y[1], array_of(F32, {6}, {4, 5, 7, 6, 2, 0}));
}

TEST_F(Operators, Reshapes) {
  const Array value = random({2, 3, 1, 10});
  const auto x = input(value);
  const auto as = [&](const Ints& shape) { return Array{F32, shape, value.bytes}; };
  expect_close(result(model.node("Reshape", {x, integers({0, -1, 5})})), as({2, 6, 5}));
  expect_close(result(model.node("Reshape", {x, integers({5, 1, 4, 3})})), as({5, 1, 4, 3}));
  expect_close(result(model.node("Flatten", {x})), as({2, 30}));
  expect_close(result(model.node("Flatten", {x}, {{"axis", -1}})), as({6, 10}));
  expect_close(result(model.node("Flatten", {x}, {{"axis", 4}})), as({60, 1}));
  expect_close(result(model.node("Identity", {x})), value);
  expect_close(result(model.node("Reshape", {input({3, 0}), integers({0, 3})}, {{"allowzero", 1}})),
               Array::zeros(F32, {0, 3}));
}

TEST_F(Operators, Transpose) {
  const Array x = random({2, 3, 5});
  expect_close(result(model.node("Transpose", {input(x)})),
               tabulate(F32, {5, 3, 2}, [&](const Ints& i) { return at(x, {i[2], i[1], i[0]}); }));
  expect_close(result(model.node("Transpose", {input(x)}, {{"perm", Ints{1, 2, 0}}})),
               tabulate(F32, {3, 5, 2}, [&](const Ints& i) { return at(x, {i[2], i[0], i[1]}); }));
}

TEST_F(Operators, ConstantsMayDecideShapes) {
  const Array value = random({2, 6});
  const auto list = model.node("Constant", {}, {{"value_ints", Ints{-3, 2}}});
  const auto one = model.node("Constant", {}, {{"value_int", 1}});
  const auto shape = model.node("Add", {model.node("Abs", {list}), one});
  const auto x = model.node("Constant", {}, {{"value", value}});
  expect_close(result(model.node("Reshape", {x, shape})), Array{F32, {4, 3}, value.bytes});
  expect_close(result(model.node("Constant", {}, {{"value_float", 2.5F}})),
               array_of(F32, {}, {2.5}));
}

}  // namespace
}  // namespace hone
