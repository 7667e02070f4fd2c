#pragma once
// The IR's operations as LLVM instructions, on scalars and vectors alike.
#include <llvm/IR/IRBuilder.h>

#include "hone/ir/nodes.h"

namespace hone {

using Builder = llvm::IRBuilder<>;

/// A Bool is an i1 in registers, and a byte in memory. A coarse float is its bits in both.
llvm::Type* value_type(Builder& builder, DType type);
llvm::Type* memory_type(Builder& builder, DType type);

/// `value`, repeated if it is a scalar and `like` is a vector.
llvm::Value* widen_like(Builder& builder, llvm::Value* value, const llvm::Value* like);

llvm::Constant* emit_constant(Builder& builder, DType type, Scalar value);
llvm::Value* emit_unary(Builder& builder, UnaryOp op, DType type, llvm::Value* a);
/// For any operation but `Checked`. `a` and `b` are the values of the node's operands.
llvm::Value* emit_binary(Builder& builder, const Binary& node, llvm::Value* a, llvm::Value* b);
llvm::Value* emit_cast(Builder& builder, DType from, DType to, llvm::Value* value);

}  // namespace hone
