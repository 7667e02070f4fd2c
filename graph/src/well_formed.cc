#include "well_formed.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "formula.h"
#include "hone/core/fail.h"
#include "hone/ir/printer.h"

namespace hone {
namespace {

using Variables = std::unordered_set<Var>;

/// Follows the definitions of a graph, a kernel or a plan.
class Checker {
 public:
  Checker(std::string place, const std::vector<Var>& symbols)
      : place_(std::move(place)), symbols_(symbols.begin(), symbols.end()) {}

  void check(const std::vector<Expr>& exprs, std::string_view role,
             const Variables& axes = {}) const {
    for (const Expr& expr : exprs) {
      for (const Var& var : variables_in(expr)) {
        ensure(symbols_.contains(var) || axes.contains(var),
               "{}: variable {} is used but not defined, in {}", place_, var, role);
      }
    }
  }

  void check_type(const Tensor& tensor, std::string_view role) const {
    const std::string where = fmt::format("the type of {} '{}'", role, tensor.name());
    check(tensor.shape(), where);
    check(tensor.strides(), where);
  }

  void check_defined(const Tensor& tensor) const {
    ensure(tensors_.contains(tensor) || is_empty(tensor.shape()),
           "{}: tensor '{}' is used before it is defined", place_, tensor.name());
  }

  void define(const Tensor& tensor) {
    check_type(tensor, "tensor");
    ensure(tensors_.insert(tensor).second, "{}: tensor '{}' is defined twice", place_,
           tensor.name());
  }

  void define(const Stage& stage) {
    const Tensor& tensor = stage.tensor;
    const std::string role = fmt::format("the formula of '{}'", tensor.name());
    Variables axes(stage.axes.begin(), stage.axes.end());
    axes.insert(stage.reduced.begin(), stage.reduced.end());
    ensure(axes.size() == stage.axes.size() + stage.reduced.size() &&
               std::ranges::none_of(axes, &Var::is_symbol),
           "{}: {} has an axis twice, or a symbol for an axis", place_, role);
    check(extents_of(stage.reduced), role);
    check({stage.value}, role, axes);
    for (const Tensor& input : stage.inputs()) {
      if (!stage.scan_axis) check_defined(input);  // a workload verifies what its scans read
    }
    define(tensor);
    ensure(stage.value.type() == tensor.type() &&
               std::ranges::equal(extents_of(stage.axes), tensor.shape(), provably_equal),
           "{}: {} gives {}{}, not {}{}", place_, role, stage.value.type(), extents_of(stage.axes),
           tensor.type(), tensor.shape());
  }

 private:
  std::string place_;
  Variables symbols_;
  std::unordered_set<Tensor> tensors_;
};

KernelParts parts_of(std::string name, const Workload& workload) {
  KernelParts parts{std::move(name), workload.symbols(), {}, workload.stages(), workload.results()};
  for (const Operand& operand : workload.operands()) parts.operands.push_back(operand.tensor);
  return parts;
}

void check_call(const Call& call, const Task& task, const Checker& checker) {
  const Workload& workload = task.workload;
  ensure(call.operands.size() == workload.operands().size() &&
             call.results.size() == workload.results().size() &&
             call.symbols.size() == workload.symbols().size(),
         "a call of {} has the wrong number of operands, results or symbols", task.name);
  const std::string role = "a call of " + task.name;
  checker.check(call.symbols, role);
  for (const Argument& argument : call.operands) checker.check({argument.offset}, role);
  for (const Argument& argument : call.results) checker.check({argument.offset}, role);
}

}  // namespace

void check_well_formed(const Graph& graph, std::string_view pass) {
  Checker checker(fmt::format("after {}", pass), graph.symbols);
  for (const Tensor& input : graph.inputs) checker.define(input);
  for (const Tensor& capture : graph.captures) checker.define(capture);
  for (const Control& control : graph.controls) {
    for (const Tensor& result : control.results) checker.define(result);
  }
  for (const Cache& cache : graph.caches) {
    for (const Tensor& memory : cache.before) checker.define(memory);
  }
  for (const auto& source : graph.sources) checker.define(source.first);
  for (const Definition& definition : graph.definitions) checker.define(definition.stage);
  for (const GraphOutput& output : graph.outputs) {
    checker.check(output.info.shape, fmt::format("the type of output '{}'", output.info.name));
    checker.check_defined(output.tensor);
  }
}

void check_well_formed(const std::vector<KernelParts>& kernels, const std::vector<Var>& model) {
  std::unordered_map<Var, std::string> owners;
  for (const Var& symbol : model) owners.emplace(symbol, "the model");
  for (const KernelParts& kernel : kernels) {
    const std::string place = "kernel " + kernel.name;
    for (const Var& symbol : kernel.symbols) {
      const auto [owner, is_first] = owners.emplace(symbol, place);
      ensure(is_first, "symbol {} is shared between {} and {}", symbol, owner->second, place);
    }
    Checker checker(place, kernel.symbols);
    for (const Tensor& result : kernel.results) checker.check_type(result, "result");
    for (const Tensor& operand : kernel.operands) checker.define(operand);
    for (const Stage& stage : kernel.stages) checker.define(stage);
    for (const Tensor& result : kernel.results) checker.check_defined(result);
  }
}

void check_well_formed(const Plan& plan) {
  std::vector<KernelParts> kernels;
  kernels.reserve(plan.tasks.size() + plan.preparations.size());
  for (const Task& task : plan.tasks) kernels.push_back(parts_of(task.name, task.workload));
  for (const Preparation& preparation : plan.preparations) {
    ensure(preparation.workload.symbols().empty(), "a preparation of weights has symbols");
    kernels.push_back(parts_of("preparation", preparation.workload));
  }
  std::vector<Var> symbols;
  symbols.reserve(plan.positions.size());
  for (const auto& [symbol, position] : plan.positions) symbols.push_back(symbol);
  check_well_formed(kernels, symbols);

  const Checker checker("the plan", symbols);

  for (const auto* tensors : {&plan.inputs, &plan.outputs, &plan.prepared}) {
    for (const TensorInfo& info : *tensors) {
      checker.check(info.shape, fmt::format("the type of '{}'", info.name));
    }
  }

  for (const Call& call : plan.calls) check_call(call, plan.tasks.at(call.task), checker);
}

}  // namespace hone
