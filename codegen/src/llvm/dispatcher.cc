#include "dispatcher.h"

#include <llvm/IR/Module.h>

#include <cmath>

#include "operations.h"

namespace hone {
namespace {

using llvm::Value;

/// The bits of a positive float are its logarithm, scaled and shifted, to within a tenth of a bit.
Value* rough_logarithm(Builder& builder, Value* size) {
  Value* one = builder.getInt64(1);
  Value* positive = builder.CreateSelect(builder.CreateICmpSLT(size, one), one, size);
  Value* bits = builder.CreateBitCast(builder.CreateSIToFP(positive, builder.getFloatTy()),
                                      builder.getInt32Ty());
  return builder.CreateSIToFP(bits, builder.getDoubleTy());
}

/// The square of the distance to the band's centre, or infinity beyond its limits.
Value* distance_to(Builder& builder, const Band& band, const std::vector<Value*>& sizes) {
  Value* sum = llvm::ConstantFP::get(builder.getDoubleTy(), 0);
  for (size_t i = 0; i < sizes.size(); ++i) {
    Value* gap = builder.CreateFSub(rough_logarithm(builder, sizes[i]),
                                    rough_logarithm(builder, builder.getInt64(band.centre[i])));
    sum = builder.CreateFAdd(sum, builder.CreateFMul(gap, gap));
  }
  for (size_t i = 0; i < band.limits.size(); ++i) {
    Value* is_outside =
        builder.CreateOr(builder.CreateICmpSLT(sizes[i], builder.getInt64(band.limits[i].min)),
                         builder.CreateICmpSGT(sizes[i], builder.getInt64(band.limits[i].max)));
    sum = builder.CreateSelect(is_outside, llvm::ConstantFP::getInfinity(sum->getType()), sum);
  }
  return sum;
}

}  // namespace

void emit_dispatcher(llvm::Module& module, const Dispatcher& dispatcher) {
  Builder builder(module.getContext());
  llvm::Type* pointer = builder.getPtrTy();
  auto* type = llvm::FunctionType::get(builder.getInt32Ty(), {pointer, pointer, pointer}, false);
  llvm::Function* function =
      llvm::Function::Create(type, llvm::Function::ExternalLinkage, dispatcher.symbol, module);
  builder.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "entry", function));

  std::vector<Value*> sizes;
  for (size_t i = 0; i < dispatcher.bands.front().centre.size(); ++i) {
    llvm::Type* word = builder.getInt64Ty();
    sizes.push_back(
        builder.CreateLoad(word, builder.CreateConstGEP1_64(word, function->getArg(1), i)));
  }
  Value* chosen = nullptr;
  Value* least = nullptr;
  for (const Band& band : dispatcher.bands) {
    Value* own =
        module.getOrInsertFunction(dispatcher.functions.at(band.schedule), type).getCallee();
    Value* distance = distance_to(builder, band, sizes);
    if (chosen == nullptr) {
      chosen = own;
      least = distance;
      continue;
    }
    Value* is_nearer = builder.CreateFCmpOLT(distance, least);
    chosen = builder.CreateSelect(is_nearer, own, chosen);
    least = builder.CreateSelect(is_nearer, distance, least);
  }
  llvm::CallInst* call = builder.CreateCall(
      type, chosen, {function->getArg(0), function->getArg(1), function->getArg(2)});
  call->setTailCall();
  builder.CreateRet(call);
}

}  // namespace hone
