// What becomes a kernel, in which layout and under which key.
#include <algorithm>
#include <cmath>

#include "graph/fixture.h"
#include "hone/core/fail.h"
#include "hone/ir/printer.h"

namespace hone {
namespace {

using enum DType;
using Kind = Storage::Kind;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

/// Each operand's shape, marked if it is layout-free, then the result's.
std::string signature(const Plan& plan, size_t call) {
  const Workload& workload = workload_of(plan, call);
  std::string text;
  for (const auto& [tensor, layout_free, by_value] : workload.operands()) {
    text += (layout_free ? "free" : "") + to_string(tensor.shape()) + " ";
  }
  const Tensor& result = workload.results().at(0);
  return text + "-> " + to_string(result.shape()) +
         (result.is_dense() ? "" : " by " + to_string(result.strides()));
}

class Plans : public GraphTest {
 protected:
  std::string conv(const std::string& x, int64_t to, int64_t from, int64_t size) {
    return model.node("Conv", {x, weight({to, from, size, size}), weight({to})},
                      {{"pads", Ints(4, size / 2)}});
  }
  std::string relu(const std::string& x) { return model.node("Relu", {x}); }
  std::string transpose(const std::string& x, const Ints& order) {
    return model.node("Transpose", {x}, {{"perm", order}});
  }
};

TEST_F(Plans, ConvolutionsRunChannelsLastBetweenOnnxOrderedEnds) {
  const auto stem = relu(conv(input({1, 3, 5, 7}), 8, 3, 3));
  const auto pooled = model.node("MaxPool", {stem}, {{"kernel_shape", Ints{2, 2}}});
  const Plan plan = plan_for(conv(conv(pooled, 11, 8, 1), 2, 11, 1));
  EXPECT_THAT(call_names(plan), ElementsAre("conv_relu", "maxpool", "conv", "conv"));
  EXPECT_EQ(signature(plan, 0), "[3, 5, 7] free[8, 3, 3, 3] free[8] -> [5, 7, 8]");
  EXPECT_THAT(workload_of(plan, 0).stages(), SizeIs(3));  // padding, sum, epilogue
  EXPECT_EQ(signature(plan, 1), "[5, 7, 8] -> [4, 6, 8]");
  EXPECT_EQ(signature(plan, 2), "[24, 8] free[11, 8] free[11] -> [24, 11]");
  EXPECT_EQ(signature(plan, 3), "[24, 11] free[2, 11] free[2] -> [24, 2] by [1, 24]");
  EXPECT_THAT(plan.preparations, IsEmpty());
}

TEST_F(Plans, AClassifierHeadNeedsNoCopies) {
  const auto pooled = model.node("GlobalAveragePool", {conv(input({1, 3, 5, 7}), 8, 3, 1)});
  const Plan plan = plan_for(
      model.node("Gemm", {model.node("Flatten", {pooled}), weight({4, 8})}, {{"transB", 1}}));
  ASSERT_THAT(plan.calls, SizeIs(3));
  EXPECT_EQ(signature(plan, 1), "[35, 8] -> [8]");
  EXPECT_EQ(signature(plan, 2), "[8] free[4, 8] -> [4]");
}

TEST_F(Plans, AResidualAddJoinsTheDeeperBranch) {
  for (const bool shortcut_first : {false, true}) {
    restart();
    const auto x = conv(input({1, 2, 5, 5}), 3, 2, 1);
    const auto shortcut = conv(x, 4, 3, 1);
    const auto main = conv(relu(conv(x, 4, 3, 3)), 4, 4, 3);
    const auto sum = model.node("Add", shortcut_first ? OnnxBuilder::Names{shortcut, main}
                                                      : OnnxBuilder::Names{main, shortcut});
    const auto y = relu(sum);
    const Plan plan = plan_for(y);
    ASSERT_THAT(plan.calls, SizeIs(4));
    EXPECT_THAT(plan.calls.back().nodes, ElementsAre(main, sum, y));
  }
}

TEST_F(Plans, AnAddJoinsTheShallowerBranchIfTheDeeperIsShared) {
  const auto x = input({3, 5});
  const auto deep =
      relu(model.node("MatMul", {model.node("MatMul", {x, weight({5, 4})}), weight({4, 2})}));
  model.output(model.node("MatMul", {deep, weight({2, 7})}));
  const Plan plan = plan_for(model.node("Add", {deep, model.node("MatMul", {x, weight({5, 2})})}));
  EXPECT_THAT(call_names(plan), ElementsAre("matmul", "matmul_relu", "matmul", "matmul_add"));
}

TEST_F(Plans, ElementwiseWorkFusesOnBothSidesOfAProduct) {
  const auto product =
      model.node("MatMul", {model.node("Abs", {input({2, 3, 5})}), weight({5, 7})});
  const Plan plan = plan_for(model.node("Add", {relu(product), product}));
  ASSERT_THAT(call_names(plan), ElementsAre("abs_matmul_relu_add"));
  EXPECT_EQ(signature(plan, 0), "[6, 5] free[5, 7] -> [6, 7]");
}

TEST_F(Plans, ALongElementwiseChainIsCutIntoFewKernels) {
  std::string x = input(array_of(I32, {2, 2}, {1, 2, 3, 4}));
  const auto one = constant(array_of(I32, {}, {1}));
  for (int i = 0; i < 320; ++i) x = model.node("Add", {x, one});
  expect_close(result(x), array_of(I32, {2, 2}, {321, 322, 323, 324}));
  ASSERT_THAT(plan().tasks, SizeIs(1));
  EXPECT_EQ(plan().tasks[0].uses, 10);
  EXPECT_EQ(signature(plan(), 0), "[4] free[] -> [4]");
  EXPECT_EQ(plan().program.slots, 2);
}

TEST_F(Plans, ViewsCostNothing) {
  const auto x = model.node("Reshape", {input({4, 2, 3, 5}), integers({4, -1})});
  const auto w = transpose(model.node("Reshape", {weight({180}), integers({6, 30})}), {1, 0});
  const auto y =
      model.node("Reshape", {transpose(model.node("MatMul", {x, w}), {1, 0}), integers({6, 4, 1})});
  const Plan plan = plan_for(y);
  ASSERT_THAT(plan.calls, SizeIs(1));
  EXPECT_EQ(signature(plan, 0), "[4, 30] free[6, 30] -> [4, 6] by [1, 4]");
  EXPECT_THAT(plan.preparations, IsEmpty());
}

TEST_F(Plans, AProductSumsOverTheAxesThatAViewWouldMerge) {
  const auto flat = model.node("Flatten", {conv(input({1, 2, 3, 5}), 4, 2, 1)});
  const Plan plan = plan_for(model.node("MatMul", {flat, weight({60, 7})}));
  ASSERT_THAT(call_names(plan), ElementsAre("conv", "matmul"));
  EXPECT_EQ(signature(plan, 1), "[15, 4] free[4, 15, 7] -> [7]");
}

TEST_F(Plans, AViewThatWouldDivideInAProductIsCopied) {
  const auto rows = model.node("Reshape", {conv(input({1, 2, 3, 5}), 4, 2, 1), integers({6, 10})});
  const Plan plan = plan_for(model.node("MatMul", {rows, weight({10, 7})}));
  EXPECT_THAT(call_names(plan), ElementsAre("conv", "reshape", "matmul"));
}

TEST_F(Plans, OnlyConstantsAreLayoutFree) {
  const auto x = input(random({3, 5, 4}, I8));
  const auto y = input(random({3, 4, 7}, I8));
  model.output(model.node("MatMulInteger", {x, transpose(transpose(y, {0, 2, 1}), {0, 2, 1})}));
  model.output(model.node("MatMulInteger", {x, transpose(x, {0, 2, 1})}));
  const Plan plan = plan_for(model.node("MatMul", {relu(weight({2, 3})), input({3, 5})}));
  ASSERT_THAT(plan.calls, SizeIs(3));
  EXPECT_EQ(signature(plan, 0), "[3, 5, 4] [3, 4, 7] -> [3, 5, 7]");
  EXPECT_EQ(signature(plan, 1), "[3, 5, 4] -> [3, 5, 5]");
  EXPECT_EQ(signature(plan, 2), "free[2, 3] [3, 5] -> [2, 5]");
  EXPECT_EQ(plan.calls[2].operands[0].storage.kind, Kind::Prepared);
}

TEST_F(Plans, EachNormFoldsIntoItsOwnCopyOfASharedWeight) {
  const Array w = random({3, 2, 1});
  const Array b = random({3});
  const OnnxBuilder::Names shared{constant(w), constant(b)};
  Arrays expected;
  for (const int64_t length : {5, 7}) {
    const Array x = random({1, 2, length});
    const Array p = random({3});
    const auto variance = constant(array_of(F32, {3}, {4, 4, 4}));
    const auto parameter = constant(p);
    model.output(model.node("BatchNormalization",
                            {model.node("Conv", {input(x), shared[0], shared[1]}), parameter,
                             parameter, parameter, variance},
                            {{"epsilon", 0.0F}}));
    expected.push_back(tabulate(F32, {1, 3, length}, [&](const Ints& i) {
      const double sum = sum_over(
          {2}, [&](const Ints& k) { return at(x, {0, k[0], i[2]}) * at(w, {i[1], k[0], 0}); });
      return (sum + at(b, {i[1]}) - at(p, {i[1]})) / 2 * at(p, {i[1]}) + at(p, {i[1]});
    }));
  }
  const Plan plan = plan_for(shared[0]);
  const Arrays outputs = run_plan(plan, inputs);
  expect_close(outputs[0], expected[0]);
  expect_close(outputs[1], expected[1]);
  EXPECT_EQ(outputs[2], w);
  EXPECT_EQ(signature(plan, 0), "[2, 5] free[3, 2] free[3] -> [5, 3] by [1, 5]");
  EXPECT_EQ(plan.calls[0].operands[1].storage.kind, Kind::Prepared);
  EXPECT_NE(plan.calls[0].operands[1].storage, plan.calls[1].operands[1].storage);
}

TEST_F(Plans, EqualFormulasAreComputedOnceButEqualWeightsStayApart) {
  const auto x = input({3, 5});
  const Array value = random({5, 2});
  const auto w = constant(value);
  model.node("MatMul", {x, weight({5, 9})});  // dead
  model.output(model.node("Add", {model.node("MatMul", {x, w}), model.node("MatMul", {x, w})}));
  const Plan plan = plan_for(model.node("MatMul", {x, constant(value)}));
  EXPECT_THAT(call_names(plan), ElementsAre("matmul_add", "matmul"));
  EXPECT_THAT(plan.sources, SizeIs(2));
}

TEST_F(Plans, EveryOutputHasACallOfItsOwn) {
  const Array w = random({3});
  const auto x = input(array_of(F32, {2}, {-1, 2}));
  const auto y = relu(x);
  for (const auto& output : {x, constant(w), y, y}) model.output(output);
  const Array positive = array_of(F32, {2}, {0, 2});
  EXPECT_THAT(run_plan(plan(), inputs), ElementsAre(inputs[0], w, positive, positive));
}

/// A random model of small operators. Making every tensor an output prevents all fusion and
/// folding.
class RandomPlans : public Plans {
 protected:
  Array run(uint64_t seed, bool expose_all) {
    restart();
    Random choice(seed);
    const auto values = [&](const Ints& shape) {
      const Array array = random_array(F32, shape, choice.next());
      return choice.chance(0.8) ? constant(array) : input(array);
    };
    std::vector<std::string> tensors{input(random_array(F32, {2, 3, 3, 3}, seed))};
    for (int step = 0; step < 8; ++step) {
      const std::string x = choice.chance(0.8) ? tensors.back() : choice.pick(tensors);
      const Ints pads(4, 1);
      const auto positive = [&] { return model.node("Abs", {values({3})}); };
      const auto reshape = [&](const std::string& from, const Ints& to) {
        return model.node("Reshape", {from, integers(to)});
      };
      const std::vector<std::function<std::string()>> steps = {
          [&] { return model.node("Conv", {x, values({3, 3, 3, 3})}, {{"pads", pads}}); },
          [&] { return model.node("Conv", {x, values({3, 3, 1, 1}), values({3})}); },
          [&] {
            return model.node("MaxPool", {x}, {{"kernel_shape", Ints{3, 3}}, {"pads", pads}});
          },
          [&] { return model.node("MatMul", {x, choice.chance(0.5) ? values({3, 3}) : x}); },
          [&] { return model.node("Add", {x, choice.pick(tensors)}); },
          [&] { return model.node("Add", {values({3, 1}), x}); },
          [&] { return model.node("Add", {x, model.node("GlobalAveragePool", {x})}); },
          [&] { return relu(x); },
          [&] { return model.node("Softmax", {x}, {{"axis", choice.between(0, 3)}}); },
          [&] { return reshape(model.node("Softmax", {reshape(x, {6, 9})}), {2, 3, 3, 3}); },
          [&] { return transpose(x, choice.chance(0.5) ? Ints{0, 2, 3, 1} : Ints{0, 1, 3, 2}); },
          [&] { return reshape(transpose(reshape(x, {9, 6}), {1, 0}), {2, 3, 3, 3}); },
          [&] {
            return model.node("BatchNormalization",
                              {x, values({3}), values({3}), values({3}), positive()},
                              {{"epsilon", 1.0F}});
          }};
      tensors.push_back(choice.pick(steps)());
      if (expose_all) model.output(tensors.back());
    }
    return result(tensors.back());
  }
};

TEST_F(RandomPlans, FusionAndLayoutChangeNoValue) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const Array apart = run(seed, true);
    const Array fused = run(seed, false);
    SCOPED_TRACE(to_string(plan()));
    // Folding reassociates, so errors are in proportion to the largest element.
    double scale = 1;
    sum_over(apart.shape,
             [&](const Ints& i) { return scale = std::max(scale, std::abs(at(apart, i))); });
    const auto normalised = [&](const Array& array) {
      return tabulate(F32, array.shape, [&](const Ints& i) { return at(array, i) / scale; });
    };
    expect_close(normalised(fused), normalised(apart));
  }
}

