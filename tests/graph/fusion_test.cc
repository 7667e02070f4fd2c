// Normalisations, attention and reshaped work: their kernels, their keys and their values.
#include <cmath>

#include "graph/fusion_fixture.h"
#include "hone/ir/printer.h"

namespace hone {
namespace {

using enum DType;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::SizeIs;

/// The ways in which exporters write attention.
struct Spelling {
  bool stacked = false;
  bool scales_first = false;
  bool masked = false;
};

class Fusion : public FusionTest {
 protected:
  std::string scalar(double value) { return GraphTest::scalar(F32, value); }
  std::string reshape(const std::string& x, const Ints& shape) {
    return node("Reshape", {x, integers(shape)});
  }
  std::string transpose(const std::string& x, const Ints& order) {
    return node("Transpose", {x}, {{"perm", order}});
  }
  std::string dense(const std::string& x, int64_t from, int64_t to) {
    return node("Add", {node("MatMul", {x, weight({from, to})}), weight({to})});
  }
  std::string row_mean(const std::string& x) {
    return node("ReduceMean", {x}, {{"axes", Ints{-1}}});
  }
  std::string layer_norm(const std::string& x) {
    return node("LayerNormalization", {x, weight({8}), weight({8})});
  }
  std::string conv(const std::string& x) {
    return node("Conv", {x, weight({6, 6, 3, 3})}, {{"pads", Ints(4, 1)}});
  }

  /// Two heads of four, over `x` of shape [batch, length, 8].
  std::string attention(const std::string& x, const Spelling& spelling, const std::string& mask) {
    const std::string stack = spelling.stacked ? dense(x, 8, 24) : "";
    const auto heads = [&](int64_t part, const Ints& order) {
      const std::string flat = spelling.stacked
                                   ? node("Slice", {stack, integers({part * 8}),
                                                    integers({part * 8 + 8}), integers({2})})
                                   : dense(x, 8, 8);
      const std::string split = transpose(reshape(flat, {0, 0, 2, 4}), order);
      return spelling.scales_first && part < 2 ? node("Mul", {split, scalar(0.5)}) : split;
    };
    std::string scores = node("MatMul", {heads(0, {0, 2, 1, 3}), heads(1, {0, 2, 3, 1})});
    if (!spelling.scales_first) scores = node("Div", {scores, scalar(4)});
    if (spelling.masked) scores = node("Add", {scores, mask});
    std::string weights = node("Softmax", {scores});
    if (spelling.masked) weights = node("Where", {node("IsNaN", {weights}), scalar(0), weights});
    const std::string mixed = node("MatMul", {weights, heads(2, {0, 2, 1, 3})});
    return reshape(transpose(mixed, {0, 2, 1, 3}), {0, 0, 8});
  }

  std::string encoder_layer(const std::string& x, const Spelling& spelling,
                            const std::string& mask) {
    const auto y = layer_norm(node("Add", {dense(attention(x, spelling, mask), 8, 8), x}));
    const auto hidden = node("Tanh", {dense(y, 8, 12)});
    return layer_norm(node("Add", {dense(hidden, 12, 8), y}));
  }

