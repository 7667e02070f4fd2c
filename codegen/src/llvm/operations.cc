#include "operations.h"

#include <llvm/IR/Module.h>

#include "float_math.h"
#include "hone/core/fail.h"
#include "hone/core/narrow_types.h"
#include "hone/core/scalar.h"
#include "hone/ir/stage.h"

namespace hone {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

/// Halves travel as their bits, since LLVM moves and selects vectors of its own half type lane by
/// lane. The fences keep it from narrowing the arithmetic around them to that type.
Value* from_coarse(Builder& builder, DType type, Value* bits) {
  llvm::Type* single = bits->getType()->getWithNewType(builder.getFloatTy());
  if (type == DType::TF32) return builder.CreateBitCast(bits, single);
  if (type == DType::BF16) {
    Value* word = builder.CreateZExt(bits, bits->getType()->getWithNewBitWidth(32));
    return builder.CreateBitCast(builder.CreateShl(word, 16), single);
  }
  Value* half = builder.CreateBitCast(bits, bits->getType()->getWithNewType(builder.getHalfTy()));
  Value* wide = builder.CreateFPExt(half, single);
  return llvm::isa<llvm::Constant>(wide) ? wide : builder.CreateArithmeticFence(wide, single);
}

Value* to_float16(Builder& builder, Value* value) {
  llvm::Type* type = value->getType();
  Value* half = builder.CreateFPTrunc(builder.CreateArithmeticFence(value, type),
                                      type->getWithNewType(builder.getHalfTy()));
  return builder.CreateBitCast(half, type->getWithNewType(builder.getInt16Ty()));
}

/// The bits of `value` as a float. If that is inexact, they are those of whichever neighbour has an
/// odd last bit, so that rounding them again finds no tie where there was none.
Value* single_rounded_to_odd(Builder& builder, DType from, Value* value) {
  llvm::Type* word = value->getType()->getWithNewType(builder.getInt32Ty());
  Value* single = emit_cast(builder, from, DType::F32, value);
  Value* bits = builder.CreateBitCast(single, word);
  if (from == DType::F32 || bits_of(from) <= 16) return bits;
  Value* back = emit_cast(builder, DType::F32, from, single);
  const auto less = is_float(from)      ? llvm::CmpInst::FCMP_OLT
                    : is_unsigned(from) ? llvm::CmpInst::ICMP_ULT
                                        : llvm::CmpInst::ICMP_SLT;
  Value* below = builder.CreateCmp(less, back, value);
  Value* above = builder.CreateCmp(less, value, back);
  Value* overshoots = builder.CreateSelect(builder.CreateIsNeg(bits), below, above);
  return builder.CreateOr(builder.CreateSub(bits, builder.CreateZExt(overshoots, word)),
                          builder.CreateZExt(builder.CreateOr(below, above), word));
}

/// To BF16 or TF32, by rounding to nearest even.
Value* drop_bits(Builder& builder, DType from, DType to, Value* value) {
  const int dropped = dropped_bits(to);
  Value* bits = single_rounded_to_odd(builder, from, value);
  const auto number = [&](uint32_t n) { return llvm::ConstantInt::get(bits->getType(), n); };
  Value* bias = builder.CreateAdd(builder.CreateAnd(builder.CreateLShr(bits, dropped), 1),
                                  number((1U << (dropped - 1)) - 1));
  Value* is_nan = builder.CreateICmpUGT(builder.CreateAnd(bits, 0x7fffffff), number(0x7f800000));
  Value* upper = builder.CreateSelect(is_nan, number(0x7fc00000 >> dropped),
                                      builder.CreateLShr(builder.CreateAdd(bits, bias), dropped));
  if (to == DType::TF32) return builder.CreateShl(upper, dropped);
  return builder.CreateTrunc(upper, bits->getType()->getWithNewBitWidth(16));
}

/// Floats get inline code; doubles call the C library's `name` on each lane.
Value* transcendental(Builder& builder, Value* (*emit)(Builder&, Value*), const char* name,
                      Value* a) {
  llvm::Type* element = a->getType()->getScalarType();
  if (element->isFloatTy()) return emit(builder, a);
  const llvm::FunctionCallee function =
      builder.GetInsertBlock()->getModule()->getOrInsertFunction(name, element, element);
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(a->getType());
  if (vector == nullptr) return builder.CreateCall(function, a);
  for (unsigned lane = 0; lane < vector->getNumElements(); ++lane) {
    a = builder.CreateInsertElement(
        a, builder.CreateCall(function, builder.CreateExtractElement(a, lane)), lane);
  }
  return a;
}

/// LLVM's own saturating conversion works lane by lane. Small integers can be clamped as floats.
Value* saturate(Builder& builder, Value* value, DType to, llvm::Type* type) {
  if (size_of(to) > 2 || !value->getType()->getScalarType()->isFloatTy()) {
    return builder.CreateIntrinsic(is_unsigned(to) ? intrinsic::fptoui_sat : intrinsic::fptosi_sat,
                                   {type, value->getType()}, {value});
  }
  const auto limit = [&](Reducer reducer) {
    return llvm::ConstantFP::get(value->getType(),
                                 static_cast<double>(identity(reducer, to).as_int().value()));
  };
  Value* low = limit(Reducer::Max);
  Value* high = limit(Reducer::Min);
  if (!is_unsigned(to))
    value = builder.CreateSelect(builder.CreateFCmpORD(value, value), value,
                                 llvm::ConstantFP::get(value->getType(), 0));
  value = builder.CreateSelect(builder.CreateFCmpOGT(value, low), value, low);
  value = builder.CreateSelect(builder.CreateFCmpOLT(value, high), value, high);
  return builder.CreateTrunc(builder.CreateFPToSI(value, type->getWithNewBitWidth(32)), type);
}

/// In the form that becomes one min or max instruction, which keeps a NaN in `a` only.
Value* float_extremum(Builder& builder, BinaryOp op, Value* a, Value* b) {
  if (llvm::isa<llvm::Constant>(a)) std::swap(a, b);
  Value* takes_b = op == BinaryOp::Max ? builder.CreateFCmpOGT(b, a) : builder.CreateFCmpOLT(b, a);
  Value* extremum = builder.CreateSelect(takes_b, b, a);
  // All ones is a NaN. A second select would be merged with the first, and spoil the form.
  llvm::Type* bits =
      a->getType()->getWithNewType(builder.getIntNTy(a->getType()->getScalarSizeInBits()));
  Value* lost_nan = builder.CreateSExt(builder.CreateFCmpUNO(b, b), bits);
  return builder.CreateBitCast(builder.CreateOr(builder.CreateBitCast(extremum, bits), lost_nan),
                               a->getType());
}

Value* on_floats(Builder& builder, BinaryOp op, Value* a, Value* b) {
  switch (op) {
    case BinaryOp::Add: return builder.CreateFAdd(a, b);
    case BinaryOp::Sub: return builder.CreateFSub(a, b);
    case BinaryOp::Mul: return builder.CreateFMul(a, b);
    case BinaryOp::Div: return builder.CreateFDiv(a, b);
    case BinaryOp::Mod: return builder.CreateFRem(a, b);
    case BinaryOp::Min:
    case BinaryOp::Max: return float_extremum(builder, op, a, b);
    case BinaryOp::Pow: return builder.CreateBinaryIntrinsic(intrinsic::pow, a, b);
    case BinaryOp::Eq: return builder.CreateFCmpOEQ(a, b);
    case BinaryOp::Ne: return builder.CreateFCmpUNE(a, b);
    case BinaryOp::Lt: return builder.CreateFCmpOLT(a, b);
    case BinaryOp::Le: return builder.CreateFCmpOLE(a, b);
    default: fail<Bug>("not an operation on floats");
  }
}

/// It never traps, so lanes and branches that are switched off may hold anything.
Value* divide_integers(Builder& builder, const Binary& node, Value* a, Value* b) {
  const bool quotient = node.op == BinaryOp::Div;
  const DType type = node.a.type();
  const auto number = [&](int64_t value) {
    return llvm::ConstantInt::getSigned(a->getType(), value);
  };
  Value* by_zero = builder.CreateICmpEQ(b, number(0));
  if (is_unsigned(type) || (node.a.range().min >= 0 && node.b.range().min >= 0)) {
    b = builder.CreateSelect(by_zero, number(1), b);
    return builder.CreateSelect(by_zero, number(0),
                                quotient ? builder.CreateUDiv(a, b) : builder.CreateURem(a, b));
  }
  Value* negates = builder.CreateICmpEQ(b, number(-1));
  b = builder.CreateSelect(builder.CreateOr(by_zero, negates), number(1), b);
  Value* remainder = builder.CreateSRem(a, b);
  Value* result = quotient ? builder.CreateSDiv(a, b) : remainder;
  if (type == DType::Index) {
    Value* rounded_up =
        builder.CreateAnd(builder.CreateICmpNE(remainder, number(0)),
                          builder.CreateICmpSLT(builder.CreateXor(remainder, b), number(0)));
    result = builder.CreateSelect(rounded_up, builder.CreateAdd(result, quotient ? number(-1) : b),
                                  result);
  }
  return builder.CreateSelect(by_zero, number(0),
                              builder.CreateSelect(negates, builder.CreateNeg(result), result));
}

/// LLVM leaves a shift by the width or more undefined.
Value* shift(Builder& builder, BinaryOp op, bool is_signed, Value* a, Value* count) {
  Value* most = llvm::ConstantInt::get(a->getType(), a->getType()->getScalarSizeInBits() - 1);
  Value* fits = builder.CreateICmpULE(count, most);
  if (op == BinaryOp::ShiftRight && is_signed)
    return builder.CreateAShr(a, builder.CreateSelect(fits, count, most));
  return builder.CreateSelect(
      fits, op == BinaryOp::ShiftLeft ? builder.CreateShl(a, count) : builder.CreateLShr(a, count),
      llvm::Constant::getNullValue(a->getType()));
}

Value* on_integers(Builder& builder, const Binary& node, Value* a, Value* b) {
  const bool is_signed = !is_unsigned(node.a.type());
  switch (node.op) {
    case BinaryOp::Add: return builder.CreateAdd(a, b);
    case BinaryOp::Sub: return builder.CreateSub(a, b);
    case BinaryOp::Mul: return builder.CreateMul(a, b);
    case BinaryOp::Div:
    case BinaryOp::Mod: return divide_integers(builder, node, a, b);
    case BinaryOp::Min:
      return builder.CreateBinaryIntrinsic(is_signed ? intrinsic::smin : intrinsic::umin, a, b);
    case BinaryOp::Max:
      return builder.CreateBinaryIntrinsic(is_signed ? intrinsic::smax : intrinsic::umax, a, b);
    case BinaryOp::And:
    case BinaryOp::BitAnd: return builder.CreateAnd(a, b);
    case BinaryOp::Or:
    case BinaryOp::BitOr: return builder.CreateOr(a, b);
    case BinaryOp::BitXor: return builder.CreateXor(a, b);
    case BinaryOp::ShiftLeft:
    case BinaryOp::ShiftRight: return shift(builder, node.op, is_signed, a, b);
    case BinaryOp::Eq: return builder.CreateICmpEQ(a, b);
    case BinaryOp::Ne: return builder.CreateICmpNE(a, b);
    case BinaryOp::Lt: return is_signed ? builder.CreateICmpSLT(a, b) : builder.CreateICmpULT(a, b);
    case BinaryOp::Le: return is_signed ? builder.CreateICmpSLE(a, b) : builder.CreateICmpULE(a, b);
    default: fail<Bug>("not an operation on integers");
  }
}

}  // namespace

