#pragma once
// Inline exp, erf and tanh of 32-bit floats, scalar or vector. Each passes NaN through, is exact at
// zero and at the infinities, and has a relative error below 1e-6. exp gives 0 below 2e-38.
#include "operations.h"

namespace hone {

/// `a * b + c`, rounded once where the processor can. LLVM fuses nothing else.
llvm::Value* multiply_add(Builder& builder, llvm::Value* a, llvm::Value* b, llvm::Value* c);

llvm::Value* emit_exp(Builder& builder, llvm::Value* x);
llvm::Value* emit_erf(Builder& builder, llvm::Value* x);
llvm::Value* emit_tanh(Builder& builder, llvm::Value* x);

}  // namespace hone
