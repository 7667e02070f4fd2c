#include "interpreter_state.h"

#include "fold.h"
#include "hone/core/fail.h"
#include "hone/core/overloaded.h"
#include "hone/ir/printer.h"

namespace hone {

InterpreterState::InterpreterState(std::span<const Var> variables,
                                   std::span<const int64_t> values) {
  ensure(variables.size() == values.size(), "{} variables were given {} values", variables.size(),
         values.size());
  for (size_t i = 0; i < values.size(); ++i) values_.emplace_back(variables[i].id(), values[i]);
}

Scalar InterpreterState::value(const Expr& expr) {
  return std::visit(
      Overloaded{
          [](const Constant& node) { return node.value; },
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
          [&](const Load& node) { return read(locate(node.tensor, node.indices)); },
          [&](const Field& node) {
            const Load& load = *node.tuple.as<Load>();
            return read(locate(load.tensor, load.indices), node.position);
          },
          [&](const SameAddress& node) -> Scalar {
            const auto address = [&](const Load& load) {
              return std::pair(memory_.at(load.tensor).fields.data(),
                               locate(load.tensor, load.indices).offset);
            };
            return int64_t{address(*node.a.as<Load>()) == address(*node.b.as<Load>())};
          },
          [&](const auto&) -> Scalar { fail<Bug>("{} is no single value", to_string(expr)); }},
      expr.node().kind);
}

std::vector<int64_t> InterpreterState::indices(const std::vector<Expr>& exprs) {
  std::vector<int64_t> numbers;
  numbers.reserve(exprs.size());
  for (const Expr& expr : exprs) numbers.push_back(index(expr));
  return numbers;
}

std::vector<Array> InterpreterState::allocate(const Tensor& tensor) {
  const std::vector<int64_t> shape =
      indices(tensor.is_dense() ? tensor.shape() : Shape{tensor.span()});
  std::vector<Array> arrays;
  for (const DType type : field_types(tensor)) arrays.push_back(Array::zeros(type, shape));
  return arrays;
}

void InterpreterState::bind(const Tensor& tensor, std::span<Array> arrays, bool initialised) {
  const Array& array = arrays.front();
  ensure(array.type == field_types(tensor).front() && array.size() >= index(tensor.span()),
         "{} needs {} elements of {} but was given {} of {}", tensor.name(), index(tensor.span()),
         tensor.type(), array.size(), array.type);
  memory_[tensor] = {arrays, indices(tensor.shape()), indices(tensor.strides()),
                     std::vector<bool>(array.size(), initialised)};
}

void InterpreterState::open(const Allocate& allocation, int64_t threads) {
  const Tensor& tensor = allocation.tensor;
  const std::optional<IndexMap>& map = allocation.map;
  Memory& memory =
      memory_[tensor] = {.shape = indices(tensor.shape()),
                         .strides = indices(tensor.strides()),
                         .allocation = &allocation,
                         .copies = map && map->owner ? map->owner->range().max + 1 : threads,
                         .elements = map ? map->slots : index(tensor.span())};
  for (const DType type : field_types(tensor))
    memory.storage.push_back(Array::zeros(type, {memory.copies * memory.elements}));
  memory.fields = memory.storage;
  memory.written.resize(memory.copies * memory.elements);
}

InterpreterState::Address InterpreterState::locate(const Tensor& tensor, const Indices& at) {
  const auto found = memory_.find(tensor);
  ensure(found != memory_.end(), "tensor {} has no storage", tensor.name());
  const Memory& memory = found->second;
  int64_t offset = 0;
  for (size_t dim = 0; dim < at.size(); ++dim) {
    const int64_t i = index(at[dim]);
    ensure(0 <= i && i < memory.shape[dim], "index {} is outside dimension {} of {}, of extent {}",
           i, dim, tensor.name(), memory.shape[dim]);
    offset += i * memory.strides[dim];
  }
  const bool has_map = memory.allocation != nullptr && memory.allocation->map;
  if (has_map) offset = mapped_offset(memory, at);
  const bool has_owners = has_map && memory.allocation->map->owner;
  if (memory.copies > 1 && !has_owners) offset += thread * memory.elements;
  return {tensor, offset};
}

int64_t InterpreterState::mapped_offset(const Memory& memory, const Indices& at) {
  const IndexMap& map = *memory.allocation->map;
  const std::string& name = memory.allocation->tensor.name();
  const std::vector<int64_t> element = indices(at);
  for (size_t dim = 0; dim < element.size(); ++dim) push(map.axes[dim], element[dim]);
  const int64_t slot = index(map.slot);
  const int64_t owner = map.owner ? index(*map.owner) : 0;
  pop(element.size());
  ensure(0 <= slot && slot < map.slots, "{} has no slot {}", name, slot);
  ensure(!map.owner || memory.allocation->scope != MemoryScope::Registers || owner == thread ||
             is_in_instruction,
         "thread {} uses an element of {} that is in the registers of thread {}", thread, name,
         owner);
  return owner * map.slots + slot;
}

Scalar InterpreterState::read(const Address& address, size_t field) {
  const Memory& memory = memory_.at(address.tensor);
  ensure(memory.written.at(address.offset), "element {} of {} is read before it is written",
         address.offset, address.tensor.name());
  return memory.fields[field].get(address.offset);
}

void InterpreterState::write(const Address& address, std::span<const Scalar> fields) {
  Memory& memory = memory_.at(address.tensor);
  memory.written.at(address.offset) = true;
  for (size_t k = 0; k < fields.size(); ++k) memory.fields[k].set(address.offset, fields[k]);
}

}  // namespace hone