llvm::Type* value_type(Builder& builder, DType type) {
  return type == DType::Bool ? builder.getInt1Ty() : memory_type(builder, type);
}

llvm::Type* memory_type(Builder& builder, DType type) {
  switch (type) {
    case DType::F32: return builder.getFloatTy();
    case DType::F64: return builder.getDoubleTy();
    default: return builder.getIntNTy(static_cast<unsigned>(8 * size_of(type)));
  }
}

Value* widen_like(Builder& builder, Value* value, const Value* like) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(like->getType());
  if (vector == nullptr || value->getType()->isVectorTy()) return value;
  return builder.CreateVectorSplat(vector->getNumElements(), value);
}

llvm::Constant* emit_constant(Builder& builder, DType type, Scalar value) {
  if (is_coarse(type)) {
    uint32_t bits = 0;
    write_scalar(reinterpret_cast<std::byte*>(&bits), type, value);
    return builder.getIntN(bits_of(type), bits);
  }
  if (is_float(type))
    return llvm::ConstantFP::get(value_type(builder, type), std::get<double>(value));
  return llvm::ConstantInt::get(value_type(builder, type), std::get<int64_t>(value),
                                !is_unsigned(type));
}

Value* emit_unary(Builder& builder, UnaryOp op, DType type, Value* a) {
  if (is_coarse(type)) {
    Value* result = emit_unary(builder, op, DType::F32, from_coarse(builder, type, a));
    return emit_cast(builder, DType::F32, type, result);
  }
  const auto call = [&](intrinsic::ID id) { return builder.CreateUnaryIntrinsic(id, a); };
  switch (op) {
    case UnaryOp::Neg: return is_float(type) ? builder.CreateFNeg(a) : builder.CreateNeg(a);
    case UnaryOp::Abs:
      if (is_float(type)) return call(intrinsic::fabs);
      return is_unsigned(type)
                 ? a
                 : builder.CreateBinaryIntrinsic(intrinsic::abs, a, builder.getFalse());
    case UnaryOp::Not: return builder.CreateNot(a);
    case UnaryOp::Sqrt: return call(intrinsic::sqrt);
    case UnaryOp::Exp: return transcendental(builder, emit_exp, "exp", a);
    case UnaryOp::Log: return call(intrinsic::log);
    case UnaryOp::Tanh: return transcendental(builder, emit_tanh, "tanh", a);
    case UnaryOp::Erf: return transcendental(builder, emit_erf, "erf", a);
    case UnaryOp::Sin: return call(intrinsic::sin);
    case UnaryOp::Cos: return call(intrinsic::cos);
    case UnaryOp::Floor: return call(intrinsic::floor);
    case UnaryOp::Ceil: return call(intrinsic::ceil);
    case UnaryOp::Round: return call(intrinsic::nearbyint);
  }
  fail<Bug>("unknown operation");
}

