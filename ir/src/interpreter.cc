#include "hone/ir/interpreter.h"

#include <unordered_map>

#include "defining_loops.h"
#include "hone/core/fail.h"
#include "interpreter_state.h"

namespace hone {

int64_t evaluate(const Expr& index, std::span<const Var> variables,
                 std::span<const int64_t> values) {
  if (const auto known = index.as_int()) return *known;
  return InterpreterState(variables, values).index(index);
}

Array allocate(const Tensor& tensor, std::span<const Var> symbols, std::span<const int64_t> sizes) {
  return InterpreterState(symbols, sizes).allocate(tensor).front();
}

std::vector<Array> interpret(const Workload& workload, const std::vector<Array>& operands,
                             std::span<const int64_t> sizes) {
  ensure(operands.size() == workload.operands().size(), "{} operands were given for {}",
         operands.size(), workload.operands().size());
  InterpreterState state(workload.symbols(), sizes);
  std::unordered_map<Tensor, std::vector<Array>> arrays;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Tensor& tensor = workload.operands()[i].tensor;
    state.bind(tensor, arrays[tensor] = {operands[i]}, true);
  }
  for (const Stage& stage : workload.stages())
    state.bind(stage.tensor, arrays[stage.tensor] = state.allocate(stage.tensor), false);
  run(defining_loops(workload.stages()), state);
  std::vector<Array> results;
  for (const Tensor& result : workload.results())
    results.push_back(std::move(arrays.at(result).front()));
  return results;
}

void interpret(const LoopNest& nest, std::vector<Array>& buffers, std::span<const int64_t> sizes) {
  InterpreterState state(nest.symbols, sizes);
  const std::vector<bool> used = used_buffers(nest);
  for (size_t i = 0; i < nest.buffers.size(); ++i) {
    if (used[i]) state.bind(nest.buffers[i], {&buffers.at(i), 1}, true);
  }
  run(nest.body, state);
}

}  // namespace hone
