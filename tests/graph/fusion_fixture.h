#pragma once
#include "graph/fixture.h"
#include "hone/ir/traverse.h"

namespace hone {

/// Builds a model twice, to compare its fused plan with one that stores every node's result.
class FusionTest : public GraphTest {
 protected:
  /// Begins another model, with the same series of values as every other.
  void start(int64_t opset) {
    restart(opset);
    rewind();
    nodes_.clear();
  }

  std::string node(const std::string& op, const OnnxBuilder::Names& operands,
                   const OnnxBuilder::Attributes& attributes = {}) {
    return nodes_.emplace_back(model.node(op, operands, attributes));
  }

  /// The plan for the tensor that `build` returns. Its values must be those that the model gives
  /// when every node is an output.
  Plan checked_plan(const std::function<std::string()>& build, int64_t opset = 17) {
    start(opset);
    const Array fused = result(build());
    Plan fused_plan = plan();
    for (const std::string& name : nodes_) model.output(name);
    expect_close(fused, run_plan(plan(), inputs).front());
    return fused_plan;
  }

  static void expect_no_divisions(const Plan& plan) {
    for (const Task& task : plan.tasks) {
      const auto check = [&](const Expr& part) {
        const auto* step = part.as<Binary>();
        EXPECT_FALSE(step != nullptr && part.type() == DType::Index &&
                     (step->op == BinaryOp::Div || step->op == BinaryOp::Mod))
            << task.workload.text();
      };
      for (const Stage& stage : task.workload.stages()) visit(stage.value, check);
    }
  }

 private:
  OnnxBuilder::Names nodes_;
};

}  // namespace hone
