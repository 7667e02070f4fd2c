#pragma once
#include <llvm/IR/Module.h>

#include <memory>
#include <unordered_map>
#include <vector>

#include "hone/ir/instruction.h"
#include "operations.h"

namespace hone {

/// The LLVM IR of instructions, each parsed when it is first needed.
class Spellings {
 public:
  /// Copies the row's IR to where `builder` stands, and returns its result. There is a vector for
  /// each operand, with all its slots.
  llvm::Value* emit(Builder& builder, const Instruction& row,
                    const std::vector<llvm::Value*>& operands);

 private:
  std::unordered_map<const Instruction*, std::unique_ptr<llvm::Module>> parsed_;
};

}  // namespace hone
