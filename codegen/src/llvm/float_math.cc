// The coefficients are minimax fits of the relative error, highest power first.
#include "float_math.h"

#include <numbers>

namespace hone {
namespace {

using llvm::Value;
using Coefficients = std::initializer_list<double>;

Value* number(const Value* like, double value) {
  return llvm::ConstantFP::get(like->getType(), value);
}

Value* polynomial(Builder& builder, Value* x, Coefficients coefficients) {
  Value* sum = number(x, *coefficients.begin());
  for (const double coefficient : llvm::drop_begin(coefficients))
    sum = multiply_add(builder, sum, x, number(x, coefficient));
  return sum;
}

/// Keeps a NaN.
Value* clamp(Builder& builder, Value* x, double low, double high) {
  x = builder.CreateSelect(builder.CreateFCmpOGT(number(x, low), x), number(x, low), x);
  return builder.CreateSelect(builder.CreateFCmpOLT(number(x, high), x), number(x, high), x);
}

/// x * p(x^2) / q(x^2), for a function that rounds to -1 and 1 beyond `limit`.
Value* sigmoidal(Builder& builder, Value* x, double limit, Coefficients p, Coefficients q) {
  Value* square = builder.CreateFMul(x, x);
  Value* ratio = builder.CreateFDiv(builder.CreateFMul(x, polynomial(builder, square, p)),
                                    polynomial(builder, square, q));
  Value* saturated = builder.CreateFCmpOGT(square, number(x, limit * limit));
  return clamp(builder, builder.CreateSelect(saturated, x, ratio), -1, 1);
}

}  // namespace

Value* multiply_add(Builder& builder, Value* a, Value* b, Value* c) {
  return builder.CreateIntrinsic(llvm::Intrinsic::fmuladd, {a->getType()}, {a, b, c});
}

// exp(x) = 2^n * exp(r), where x = n * ln 2 + r.
Value* emit_exp(Builder& builder, Value* x) {
  constexpr double lowest = -86.9;          // subnormal results are slow on many processors
  constexpr double highest = 89;            // overflows to infinity
  constexpr double ln2_high = 0.693359375;  // has few bits, so that n times it is exact
  constexpr double rounder = 0x1.8p23;      // adding it leaves n in the low bits
  constexpr int mantissa_bits = 23;
  constexpr int exponent_bias = 127;

  Value* bounded = clamp(builder, x, lowest, highest);
  Value* shifted =
      multiply_add(builder, bounded, number(x, std::numbers::log2e), number(x, rounder));
  Value* n = builder.CreateFSub(shifted, number(x, rounder));
  Value* r = multiply_add(builder, n, number(x, -ln2_high), bounded);
  r = multiply_add(builder, n, number(x, ln2_high - std::numbers::ln2), r);
  // 2^128 is no float, so this is twice exp(r), and the power is 2^(n - 1).
  Value* twice = polynomial(
      builder, r, {0.00276290344, 0.0167375127, 0.0833367838, 0.333330406, 0.999999868, 2, 2});
  llvm::Type* bits = x->getType()->getWithNewType(builder.getInt32Ty());
  Value* exponent = builder.CreateAdd(builder.CreateBitCast(shifted, bits),
                                      llvm::ConstantInt::get(bits, exponent_bias - 1));
  Value* power = builder.CreateBitCast(builder.CreateShl(exponent, mantissa_bits), x->getType());
  return builder.CreateSelect(builder.CreateFCmpOLT(x, number(x, lowest)), number(x, 0),
                              builder.CreateFMul(twice, power));
}

Value* emit_erf(Builder& builder, Value* x) {
  return sigmoidal(
      builder, x, 3.92,
      {2.05008701e-06, 0.000284883184, 0.00376563065, 0.0527487664, 0.190406765, 1.12837915},
      {3.80917362e-05, 0.0011625391, 0.0149692441, 0.114109238, 0.502076343, 1});
}

Value* emit_tanh(Builder& builder, Value* x) {
  return sigmoidal(builder, x, 9,
                   {1.3354712e-08, 2.06091233e-05, 0.00349559081, 0.13381028, 0.999999979},
                   {7.77658031e-07, 0.000328563907, 0.0258769926, 0.467143436, 1});
}

}  // namespace hone
