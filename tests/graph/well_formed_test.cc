#include "well_formed.h"

#include <gmock/gmock.h>

#include "hone/core/fail.h"

namespace hone {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// y[i] = x[i] + x[i], over a symbol `n`, as a kernel and as a graph.
struct Doubling {
  Var n = Var::symbol("n");
  Tensor x{"x", DType::F32, {n}};
  Stage y = compute("y", {n}, [&](const Indices& i) { return x(i) + x(i); });
  KernelParts kernel{"double", {n}, {x}, {y}, {y.tensor}};
  Graph graph{.symbols = {n},
              .inputs = {x},
              .definitions = {{y}},
              .outputs = {{{"y", DType::F32, {n}}, y.tensor}}};
};

auto reports(const std::string& fault, const std::string& place) {
  return ThrowsMessage<Bug>(AllOf(HasSubstr(fault), HasSubstr(place)));
}

class WellFormed : public testing::Test, protected Doubling {
 protected:
  const Var stray = Var::symbol("stray");
  const std::string undefined = "variable stray is used but not defined";
  const std::function<void()> check_graph = [&] { check_well_formed(graph, "some_pass"); };
  const std::function<void()> check_kernel = [&] { check_well_formed({kernel}, {}); };
};

TEST_F(WellFormed, CatchesAnUndefinedVariableInAFormula) {
  check_graph();
  check_kernel();
  graph.definitions[0].stage.value = kernel.stages[0].value = cast(DType::F32, stray);
  EXPECT_THAT(check_graph, reports(undefined, "after some_pass"));
  EXPECT_THAT(check_kernel, reports(undefined, "kernel double"));
}

TEST_F(WellFormed, CatchesAnUndefinedVariableInAResultType) {
  kernel.stages = {compute("y", {stray}, [&](const Indices& /*i*/) { return x(0); })};
  kernel.results = {kernel.stages[0].tensor};
  graph.outputs[0].info.shape = {stray};
  EXPECT_THAT(check_kernel, reports(undefined, "the type of result 'y'"));
  EXPECT_THAT(check_graph, reports(undefined, "the type of output 'y'"));
}

TEST_F(WellFormed, CatchesATensorThatIsReadBeforeItIsDefined) {
  graph.inputs.clear();
  EXPECT_THAT(check_graph, reports("used before it is defined", "'x'"));
}

TEST_F(WellFormed, CatchesASymbolThatTwoKernelsShare) {
  const Workload workload({{x}}, {y}, {y.tensor}, {n});
  Plan plan{.tasks = {{workload, "first"}, {Workload({{x}}, {y}, {y.tensor}, {n}), "second"}}};
  check_well_formed(plan);
  plan.tasks[1].workload = workload;
  EXPECT_THAT([&] { check_well_formed(plan); },
              reports("is shared", "between kernel first and kernel second"));
  EXPECT_THAT([&] { check_well_formed({kernel}, {n}); }, reports("is shared", "the model"));
}

TEST_F(WellFormed, CatchesACallThatPassesAnUndefinedSymbol) {
  Plan plan{.symbols = {{n}},
            .tasks = {{Workload({{x}}, {y}, {y.tensor}, {n}), "double"}},
            .calls = {{0, {Argument{}}, {Argument{}}, {n}}},
            .positions = {{n, 0}}};
  check_well_formed(plan);
  plan.calls[0].symbols = {stray};
  EXPECT_THAT([&] { check_well_formed(plan); }, reports(undefined, "a call of double"));
}

}  // namespace
}  // namespace hone
