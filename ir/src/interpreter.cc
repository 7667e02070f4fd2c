#include "hone/ir/interpreter.h"

#include <unordered_map>

#include "fold.h"
#include "hone/core/fail.h"
#include "hone/core/overloaded.h"

namespace hone {
namespace {

class Machine {
 public:
  Machine(std::span<const Var> variables, std::span<const int64_t> values) {
    ensure(variables.size() == values.size(), "{} variables were given {} values", variables.size(),
           values.size());
    for (size_t i = 0; i < values.size(); ++i) values_.emplace_back(variables[i].id(), values[i]);
  }

  int64_t index(const Expr& expr) { return std::get<int64_t>(value(expr)); }

  Array allocate(const Tensor& tensor) {
    if (!tensor.is_dense()) return Array::zeros(tensor.type(), {index(tensor.span())});
    return Array::zeros(tensor.type(), indices(tensor.shape()));
  }

  /// `array` must outlive the binding.
  void bind(const Tensor& tensor, Array& array, bool initialised) {
    ensure(array.type == tensor.type() && array.size() >= index(tensor.span()),
           "{} needs {} elements of {} but was given {} of {}", tensor.name(), index(tensor.span()),
           tensor.type(), array.size(), array.type);
    memory_[tensor] = {&array, indices(tensor.shape()), indices(tensor.strides()),
                       std::vector<bool>(array.size(), initialised)};
  }

  void run(const Stmt& stmt) {
    std::visit(
        Overloaded{[&](const For& loop) { for_each({&loop.var, 1}, [&] { run(loop.body); }); },
                   [&](const Store& store) { run(store); },
                   [&](const If& branch) {
                     run(index(branch.condition) != 0 ? branch.then : branch.otherwise);
                   },
                   [&](const Allocate& scope) {
                     Array storage = allocate(scope.tensor);
                     bind(scope.tensor, storage, false);
                     run(scope.body);
                     memory_.erase(scope.tensor);
                   },
                   [](const Prefetch&) {}, [](const Barrier&) {},
                   [&](const Invoke& call) { run(call.definition); },
                   [&](const Block& block) {
                     for (const Stmt& child : block.statements) run(child);
                   }},
        stmt.node().kind);
  }

  void run(const Stage& stage) {
    const Store first{
        stage.tensor, as_indices(stage.axes),
        stage.is_reduction() ? identity(stage.reducer, stage.tensor.type()) : stage.value};
    const Store update{stage.tensor, first.indices, stage.value, stage.reducer};
    for_each(stage.axes, [&] {
      run(first);
      if (stage.is_reduction()) for_each(stage.reduced, [&] { run(update); });
    });
  }

 private:
  struct Memory {
    Array* array = nullptr;
    std::vector<int64_t> shape, strides;
    std::vector<bool> written;
  };

  void for_each(std::span<const Var> variables, const std::function<void()>& body) {
    if (variables.empty()) {
      body();
      return;
    }
    const int64_t extent = index(variables[0].extent());
    for (int64_t i = 0; i < extent; ++i) {
      values_.emplace_back(variables[0].id(), i);
      for_each(variables.subspan(1), body);
      values_.pop_back();
    }
  }

  void run(const Store& store) {
    Scalar result = value(store.value);
    if (store.reducer) {
      result = fold(combiner(*store.reducer), store.tensor.type(),
                    read(store.tensor, store.indices), result);
    }
    const auto [memory, offset] = locate(store.tensor, store.indices);
    memory->array->set(offset, result);
    memory->written[offset] = true;
  }

  Scalar value(const Expr& expr) {
    return std::visit(
        Overloaded{[](const Constant& node) { return node.value; },
                   [&](const Variable& node) -> Scalar {
                     for (const auto& [id, number] : values_) {
                       if (id == node.id) return number;
                     }
                     fail<Bug>("variable {} has no value", node.name);
                   },
                   [&](const Unary& node) { return fold(node.op, node.a.type(), value(node.a)); },
                   [&](const Binary& node) {
                     return fold(node.op, node.a.type(), value(node.a), value(node.b));
                   },
                   [&](const Select& node) {
                     return value(index(node.condition) != 0 ? node.if_true : node.if_false);
                   },
                   [&](const Cast& node) {
                     return fold_cast(node.value.type(), expr.type(), value(node.value));
                   },
                   [&](const Load& node) { return read(node.tensor, node.indices); }},
        expr.node().kind);
  }

  std::vector<int64_t> indices(const std::vector<Expr>& exprs) {
    std::vector<int64_t> numbers;
    numbers.reserve(exprs.size());
    for (const Expr& expr : exprs) numbers.push_back(index(expr));
    return numbers;
  }

  std::pair<Memory*, int64_t> locate(const Tensor& tensor, const Indices& at) {
    const auto found = memory_.find(tensor);
    ensure(found != memory_.end(), "tensor {} has no storage", tensor.name());
    Memory& memory = found->second;
    int64_t offset = 0;
    for (size_t dim = 0; dim < at.size(); ++dim) {
      const int64_t i = index(at[dim]);
      ensure(0 <= i && i < memory.shape[dim],
             "index {} is outside dimension {} of {}, of extent {}", i, dim, tensor.name(),
             memory.shape[dim]);
      offset += i * memory.strides[dim];
    }
    return {&memory, offset};
  }

  Scalar read(const Tensor& tensor, const Indices& at) {
    const auto [memory, offset] = locate(tensor, at);
    ensure(memory->written[offset], "element {} of {} is read before it is written", offset,
           tensor.name());
    return memory->array->get(offset);
  }

  std::vector<std::pair<uint64_t, int64_t>> values_;
  std::unordered_map<Tensor, Memory> memory_;
};

}  // namespace

int64_t evaluate(const Expr& index, std::span<const Var> variables,
                 std::span<const int64_t> values) {
  if (const auto known = index.as_int()) return *known;
  return Machine(variables, values).index(index);
}

Array allocate(const Tensor& tensor, std::span<const Var> symbols, std::span<const int64_t> sizes) {
  return Machine(symbols, sizes).allocate(tensor);
}

std::vector<Array> interpret(const Workload& workload, const std::vector<Array>& operands,
                             std::span<const int64_t> sizes) {
  ensure(operands.size() == workload.operands().size(), "{} operands were given for {}",
         operands.size(), workload.operands().size());
  Machine machine(workload.symbols(), sizes);
  std::unordered_map<Tensor, Array> arrays;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Tensor& tensor = workload.operands()[i].tensor;
    machine.bind(tensor, arrays[tensor] = operands[i], true);
  }
  for (const Stage& stage : workload.stages()) {
    machine.bind(stage.tensor, arrays[stage.tensor] = machine.allocate(stage.tensor), false);
    machine.run(stage);
  }
  std::vector<Array> results;
  for (const Tensor& result : workload.results()) results.push_back(std::move(arrays.at(result)));
  return results;
}

void interpret(const LoopNest& nest, std::vector<Array>& buffers, std::span<const int64_t> sizes) {
  Machine machine(nest.symbols, sizes);
  const std::vector<bool> used = used_buffers(nest);
  for (size_t i = 0; i < nest.buffers.size(); ++i) {
    if (used[i]) machine.bind(nest.buffers[i], buffers.at(i), true);
  }
  machine.run(nest.body);
}

}  // namespace hone
