#pragma once
#include <gmock/gmock.h>

#include <functional>

#include "hone/graph/plan.h"
#include "support/onnx_builder.h"
#include "support/scratch_folder.h"

namespace hone {

using Ints = OnnxBuilder::Ints;
using Arrays = std::vector<Array>;
using ElementFunction = std::function<double(const Ints&)>;

/// An array whose element at `i` is `element(i)`.
Array tabulate(DType type, const Ints& shape, const ElementFunction& element);
double at(const Array& array, const Ints& indices);
double sum_over(const Ints& shape, const ElementFunction& term);

/// Expects the same type and shape, and the same elements: floats nearly, with NaN equal to NaN.
void expect_close(const Array& actual, const Array& expected);

/// Runs `plan` through the interpreter, with `sizes` for the model's symbols.
Arrays run_plan(const Plan& plan, const Arrays& inputs, const Ints& sizes = {});

/// The steps of one kind in the plan's first variant.
template <class Kind>
std::vector<Kind> steps_in(const Plan& plan) {
  std::vector<Kind> found;
  program::for_each_step(plan.program.variants.at(0), [&](const program::Step& step) {
    if (const auto* wanted = std::get_if<Kind>(&step)) found.push_back(*wanted);
  });
  return found;
}

const Workload& workload_of(const Plan& plan, size_t call);
/// The name of each call's task.
std::vector<std::string> call_names(const Plan& plan);
std::vector<std::string> task_keys(const Plan& plan);

/// A model under construction, with values for its inputs and a folder to lie in.
class GraphTest : public testing::Test {
 protected:
  /// Begins another model.
  void restart(int64_t opset = 17);
  /// Makes `random` give the same series of values again.
  void rewind() { serial_ = 0; }
  /// Fresh seeded values.
  Array random(const Ints& shape, DType type = DType::F32);
  std::string input(const Array& value);
  std::string constant(const Array& value);
  std::string input(const Ints& shape) { return input(random(shape)); }
  std::string weight(const Ints& shape) { return constant(random(shape)); }
  std::string scalar(DType type, double value) { return constant(array_of(type, {}, {value})); }
  std::string integers(const Ints& values);

  Plan plan(const PlanOptions& options = {});
  /// Makes `tensor` an output, and plans the model.
  Plan plan_for(const std::string& tensor);
  /// Makes `tensor` an output, and runs the model for it.
  Array result(const std::string& tensor);
  void expect(const std::string& tensor, const Ints& shape, const std::vector<double>& values,
              DType type = DType::F32);
  /// The message with which the model, or the file, is refused.
  std::string error();
  static std::string error(const std::filesystem::path& file);

  ScratchFolder folder;
  OnnxBuilder model;
  Arrays inputs;

 private:
  uint64_t serial_ = 0;
};

}  // namespace hone
