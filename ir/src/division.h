#pragma once
#include "hone/ir/polynomial.h"

namespace hone {

/// dividend = quotient * divisor + remainder
struct Division {
  Polynomial quotient, remainder;
};

/// Floor division of simplified polynomials, leaving as little as possible under `/` and `%`.
Division divide(const Polynomial& dividend, const Polynomial& divisor);

/// Puts together what a division took apart: x / 4 * 4 + x % 4  ->  x
void recombine_divisions(Polynomial& sum);

}  // namespace hone
