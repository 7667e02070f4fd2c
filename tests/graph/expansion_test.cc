// Functions, branches, loops and sequences, which all give way to plain formulas.
#include "graph/fixture.h"

namespace hone {
namespace {

using enum DType;
using testing::AllOf;
using testing::HasSubstr;
using Reference = OnnxBuilder::Reference;

class Expansion : public GraphTest {
 protected:
  Expansion() {
    inputs.push_back(array_of(F32, {2}, {-1, 2}));
    model.input("x", F32, {2});
  }

  /// A body whose one node computes "out".
  static OnnxBuilder applying(const std::string& op, const OnnxBuilder::Names& arguments,
                              const OnnxBuilder::Attributes& attributes = {}) {
    OnnxBuilder body;
    body.named_node("inner", op, arguments, {"out"}, attributes);
    body.output("out");
    return body;
  }
  /// A Loop's body that adds "x" to what it carries, and goes on while its count is below `last`.
  static OnnxBuilder::Subgraph accumulating(double last) {
    OnnxBuilder body;
    body.input("count", I64, {});
    body.input("going", Bool, {});
    body.input("sum", F32, {2});
    body.output(body.node("Less", {"count", body.constant("last", array_of(I64, {}, {last}))}));
    body.output(body.node("Add", {"sum", "x"}));
    body.output("count");
    return body.subgraph();
  }
};

TEST_F(Expansion, AttributesPassThroughNestedFunctions) {
  model.function("Leak", {"in"}, {"out"},
                 applying("LeakyRelu", {"in"}, {{"alpha", Reference{"a"}}}), {{"a", 0.5F}});
  model.function("Outer", {"in"}, {"out"}, applying("local.Leak", {"in"}, {{"a", Reference{"b"}}}));
  expect(model.node("local.Outer", {"x"}, {{"b", 3.0F}}), {2}, {-3, 2});
  expect(model.node("local.Outer", {"x"}), {2}, {-0.5, 2});
}

TEST_F(Expansion, OverloadsDifferAndFunctionsHaveTheirOwnOpsets) {
  OnnxBuilder old(9);
  old.named_node("inner", "Slice", {"in"}, {"out"}, {{"starts", Ints{1}}, {"ends", Ints{2}}});
  model.function("F:old", {"in"}, {"out"}, old);
  model.function("F", {"in", "low"}, {"out"}, applying("Clip", {"in", "low"}));
  expect(model.node("local.F:old", {"x"}), {1}, {2});
  expect(model.node("local.F", {"x", scalar(F32, 0)}), {2}, {0, 2});
  expect(model.node("local.F", {"x"}), {2}, {-1, 2});
}

TEST_F(Expansion, AFunctionMayReturnAValueTwiceOrPassOneThrough) {
  model.function("F", {"in", "w"}, {"out", "out", "w"}, applying("Abs", {"in"}));
  const Array w = random({3});
  model.named_node("call", "local.F", {"x", constant(w)}, {"a", "b", "c"});
  for (const char* name : {"a", "b", "c"}) model.output(name);
  const Array magnitudes = array_of(F32, {2}, {1, 2});
  EXPECT_EQ(run_plan(plan(), inputs), (Arrays{magnitudes, magnitudes, w}));
}

TEST_F(Expansion, AnErrorNamesTheCallAndTheNode) {
  model.function("F", {"in"}, {"out"}, applying("Add", {"in", "x"}));
  model.named_node("call", "local.F", {"x"}, {"y"});
  model.output("y");
  EXPECT_THAT(error(), HasSubstr("node 'call/inner' (Add): nothing defines tensor 'x'"));
}

TEST_F(Expansion, ListsUnsupportedOperatorsWithinFunctionsAndBranches) {
  model.function("F", {"in"}, {"out"}, applying("Frobnicate", {"in"}));
  model.output(model.node("If", {scalar(Bool, 1)},
                          {{"then_branch", applying("local.F", {"x"}).subgraph()},
                           {"else_branch", applying("Twiddle", {"x"}).subgraph()}}));
  EXPECT_THAT(error(), AllOf(HasSubstr("Frobnicate: inner"), HasSubstr("Twiddle: inner")));
}

TEST_F(Expansion, RefusesRecursion) {
  model.function("F", {"in"}, {"out"}, applying("local.G", {"in"}));
  model.function("G", {"in"}, {"out"}, applying("local.F", {"in"}));
  model.output(model.node("local.F", {"x"}));
  EXPECT_THAT(error(), HasSubstr("function 'local.F' is recursive"));
}

TEST_F(Expansion, RefusesFunctionsThatDoubleOrNestWithoutEnd) {
  model.function("F0", {"in"}, {"out"}, applying("Relu", {"in"}));
  for (int level = 1; level <= 70; ++level) {
    const std::string inner = "local.F" + std::to_string(level - 1);
    OnnxBuilder body = applying(inner, {"half"});
    body.named_node("first", inner, {"in"}, {"half"});
    model.function("F" + std::to_string(level), {"in"}, {"out"}, body);
  }
  const OnnxBuilder functions = model;
  model.output(model.node("local.F40", {"x"}));
  EXPECT_THAT(error(), HasSubstr("expands to more than 100000 nodes"));
  model = functions;
  model.output(model.node("local.F70", {"x"}));
  EXPECT_THAT(error(), HasSubstr("nest more than 64 deep"));
}

TEST_F(Expansion, IfTakesOneBranch) {
  const auto branch = [&](const std::string& condition) {
    return model.node("If", {condition},
                      {{"then_branch", applying("Abs", {"later"}).subgraph()},
                       {"else_branch", applying("Relu", {"later"}).subgraph()}});
  };
  const auto taken = branch(model.node("Equal", {model.node("Size", {"x"}), scalar(I64, 2)}));
  model.named_node("later", "Add", {"x", "x"}, {"later"});
  expect(taken, {2}, {2, 4});
  expect(branch(scalar(Bool, 0)), {2}, {0, 4});
  expect(branch(input(array_of(Bool, {}, {0}))), {2}, {0, 4});
  inputs.back() = array_of(Bool, {}, {1});
  expect_close(run_plan(plan(), inputs).back(), array_of(F32, {2}, {2, 4}));
}

TEST_F(Expansion, ALoopEndsByItsCountOrItsCondition) {
  model.named_node("counted", "Loop", {scalar(I64, 3), "", "x"}, {"a", "counts"},
                   {{"body", accumulating(9)}});
  expect("a", {2}, {-4, 8});
  expect("counts", {3}, {0, 1, 2}, I64);
  model.named_node("tested", "Loop", {"", scalar(Bool, 1), "x"}, {"b"},
                   {{"body", accumulating(1)}});
  expect("b", {2}, {-3, 6});
}

TEST_F(Expansion, ALongLoopIsNotWrittenOut) {
  const auto sum = model.node("Loop", {scalar(I64, 1e15), "", "x"}, {{"body", accumulating(5000)}});
  expect(sum, {2}, {-5002, 10004});
  EXPECT_EQ(steps_in<program::While>(plan()).size(), 1);
}

TEST_F(Expansion, Sequences) {
  const auto parts = model.node("SplitToSequence", {"x"}, {{"keepdims", 0}});
  const auto longer = model.node("SequenceInsert", {parts, scalar(F32, 7), scalar(I64, -1)});
  expect(model.node("ConcatFromSequence", {longer}, {{"axis", 0}, {"new_axis", 1}}), {3},
         {-1, 7, 2});
  expect(model.node("SequenceAt", {model.node("SequenceErase", {longer}), scalar(I64, -1)}), {},
         {7});
  expect(model.node("SequenceLength", {model.node("SequenceEmpty", {})}), {}, {0}, I64);
  const auto twice = model.node("Identity", {model.node("SequenceConstruct", {"x", "x"})});
  const auto four = model.node("ConcatFromSequence", {twice}, {{"axis", 0}});
  const auto threes = model.node("SplitToSequence", {four, scalar(I64, 3)});
  expect(model.node("SequenceAt", {threes, scalar(I64, 1)}), {1}, {2});
  model.output(model.node("SequenceAt", {parts, scalar(I64, 2)}));
  EXPECT_THAT(error(), HasSubstr("position 2 is outside a sequence of 2"));
}

TEST_F(Expansion, RefusesWhatANodeDoesNotRead) {
  model.function("F", {"in"}, {"out"}, applying("LeakyRelu", {"in"}, {{"alpha", Reference{"a"}}}));
  const OnnxBuilder::Subgraph branch = applying("Abs", {"x"}).subgraph();
  const std::string yes = scalar(Bool, 1);
  const std::string zero = scalar(I64, 0);
  const std::string items = model.node("SequenceConstruct", {"x"});
  const OnnxBuilder start = model;
  const auto refusal = [&](const std::string& op, const OnnxBuilder::Names& arguments,
                           const OnnxBuilder::Attributes& attributes) {
    model = start;
    model.output(model.node(op, arguments, attributes));
    return error();
  };
  const auto names_it = HasSubstr("its attribute 'odd' is not supported");
  EXPECT_THAT(refusal("local.F", {"x"}, {{"a", 2.0F}, {"odd", 1}}), names_it);
  EXPECT_THAT(refusal("If", {yes}, {{"then_branch", branch}, {"else_branch", branch}, {"odd", 1}}),
              names_it);
  EXPECT_THAT(refusal("Loop", {"", yes, "x"}, {{"body", accumulating(1)}, {"odd", branch}}),
              names_it);
  EXPECT_THAT(refusal("Relu", {"x"}, {{"odd", branch}}), names_it);
  EXPECT_THAT(refusal("Identity", {items}, {{"odd", 1}}), names_it);
  EXPECT_THAT(refusal("SequenceAt", {items, zero}, {{"odd", 1}}), names_it);
  EXPECT_THAT(refusal("SequenceLength", {items, "x"}, {}), HasSubstr("its input 1, 'x', is not"));
}

TEST_F(Expansion, AcceptsAttributesThatHaveNoEffect) {
  model.function("F", {"in"}, {"out"}, applying("Abs", {"in"}), {{"unused", 1}});
  expect(model.node("local.F", {"x"}, {{"unused", 2}, {"__note", 3}}), {2}, {1, 2});
  expect(model.node("SequenceLength", {model.node("SequenceEmpty", {}, {{"dtype", 7}})}), {}, {0},
         I64);
  const auto parts = model.node("SplitToSequence", {"x", scalar(I64, 1)}, {{"keepdims", 0}});
  expect(model.node("SequenceAt", {parts, scalar(I64, 1)}), {1}, {2});
}

TEST_F(Expansion, RefusesAbsurdExtentsThatAreComputed) {
  model.output(model.node("Tile", {"x", integers({int64_t{1} << 40})}));
  EXPECT_THAT(error(), HasSubstr("more than 2^40 elements"));
}

}  // namespace
}  // namespace hone
