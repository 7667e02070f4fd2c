// Shape arithmetic, and what it needs of a model's symbols.
#include "graph/fixture.h"
#include "hone/ir/printer.h"
#include "support/error_of.h"

namespace hone {
namespace {

using enum DType;
using testing::HasSubstr;

class Symbols : public GraphTest {
 protected:
  std::string vector(const std::string& name, const std::string& symbol) {
    return model.input(name, F32, {symbol});
  }
  std::string op(const std::string& name, const OnnxBuilder::Names& arguments) {
    return model.node(name, arguments);
  }
  std::string joined(const OnnxBuilder::Names& parts) {
    return model.node("Concat", parts, {{"axis", 0}});
  }
  static Array counting(int64_t size) {
    return tabulate(F32, {size}, [](const Ints& i) { return static_cast<double>(i[0]); });
  }
};

TEST_F(Symbols, ShapeArithmeticLeavesNoKernel) {
  const auto x = model.input("x", F32, {"batch", "length", 6});
  const auto shape = op("Shape", {x});
  const auto at = [&](int64_t axis) { return op("Gather", {shape, integers({axis})}); };
  const auto narrow = model.node("Cast", {op("Mul", {at(1), integers({4})})}, {{"to", 6}});
  const auto wide = model.node("Cast", {narrow}, {{"to", 7}});
  const auto wanted = joined({at(0), op("Div", {wide, integers({2})}), integers({-1})});
  const auto chosen = op("Where", {op("Equal", {wanted, integers({-1})}), integers({3}), wanted});
  const Plan planned = plan_for(op("Relu", {op("Reshape", {x, chosen})}));
  EXPECT_EQ(to_string(planned.outputs[0].shape), "[batch, length * 2, 3]");
  EXPECT_EQ(planned.calls.size(), 1);
  EXPECT_EQ(planned.program.variants.size(), 1);
}

TEST_F(Symbols, IntegersDivideTowardsZeroAndAreExact) {
  const auto length = op("Shape", {vector("x", "n")});
  const auto half = op("Div", {op("Sub", {length, integers({4})}), integers({2})});
  const auto odd =
      op("Where", {op("Equal", {length, integers({3})}), integers({9}), integers({5})});
  const Plan planned = plan_for(op("ConstantOfShape", {op("Add", {half, odd})}));
  for (const auto& [n, extent] : {std::pair{1, 4}, {2, 4}, {3, 9}, {4, 5}, {7, 6}}) {
    EXPECT_EQ(run_plan(planned, {counting(n)}, {n})[0].shape, Ints{extent}) << n;
  }
  restart();
  Array large = Array::zeros(I64, {1});
  large.set(0, (int64_t{1} << 60) + 3);
  const auto rest = op("Mod", {constant(large), integers({16})});
  EXPECT_EQ(result(op("ConstantOfShape", {rest})).shape, Ints{3});
}

TEST_F(Symbols, WhatDependsOnASymbolIsComputedWhenRunning) {
  const auto x = vector("x", "n");
  const auto size = model.node("Cast", {op("Size", {x})}, {{"to", 1}});
  const auto scaled = op("Mul", {size, constant(array_of(F32, {}, {10}))});
  const Plan planned = plan_for(op("Add", {x, scaled}));
  expect_close(run_plan(planned, {counting(2)}, {2})[0], array_of(F32, {2}, {20, 21}));
  expect_close(run_plan(planned, {counting(1)}, {1})[0], array_of(F32, {1}, {10}));
}

TEST_F(Symbols, SlicesOfSymbolicExtents) {
  const auto x = vector("x", "n");
  const int64_t far = int64_t{1} << 62;
  model.output(op("Slice", {x, integers({-1}), integers({-far}), "", integers({-2})}));
  model.output(op("Slice", {x, integers({0}), integers({3})}));
  const Plan planned = plan_for(op("Slice", {x, integers({-1}), integers({far})}));
  EXPECT_EQ(run_plan(planned, {counting(0)}, {0}), Arrays(3, counting(0)));
  EXPECT_EQ(run_plan(planned, {counting(5)}, {5}),
            (Arrays{array_of(F32, {3}, {4, 2, 0}), counting(3), array_of(F32, {1}, {4})}));
  EXPECT_EQ(run_plan(planned, {counting(2)}, {2}),
            (Arrays{array_of(F32, {1}, {1}), counting(2), array_of(F32, {1}, {1})}));
}

/// The positions that a Slice takes from `size` elements, in the words of the specification.
std::vector<double> positions_sliced(int64_t size, int64_t start, int64_t end, int64_t step) {
  if (size == 0) return {};
  const int64_t back = step < 0 ? 1 : 0;
  start = std::clamp<int64_t>(start < 0 ? start + size : start, 0, size - back);
  end = std::clamp(end < 0 ? end + size : end, -back, size - back);
  std::vector<double> positions;
  for (int64_t i = start; step > 0 ? i < end : i > end; i += step) {
    positions.push_back(static_cast<double>(i));
  }
  return positions;
}

TEST_F(Symbols, ASliceIsRightAtEverySize) {
  const Ints bounds{-INT32_MAX, -3, -1, 0, 2, int64_t{1} << 62};
  tabulate(F32, {6, 6, 2}, [&](const Ints& choice) {
    const int64_t start = bounds[choice[0]];
    const int64_t end = bounds[choice[1]];
    const int64_t step = choice[2] == 0 ? 1 : -2;
    restart();
    const Plan planned = plan_for(
        op("Slice", {vector("x", "n"), integers({start}), integers({end}), "", integers({step})}));
    for (int64_t n = 0; n <= 6; ++n) {
      SCOPED_TRACE(testing::PrintToString(Ints{n, start, end, step}));
      const std::vector<double> expected = positions_sliced(n, start, end, step);
      expect_close(run_plan(planned, {counting(n)}, {n})[0],
                   array_of(F32, {std::ssize(expected)}, expected));
    }
    return 0;
  });
}

TEST_F(Symbols, ATableLimitsTheLengthThatSlicesIt) {
  const auto x = vector("x", "n");
  const auto positions = op("Slice", {constant(counting(512)), integers({0}), op("Shape", {x})});
  const Plan planned = plan_for(op("Add", {x, positions}));
  EXPECT_EQ(to_string(planned.outputs[0].shape), "[n]");
  EXPECT_EQ(planned.symbols[0].limits, (Interval{0, 512}));
  expect_close(run_plan(planned, {counting(3)}, {3})[0], array_of(F32, {3}, {0, 2, 4}));
  EXPECT_EQ(plan({.dims = {{"n", {4, 900}}}}).symbols[0].range, (Interval{4, 512}));
}

TEST_F(Symbols, ATableLimitsTheLengthThatIndexesIt) {
  const auto x = vector("x", "n");
  const auto scalar = [&](double value) { return constant(array_of(I64, {}, {value})); };
  const auto positions = op("Range", {scalar(0), op("Size", {x}), scalar(1)});
  const Plan planned = plan_for(op("Add", {x, op("Gather", {constant(counting(512)), positions})}));
  EXPECT_THAT(error_of([&] { return run_plan(planned, {counting(513)}, {513}); }),
              HasSubstr("to be below 512"));
  expect_close(run_plan(planned, {counting(3)}, {3})[0], array_of(F32, {3}, {0, 2, 4}));
}

TEST_F(Symbols, AWindowMustFit) {
  const auto x = model.input("x", F32, {1, 1, "n"});
  const auto first = model.node("Conv", {x, weight({1, 1, 3})}, {{"strides", Ints{2}}});
  EXPECT_EQ(plan_for(op("Conv", {first, weight({1, 1, 3})})).symbols[0].limits.min, 7);
}

TEST_F(Symbols, ASymbolThatFollowsFromOthersIsReplaced) {
  const auto both = joined({vector("past", "p"), vector("new", "n")});
  const auto row = [&](const std::string& x) { return op("Unsqueeze", {x, integers({0})}); };
  const auto sum = joined({row(both), row(vector("mask", "total")), row(vector("other", "m"))});
  model.output(op("MatMul", {vector("features", "k"), weight({4, 2})}));
  const Plan planned = plan_for(sum);
  EXPECT_EQ(planned.symbols.size(), 2);
  EXPECT_EQ(to_string(planned.inputs[2].shape), "[p + n]");
  EXPECT_EQ(to_string(planned.inputs[3].shape), "[p + n]");
  EXPECT_EQ(to_string(planned.inputs[4].shape), "[4]");
}

TEST_F(Symbols, OtherEqualitiesBecomeConditions) {
  const auto x = vector("x", "n");
  const auto pairs = op("Reshape", {x, integers({-1, 2})});
  const Plan planned = plan_for(op("Add", {x, op("Reshape", {pairs, integers({-1})})}));
  EXPECT_THAT(error_of([&] { return run_plan(planned, {counting(5)}, {5}); }),
              HasSubstr("node 'Reshape_0' needs n ="));
  expect_close(run_plan(planned, {counting(4)}, {4})[0], array_of(F32, {4}, {0, 2, 4, 6}));
}

TEST_F(Symbols, RefusesShapesThatNeverAgree) {
  const auto x = vector("x", "n");
  model.output(op("Add", {joined({x, weight({3})}), joined({x, weight({2})})}));
  EXPECT_THAT(error(), HasSubstr("do not broadcast"));
}

}  // namespace
}  // namespace hone