TEST_F(Plans, KeysIgnoreNamesNodeOrderAndWeightValues) {
  const auto keys = [&](const std::string& prefix, bool reversed) {
    restart();
    const auto x = input({1, 2, 5, 5});
    const auto name = [&](const char* suffix) { return prefix + suffix; };
    const auto limit = weight({});
    std::vector<std::tuple<std::string, std::string, OnnxBuilder::Names>> nodes = {
        {name("a"), "Conv", {x, weight({3, 2, 1, 1})}},
        {name("b"), "Conv", {x, weight({3, 2, 1, 1}), weight({3})}},
        {name("c"), "Add", {name("a"), name("b")}},
        {name("d"), "Clip", {name("c"), limit}}};
    if (reversed) std::ranges::reverse(nodes);
    for (const auto& [output, op, arguments] : nodes) model.named_node("", op, arguments, {output});
    return task_keys(plan_for(name("d")));
  };
  EXPECT_EQ(keys("first_", false), keys("other_", true));
}

TEST_F(Plans, KeysDependOnShapesTypesAndConstness) {
  const auto key = [&](const Ints& shape, DType type, bool is_constant) {
    restart();
    const Array w = random({5, 3}, type);
    const auto x = input(random(shape, type));
    return task_keys(plan_for(model.node("MatMul", {x, is_constant ? constant(w) : input(w)})));
  };
  const auto original = key({6, 5}, F32, true);
  EXPECT_EQ(original, key({2, 1, 3, 5}, F32, true));
  EXPECT_NE(original, key({7, 5}, F32, true));
  EXPECT_NE(original, key({6, 5}, F16, true));
  EXPECT_NE(original, key({6, 5}, F32, false));
}

