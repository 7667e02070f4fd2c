#pragma once
// Functions that the IR lacks, made of those that it has. They take f32 or f64, compute in that
// type alone, and are accurate to a few units in the last place.
#include "hone/expr.h"

namespace hone {

inline Expr magnitude(const Expr& x) { return unary(UnaryOp::Abs, x); }
inline Expr root(const Expr& x) { return unary(UnaryOp::Sqrt, x); }

Expr exp_minus_one(const Expr& x);
Expr log_one_plus(const Expr& x);

}  // namespace hone
