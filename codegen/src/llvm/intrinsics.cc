// The operands of instructions: each slice as a vector of all the operand's slots.
#include <llvm/Analysis/VectorUtils.h>

#include "hone/core/narrow_types.h"
#include "hone/ir/simplify.h"
#include "values.h"

namespace hone {
namespace {

using llvm::Value;

unsigned lanes_of(const llvm::Type* type) {
  return type->isVectorTy() ? llvm::cast<llvm::FixedVectorType>(type)->getNumElements() : 1;
}

/// A scalar or a vector, cut short or filled up with zeros.
Value* resized(Builder& builder, Value* held, llvm::Type* type) {
  if (held->getType() == type) return held;
  if (!type->isVectorTy()) return builder.CreateExtractElement(held, uint64_t{0});
  if (!held->getType()->isVectorTy())
    return builder.CreateInsertElement(llvm::Constant::getNullValue(type), held, uint64_t{0});
  const unsigned lanes = lanes_of(held->getType());
  std::vector<int> mask(lanes_of(type));
  for (unsigned i = 0; i < mask.size(); ++i) mask[i] = static_cast<int>(std::min(i, lanes));
  return builder.CreateShuffleVector(held, llvm::Constant::getNullValue(held->getType()), mask);
}

const llvm::Align anywhere(1);

}  // namespace

void ValueEmitter::emit(const Intrinsic& call) {
  known_.clear();
  const Instruction& row = *call.instruction;
  const std::vector<Load> elements = row.elements();
  std::vector<Value*> operands;
  for (size_t i = 0; i < call.operands.size(); ++i) {
    const Slice& slice = call.operands[i];
    const int64_t count =
        row.operands[i].slot_count() / (is_nibble(elements[i].tensor.type()) ? 2 : 1);
    auto* type = llvm::FixedVectorType::get(memory_type(builder_, slice.element.tensor.type()),
                                            static_cast<unsigned>(count));
    const bool is_read = i > 0 || row.formula().is_reduction();
    operands.push_back(is_read ? load(slice, type) : llvm::PoisonValue::get(type));
  }
  write(call.operands[0], spellings_.emit(builder_, row, operands));
}

Value* ValueEmitter::load(const Slice& slice, llvm::FixedVectorType* type) {
  const auto [tensor, start] = slice.at(0);
  if (places.at(tensor).address == nullptr) {
    llvm::AllocaInst* held = register_at(tensor, start[0], vector_width(slice.slot));
    return resized(builder_, builder_.CreateLoad(held->getAllocatedType(), held), type);
  }
  Value* source = address(tensor, start[0]);
  const Expr bits = simplify(slice.slot.extent() * bits_of(tensor.type()));
  const auto whole = static_cast<unsigned>(type->getPrimitiveSizeInBits());
  if (bits.as_int() && *bits.as_int() <= 64) {
    Value* few = builder_.CreateAlignedLoad(builder_.getIntNTy(*bits.as_int()), source, anywhere);
    return builder_.CreateBitCast(builder_.CreateZExt(few, builder_.getIntNTy(whole)), type);
  }
  // Few processors can mask bytes off, so whole words are masked where that comes to the same.
  const unsigned unit = simplify(bits % 32) == 0 ? 32 : type->getScalarSizeInBits();
  auto* units = llvm::FixedVectorType::get(builder_.getIntNTy(unit), whole / unit);
  Value* mask = first_lanes(simplify(bits / unit), whole / unit);
  return builder_.CreateBitCast(
      builder_.CreateMaskedLoad(units, source, anywhere, mask, llvm::Constant::getNullValue(units)),
      type);
}

void ValueEmitter::write(const Slice& slice, Value* vector) {
  const auto [tensor, start] = slice.at(0);
  if (places.at(tensor).address == nullptr) {
    llvm::AllocaInst* held = register_at(tensor, start[0], vector_width(slice.slot));
    builder_.CreateStore(resized(builder_, vector, held->getAllocatedType()), held);
    return;
  }
  Value* mask = first_lanes(slice.slot.extent(), lanes_of(vector->getType()));
  builder_.CreateMaskedStore(vector, address(tensor, start[0]), anywhere, mask);
}

}  // namespace hone
