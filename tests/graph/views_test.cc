// The operators that rearrange elements, or make them from shapes.
#include "graph/fixture.h"

namespace hone {
namespace {

using enum DType;
using testing::HasSubstr;

class Views : public GraphTest {
 protected:
  /// An input whose elements are 0, 1, 2, ...
  std::string counting(const Ints& shape) {
    double next = 0;
    return input(tabulate(F32, shape, [&](const Ints&) { return next++; }));
  }
  std::string exact(int64_t value) {
    Array array = Array::zeros(I64, {1});
    array.set(0, value);
    return constant(array);
  }
};

TEST_F(Views, ShapeAndSize) {
  const auto x = input({2, 3, 4});
  expect(model.node("Shape", {x}), {3}, {2, 3, 4}, I64);
  expect(model.node("Shape", {x}, {{"start", -2}, {"end", 9}}), {2}, {3, 4}, I64);
  expect(model.node("Shape", {x}, {{"start", 2}, {"end", 1}}), {0}, {}, I64);
  expect(model.node("Size", {x}), {}, {24}, I64);
}

TEST_F(Views, Range) {
  const auto range = [&](DType type, double start, double limit, double delta) {
    return model.node("Range", {scalar(type, start), scalar(type, limit), scalar(type, delta)});
  };
  expect(range(I64, 3, 10, 3), {3}, {3, 6, 9}, I64);
  expect(range(I32, 10, 4, -2), {3}, {10, 8, 6}, I32);
  expect(range(I64, 5, 5, 1), {0}, {}, I64);
  expect(range(F32, 1, 2.1, 0.5), {3}, {1, 1.5, 2});
  model.output(range(I64, 0, 5, 0));
  EXPECT_THAT(error(), HasSubstr("delta cannot be 0"));
}

TEST_F(Views, ConstantOfShape) {
  expect(model.node("ConstantOfShape", {integers({2, 1})}), {2, 1}, {0, 0});
  expect(model.node("ConstantOfShape", {integers({})}, {{"value", array_of(I32, {1}, {7})}}), {},
         {7}, I32);
}

TEST_F(Views, SqueezeAndUnsqueeze) {
  const auto x = counting({1, 2, 1});
  expect(model.node("Squeeze", {x}), {2}, {0, 1});
  expect(model.node("Squeeze", {x, integers({-1})}), {1, 2}, {0, 1});
  expect(model.node("Unsqueeze", {x, integers({-1, 1})}), {1, 1, 2, 1, 1}, {0, 1});
  restart(11);
  const auto y = counting({1, 2, 1});
  expect(model.node("Squeeze", {y}, {{"axes", Ints{0}}}), {2, 1}, {0, 1});
  expect(model.node("Unsqueeze", {y}, {{"axes", Ints{0}}}), {1, 1, 2, 1}, {0, 1});
  model.output(model.node("Squeeze", {y}, {{"axes", Ints{1}}}));
  EXPECT_THAT(error(), HasSubstr("cannot squeeze axis 1"));
}

TEST_F(Views, Slice) {
  const auto x = counting({5});
  const auto slice = [&](int64_t start, int64_t end, int64_t step) {
    return model.node("Slice", {x, exact(start), exact(end), "", exact(step)});
  };
  expect(slice(1, INT64_MAX, 2), {2}, {1, 3});
  expect(slice(-9, -3, 1), {2}, {0, 1});
  expect(slice(INT64_MAX, INT64_MIN, -2), {3}, {4, 2, 0});
  expect(slice(-2, 0, -1), {3}, {3, 2, 1});
  expect(slice(3, INT64_MIN, INT64_MIN), {1}, {3});
  expect(slice(7, 9, 1), {0}, {});
  restart(9);
  expect(model.node("Slice", {counting({2, 3})},
                    {{"starts", Ints{1}}, {"ends", Ints{9}}, {"axes", Ints{1}}}),
         {2, 2}, {1, 2, 4, 5});
}

TEST_F(Views, Split) {
  model.named_node("even", "Split", {counting({2, 2})}, {"a", "b"}, {{"axis", -1}});
  expect("b", {2, 1}, {1, 3});
  model.named_node("listed", "Split", {counting({3}), integers({1, 0, 2})}, {"c", "d", "e"});
  expect("d", {0}, {});
  expect("e", {2}, {1, 2});
  restart(18);
  model.named_node("uneven", "Split", {counting({5})}, {"a", "b"}, {{"num_outputs", 2}});
  expect("b", {2}, {3, 4});
  restart(11);
  model.named_node("old", "Split", {counting({5})}, {"a", "b"}, {{"split", Ints{4, 1}}});
  expect("b", {1}, {4});
  model.named_node("odd", "Split", {counting({5})}, {"c", "d"});
  EXPECT_THAT(error(), HasSubstr("cannot split an extent of 5"));
}

TEST_F(Views, Concat) {
  const auto x = counting({2, 2});
  expect(model.node("Concat", {x, counting({2, 0}), counting({2, 1}), x}, {{"axis", -1}}), {2, 5},
         {0, 1, 0, 0, 1, 2, 3, 1, 2, 3});
  model.output(model.node("Concat", {x, counting({2, 3})}, {{"axis", 0}}));
  EXPECT_THAT(error(), HasSubstr("cannot join"));
}

TEST_F(Views, ExpandAndTile) {
  expect(model.node("Expand", {counting({2, 1}), integers({1, 1, 2})}), {1, 2, 2}, {0, 0, 1, 1});
  expect(model.node("Tile", {counting({1, 2}), integers({2, 2})}), {2, 4},
         {0, 1, 0, 1, 0, 1, 0, 1});
  expect(model.node("Tile", {counting({2}), integers({0})}), {0}, {});
}

TEST_F(Views, DepthAndSpace) {
  const auto x = counting({1, 8, 1, 1});
  expect(model.node("DepthToSpace", {x}, {{"blocksize", 2}}), {1, 2, 2, 2},
         {0, 2, 4, 6, 1, 3, 5, 7});
  expect(model.node("DepthToSpace", {x}, {{"blocksize", 2}, {"mode", "CRD"}}), {1, 2, 2, 2},
         {0, 1, 2, 3, 4, 5, 6, 7});
  expect(model.node("SpaceToDepth", {counting({1, 2, 2, 2})}, {{"blocksize", 2}}), {1, 8, 1, 1},
         {0, 4, 1, 5, 2, 6, 3, 7});
}

TEST_F(Views, DropoutDropsNothing) {
  model.named_node("dropout", "Dropout", {counting({2}), scalar(F32, 0.5)}, {"y", "mask"});
  expect("y", {2}, {0, 1});
  expect("mask", {2}, {1, 1}, Bool);
  model.output(model.node("Dropout", {"y", scalar(F32, 0.5), scalar(Bool, 1)}));
  EXPECT_THAT(error(), HasSubstr("training mode"));
}

TEST_F(Views, FillsAndBroadcastsAreNotStored) {
  const auto shape = integers({512, 512});
  const auto fill = model.node("ConstantOfShape", {shape}, {{"value", array_of(F32, {1}, {2})}});
  const auto rows = model.node("Abs", {model.node("Expand", {weight({512}), shape})});
  model.output(model.node("Add", {input({512, 512}), model.node("Mul", {rows, fill})}));
  const Plan planned = plan();
  EXPECT_EQ(planned.calls.size(), 1);
  for (const TensorInfo& prepared : planned.prepared) {
    EXPECT_EQ(element_count(prepared.shape).as_int(), 512);
  }
}

}  // namespace
}  // namespace hone