TEST_F(Plans, OneSymbolicPlanServesEverySize) {
  const Array w = random({3, 2, 3, 3});
  const Array dense = random({3, 4});
  const auto build = [&](const std::vector<OnnxBuilder::Dim>& dims) {
    restart();
    const auto x = model.node("Conv", {model.input("x", F32, dims), constant(w)},
                              {{"pads", Ints(4, 1)}, {"strides", Ints{2, 2}}});
    const auto rows =
        model.node("Reshape", {transpose(relu(x), {0, 2, 3, 1}), integers({0, -1, 3})});
    model.output(model.node("MatMul", {rows, constant(dense)}));
  };
  build({"n", 2, "h", 5});
  const Plan symbolic = plan({{{"h", {1, 9}}}});
  EXPECT_THAT(call_names(symbolic), ElementsAre("conv_relu", "matmul"));
  EXPECT_EQ(symbolic.symbols.at(1).range, (Interval{1, 9}));
  for (const auto& [n, h] : {std::pair{1, 1}, {3, 7}, {2, 4}}) {
    const Plan fixed = plan({{{"n", Interval::point(n)}, {"h", Interval::point(h)}}});
    EXPECT_THAT(fixed.symbols, IsEmpty());
    const Arrays x{random({n, 2, h, 5})};
    expect_close(run_plan(symbolic, x, {n, h})[0], run_plan(fixed, x)[0]);
  }
  EXPECT_THROW(plan({{{"width", {1, 9}}}}), UsageError);
  build({"z", 2, "a", 5});
  EXPECT_EQ(task_keys(plan()), task_keys(symbolic));
}

TEST_F(Plans, ASlotIsReusedAndFitsItsLargestTenant) {
  std::string x = input({2, 3});
  const Ints widths{3, 5, 7, 11, 2, 4};
  for (size_t i = 1; i < widths.size(); ++i) {
    x = model.node("MatMul", {x, weight({widths[i - 1], widths[i]})});
  }
  const Plan plan = plan_for(x);
  EXPECT_THAT(steps_in<program::LayOut>(plan).at(0).bytes, ElementsAre(2 * 11 * 4, 2 * 7 * 4));
}

}  // namespace
}  // namespace hone
