#pragma once
// The interpreter's variables and memory, and the value of an expression in them.
#include <span>
#include <unordered_map>
#include <vector>

#include "hone/ir/stmt.h"

namespace hone {

class InterpreterState {
 public:
  /// Where one element lies.
  struct Address {
    Tensor tensor;
    int64_t offset;
  };

  InterpreterState(std::span<const Var> variables, std::span<const int64_t> values);

  /// Gives `var` a value until the matching `pop`.
  void push(const Var& var, int64_t value) { values_.emplace_back(var.id(), value); }
  void pop(size_t count = 1) { values_.resize(values_.size() - count); }

  Scalar value(const Expr& expr);
  int64_t index(const Expr& expr) { return std::get<int64_t>(value(expr)); }

  /// An array for each field of a tensor of tuples, and otherwise just one.
  std::vector<Array> allocate(const Tensor& tensor);
  /// `arrays` must outlive the binding.
  void bind(const Tensor& tensor, std::span<Array> arrays, bool initialised);
  /// Makes storage, with a copy for each of `threads` if it is in registers, until `close`.
  void open(const Allocate& allocation, int64_t threads);
  void close(const Tensor& tensor) { memory_.erase(tensor); }

  Address locate(const Tensor& tensor, const Indices& at);
  Scalar read(const Address& address, size_t field = 0);
  void write(const Address& address, std::span<const Scalar> fields);
  /// Makes it a bug to read the element before it is written again.
  void invalidate(const Address& address) {
    memory_.at(address.tensor).written[address.offset] = false;
  }

  /// Within its block.
  int64_t thread = 0;
  /// Within a loop that names an instruction, whose threads may read one another's registers.
  bool is_in_instruction = false;

 private:
  struct Memory {
    std::span<Array> fields;
    std::vector<int64_t> shape, strides;
    std::vector<bool> written;
    /// Only for an allocation: its arrays, and how many copies of how many elements they hold.
    const Allocate* allocation = nullptr;
    std::vector<Array> storage;
    int64_t copies = 1, elements = 0;
  };

  std::vector<int64_t> indices(const std::vector<Expr>& exprs);
  int64_t mapped_offset(const Memory& memory, const Indices& at);

  std::vector<std::pair<uint64_t, int64_t>> values_;
  std::unordered_map<Tensor, Memory> memory_;
};

/// The meaning of statements.
void run(const Stmt& stmt, InterpreterState& state);

}  // namespace hone
