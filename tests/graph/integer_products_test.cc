// Quantised models run as sums of products of bytes.
#include "graph/fusion_fixture.h"
#include "hone/ir/printer.h"

namespace hone {
namespace {

using enum DType;
using testing::ElementsAre;
using testing::SizeIs;

/// For each reduction: "u8*i8" if it is exactly `i32(a[...]) * i32(b[...])`, or else its type.
std::vector<std::string> reductions_of(const Workload& workload) {
  const auto byte = [](const Expr& factor) {
    const auto* conversion = factor.as<Cast>();
    const bool is_load = conversion != nullptr && conversion->value.as<Load>() != nullptr;
    return std::string(is_load ? to_string(conversion->value.type()) : "?");
  };
  std::vector<std::string> kinds;
  for (const Stage& stage : workload.stages()) {
    if (!stage.is_reduction()) continue;
    const auto* term = stage.value.as<Binary>();
    const bool is_product =
        stage.tensor.type() == I32 && term != nullptr && term->op == BinaryOp::Mul;
    kinds.push_back(is_product ? byte(term->a) + "*" + byte(term->b)
                               : std::string(to_string(stage.tensor.type())));
  }
  return kinds;
}

class IntegerProducts : public FusionTest {
 protected:
  std::string dequantised(const std::string& x, DType type, double zero) {
    return node("DequantizeLinear", {x, scalar(F32, 0.25), scalar(type, zero)});
  }
  std::string quantised(const std::string& x, double scale) {
    return node("QuantizeLinear", {x, scalar(F32, scale), scalar(I8, -3)});
  }
  /// With a scale and a zero point for each of two channels.
  std::string filters(const Array& values, const Array& zeros) {
    return node("DequantizeLinear",
                {constant(values), constant(array_of(F32, {2}, {0.5, 0.125})), constant(zeros)},
                {{"axis", 0}});
  }
  std::string conv(const std::string& x, const std::string& w) {
    return node("Conv", {x, w}, {{"pads", Ints(4, 1)}});
  }
};

TEST_F(IntegerProducts, ADequantisedConvolutionPadsWithItsZeroPoint) {
  struct Case {
    DType x_type, w_type;
    std::vector<double> w_zeros;
    bool needs_row_sums;
  };
  for (const Case& c : std::vector<Case>{{I8, I8, {0, 0}, false},
                                         {U8, I8, {0, 0}, false},
                                         {U8, U8, {128, 128}, false},
                                         {I8, I8, {0, -5}, true},
                                         {U8, U8, {0, 0}, true}}) {
    start(17);
    const Array x = random({1, 3, 4, 5}, c.x_type);
    const Array w = random({2, 3, 3, 3}, c.w_type);
    const Array zeros = array_of(c.w_type, {2}, c.w_zeros);
    const Array y = result(conv(dequantised(input(x), c.x_type, 7), filters(w, zeros)));
    expect_close(y, tabulate(F32, {1, 2, 4, 5}, [&](const Ints& i) {
                   return sum_over({3, 3, 3}, [&](const Ints& k) {
                     const int64_t row = i[2] + k[1] - 1;
                     const int64_t column = i[3] + k[2] - 1;
                     if (row < 0 || row >= 4 || column < 0 || column >= 5) return 0.0;
                     return (at(x, {0, k[0], row, column}) - 7) * (i[1] == 0 ? 0.125 : 0.03125) *
                            (at(w, {i[1], k[0], k[1], k[2]}) - at(zeros, {i[1]}));
                   });
                 }));
    const Plan fused = plan();
    ASSERT_THAT(fused.calls, SizeIs(1)) << to_string(fused);
    std::vector<std::string> expected{"u8*i8"};
    if (c.needs_row_sums) expected.emplace_back("i32");
    EXPECT_EQ(reductions_of(workload_of(fused, 0)), expected);
  }
}

TEST_F(IntegerProducts, OnlyBytesPassBetweenTheKernelsOfAResidualBlock) {
  const Plan plan = checked_plan([&] {
    const auto layer = [&](const std::string& x) {
      const auto w = filters(random({2, 2, 3, 3}, I8), Array::zeros(I8, {2}));
      return dequantised(quantised(conv(x, w), 64), I8, -3);
    };
    const auto x = layer(dequantised(input(random({1, 2, 4, 5}, I8)), I8, 7));
    return quantised(node("Add", {layer(layer(x)), layer(x)}), 0.5);
  });
  ASSERT_THAT(plan.calls, SizeIs(4)) << to_string(plan);
  for (const Task& task : plan.tasks) {
    EXPECT_THAT(reductions_of(task.workload), ElementsAre("u8*i8"));
    EXPECT_EQ(size_of(task.workload.results().at(0).type()), 1) << task.workload.text();
  }
}

TEST_F(IntegerProducts, DynamicQuantisationIsOneKernelBeforeItsProduct) {
  const Plan plan = checked_plan([&] {
    model.named_node("", "DynamicQuantizeLinear", {input({2, 3, 5})}, {"q", "scale", "zero"});
    const auto sum =
        node("MatMulInteger", {"q", constant(random({5, 5}, I8)), "zero", scalar(I8, 0)});
    return node("Mul", {node("Cast", {sum}, {{"to", 1}}), node("Mul", {"scale", weight({})})});
  });
  ASSERT_THAT(plan.calls, SizeIs(2)) << to_string(plan);
  EXPECT_THAT(plan.calls[0].results, SizeIs(3));
  EXPECT_THAT(reductions_of(workload_of(plan, 1)), ElementsAre("u8*i8"));
}

TEST_F(IntegerProducts, TwoVaryingFactorsHaveTheirSumsInTheKernel) {
  const Array a = random({3, 5}, U8);
  const Array b = random({5, 5}, I8);
  const Array a_zeros = random({3}, U8);
  const Array b_zeros = random({5}, I8);
  expect_close(result(node("MatMulInteger", {input(a), input(b), input(a_zeros), input(b_zeros)})),
               tabulate(I32, {3, 5}, [&](const Ints& i) {
                 return sum_over({5}, [&](const Ints& k) {
                   return (at(a, {i[0], k[0]}) - at(a_zeros, {i[0]})) *
                          (at(b, {k[0], i[1]}) - at(b_zeros, {i[1]}));
                 });
               }));
  ASSERT_THAT(plan().calls, SizeIs(1)) << to_string(plan());
  EXPECT_THAT(reductions_of(workload_of(plan(), 0)), ElementsAre("u8*i8", "i32", "i32"));
}

TEST_F(IntegerProducts, AProductThatCannotBeExactStaysInFloats) {
  const auto reductions = [&](const std::string& x, const std::string& w) {
    model.output(node("MatMul", {x, w}));
    return reductions_of(plan().tasks.back().workload);
  };
  const auto bytes = [&](const Ints& shape) {
    return dequantised(input(random(shape, U8)), U8, 0);
  };
  const auto scaled_along_the_sum = filters(random({2, 3}, I8), Array::zeros(I8, {2}));
  EXPECT_THAT(reductions(bytes({4, 2}), scaled_along_the_sum), ElementsAre("f32"));
  start(17);
  EXPECT_THAT(reductions(input({2, 5}), bytes({5, 2})), ElementsAre("f32"));
}

}  // namespace
}  // namespace hone