Value* emit_binary(Builder& builder, const Binary& node, Value* a, Value* b) {
  a = widen_like(builder, a, b);
  b = widen_like(builder, b, a);
  if (const DType type = node.a.type(); is_coarse(type)) {
    Value* left = from_coarse(builder, type, a);
    Value* result = on_floats(builder, node.op, left, from_coarse(builder, type, b));
    return is_comparison(node.op) ? result : emit_cast(builder, DType::F32, type, result);
  }
  return is_float(node.a.type()) ? on_floats(builder, node.op, a, b)
                                 : on_integers(builder, node, a, b);
}

Value* emit_cast(Builder& builder, DType from, DType to, Value* value) {
  if (is_coarse(from)) return emit_cast(builder, DType::F32, to, from_coarse(builder, from, value));
  if (dropped_bits(to) > 0) return drop_bits(builder, from, to, value);
  if (to == DType::F16) {
    return to_float16(builder,
                      is_float(from) ? value : emit_cast(builder, from, DType::F32, value));
  }
  llvm::Type* type = value->getType()->getWithNewType(value_type(builder, to));
  if (to == DType::Bool) {
    Value* zero = llvm::Constant::getNullValue(value->getType());
    return is_float(from) ? builder.CreateFCmpUNE(value, zero) : builder.CreateICmpNE(value, zero);
  }
  if (is_float(from) && is_float(to)) return builder.CreateFPCast(value, type);
  if (is_float(from)) return saturate(builder, value, to, type);
  if (!is_float(to)) return builder.CreateIntCast(value, type, !is_unsigned(from));
  return is_unsigned(from) ? builder.CreateUIToFP(value, type) : builder.CreateSIToFP(value, type);
}

}  // namespace hone