  /// For a batch of two, of which the second is hidden whole.
  std::string mask() {
    const auto visible = input(array_of(Bool, {2, 1, 1, 3}, {1, 0, 1, 0, 0, 0}));
    return node("Where", {visible, scalar(0), scalar(-HUGE_VAL)});
  }
};

TEST_F(Fusion, ANormalisationIsOneKernelBetweenItsProducts) {
  using Norm = std::function<std::string(const std::string&)>;
  const auto divided_by_root = [&](const std::string& x, const std::string& variance) {
    return node("Div", {x, node("Sqrt", {node("Add", {variance, scalar(0.01)})})});
  };
  const auto square = [&](const std::string& x) { return node("Mul", {x, x}); };
  const std::vector<Norm> norms = {
      [&](const auto& x) { return node("Softmax", {x}); },
      [&](const auto& x) { return node("LogSoftmax", {x}); },
      [&](const auto& x) { return layer_norm(x); },
      [&](const auto& x) { return divided_by_root(x, row_mean(square(x))); },
      [&](const auto& x) {
        const auto deviation = node("Sub", {x, row_mean(x)});
        return divided_by_root(deviation, row_mean(node("Pow", {deviation, scalar(2)})));
      },
      [&](const auto& x) {
        return divided_by_root(node("Sub", {x, row_mean(x)}),
                               node("Sub", {row_mean(square(x)), square(row_mean(x))}));
      }};
  for (const Norm& norm : norms) {
    const Plan plan = checked_plan(
        [&] { return dense(node("Relu", {norm(dense(input({2, 3, 5}), 5, 8))}), 8, 7); });
    ASSERT_THAT(plan.calls, SizeIs(3)) << to_string(plan);
    EXPECT_EQ(call_names(plan).front(), "matmul_add");
    EXPECT_EQ(call_names(plan).back(), "matmul_add");
    EXPECT_EQ(to_string(workload_of(plan, 1).results().at(0).shape()), "[6, 8]");
  }
}

TEST_F(Fusion, ANormalisationReadsASliceInPlace) {
  const Plan plan = checked_plan([&] {
    return layer_norm(
        node("Slice", {input({3, 20}), integers({5}), integers({13}), integers({1})}));
  });
  EXPECT_THAT(plan.calls, SizeIs(1));
}

TEST_F(Fusion, AGroupNormIsOneChannelsLastKernel) {
  for (const bool is_spelled_out : {false, true}) {
    const Plan plan = checked_plan(
        [&] {
          std::string x = conv(input({1, 6, 4, 5}));
          if (is_spelled_out) {
            x = node("InstanceNormalization", {reshape(x, {0, 2, -1}), weight({2}), weight({2})});
            x = node("Mul", {reshape(x, {1, 6, 4, 5}), weight({6, 1, 1})});
            x = node("Add", {x, weight({6, 1, 1})});
          } else {
            x = node("GroupNormalization", {x, weight({6}), weight({6})}, {{"num_groups", 2}});
          }
          return conv(node("Mul", {x, node("Sigmoid", {x})}));
        },
        21);
    ASSERT_THAT(plan.calls, SizeIs(3)) << to_string(plan);
    EXPECT_EQ(to_string(workload_of(plan, 1).results().at(0)).substr(4), "f32[20, 2, 3]");
    EXPECT_EQ(to_string(workload_of(plan, 2).operands().at(0).tensor), "x0: f32[4, 5, 6]");
    expect_no_divisions(plan);
  }
}

TEST_F(Fusion, AGeluAfterAReshapeJoinsItsProduct) {
  const auto gate = [&](const std::string& x, const std::string& curve) {
    return node("Mul", {node("Mul", {x, scalar(0.5)}), node("Add", {curve, scalar(1)})});
  };
  const std::vector<std::function<std::string(const std::string&)>> spellings = {
      [&](const auto& x) { return node("Gelu", {x}); },
      [&](const auto& x) { return gate(x, node("Erf", {node("Div", {x, scalar(1.414)})})); },
      [&](const auto& x) {
        const auto cube = node("Mul", {node("Pow", {x, scalar(3)}), scalar(0.0447)});
        return gate(x, node("Tanh", {node("Mul", {node("Add", {x, cube}), scalar(0.798)})}));
      }};
  for (const auto& gelu : spellings) {
    const Plan plan = checked_plan(
        [&] {
          const auto rows = reshape(dense(input({6, 5}), 5, 8), {2, 3, 8});
          return dense(reshape(gelu(rows), {6, 8}), 8, 7);
        },
        20);
    ASSERT_THAT(plan.calls, SizeIs(2)) << to_string(plan);
    EXPECT_EQ(call_names(plan).back(), "matmul_add");
    EXPECT_EQ(to_string(workload_of(plan, 0).results().at(0).shape()), "[6, 8]");
  }
}

TEST_F(Fusion, AttentionIsOneKernelHoweverItIsSpelled) {
  for (unsigned bits = 0; bits < 8; ++bits) {
    const Spelling spelling{(bits & 1U) != 0, (bits & 2U) != 0, (bits & 4U) != 0};
    const Plan plan =
        checked_plan([&] { return dense(attention(input({2, 3, 8}), spelling, mask()), 8, 5); });
    ASSERT_THAT(plan.calls, SizeIs(spelling.stacked ? 3 : 5)) << to_string(plan);
    EXPECT_EQ(to_string(plan.tasks.back().workload.operands().at(0).tensor), "x0: f32[6, 8]");
    expect_no_divisions(plan);
  }
}

TEST_F(Fusion, StackedAttentionReadsThreeWindowsOfOneTensor) {
  const Plan plan =
      checked_plan([&] { return attention(input({2, 3, 8}), {.stacked = true}, ""); });
  ASSERT_THAT(plan.calls, SizeIs(2));
  Ints offsets;
  for (const Argument& operand : plan.calls[1].operands) {
    if (operand.storage == plan.calls[0].results[0].storage) {
      offsets.push_back(operand.offset.as_int().value_or(-1));
    }
  }
  EXPECT_THAT(offsets, ElementsAre(0, 8, 16));
}

TEST_F(Fusion, LayersShareTheirTasksAndTheirMask) {
  const auto encoder = [&](int layers) {
    return checked_plan([&] {
      const std::string bias = mask();
      std::string x = input({2, 3, 8});
      for (int i = 0; i < layers; ++i) x = encoder_layer(x, {false, true, true}, bias);
      return x;
    });
  };
  const Plan two = encoder(2);
  const Plan three = encoder(3);
  EXPECT_THAT(two.calls, SizeIs(1 + 2 * 9)) << to_string(two);
  EXPECT_THAT(three.calls, SizeIs(1 + 3 * 9));
  EXPECT_EQ(task_keys(two), task_keys(three));
}

TEST_F(Fusion, SymbolicShapesFuseAsFixedOnesDo) {
  for (const bool stacked : {false, true}) {
    const auto build = [&](const std::string& batch, const std::string& length) {
      start(17);
      model.output(encoder_layer(model.input("x", F32, {batch, length, 8}), {stacked, true}, ""));
    };
    build("batch", "length");
    const Plan symbolic = plan();
    const Plan fixed = plan({{{"batch", Interval::point(2)}, {"length", Interval::point(3)}}});
    EXPECT_EQ(call_names(symbolic), call_names(fixed));
    const Arrays x{random({2, 3, 8})};
    expect_close(run_plan(symbolic, x, {2, 3})[0], run_plan(fixed, x)[0]);
    expect_no_divisions(symbolic);

    EXPECT_EQ(to_string(workload_of(symbolic, 0).operands().at(0).tensor), "x0: f32[n0, 8]");
    EXPECT_EQ(to_string(symbolic.calls[0].symbols), "[batch * length]");
    build("z", "a");
    EXPECT_EQ(task_keys(plan()), task_keys(symbolic));
  }
}

TEST_F(Fusion, ALookUpJoinsANormButNotAProduct) {
  const auto embedded = [&] {
    return node("Gather", {weight({5, 8}), input(array_of(I64, {3}, {4, 0, 2}))});
  };
  EXPECT_THAT(checked_plan([&] { return layer_norm(embedded()); }).calls, SizeIs(1));
  EXPECT_THAT(call_names(checked_plan([&] { return dense(embedded(), 8, 2); })),
              ElementsAre("gather", "matmul_add"));
}

TEST_F(Fusion, RepeatedSquaringIsCutBeforeItsFormulaExplodes) {
  const Plan plan = checked_plan([&] {
    std::string x = input({3});
    for (int i = 0; i < 28; ++i) x = node("Mul", {x, x});
    return x;
  });
  EXPECT_THAT(plan.calls, SizeIs(4));
}

TEST_F(Fusion, HalvesAreStoredAsHalvesAndSummedAsFloats) {
  const Plan plan = checked_plan([&] {
    const auto product =
        node("MatMul", {input(random({3, 5}, F16)), constant(random({5, 4}, F16))});
    return node("Softmax", {product});
  });
  ASSERT_THAT(plan.calls, SizeIs(2));
  for (const Task& task : plan.tasks) {
    EXPECT_EQ(task.workload.results().at(0).type(), F16);
    for (const Stage& stage : task.workload.stages()) {
      if (stage.is_reduction()) {
        EXPECT_THAT(to_string(stage.tensor), Not(HasSubstr("f16")));
      }
    }
  }
}

}  // namespace
}  // namespace hone
