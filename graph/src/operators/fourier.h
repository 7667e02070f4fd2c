#pragma once
// The discrete Fourier transform, in time n log n for any length.
#include "operators/operator.h"

namespace hone {

/// Rows of real or complex numbers, in f32 or f64.
struct Signal {
  Shape rows;
  Expr length;
  int parts = 2;  // or 1, if it is real
  /// Reads the real part, 0, or the imaginary one, 1, of an element.
  std::function<Expr(const Indices& row, const Expr& position, const Expr& part)> at;
};

/// Which transform to take, and how much of it is wanted.
struct Spectrum {
  /// With 1 the exponents are positive, as in the inverse transform. Nothing is scaled.
  int sign = -1;
  Expr length;
  int parts = 2;
};

Signal fourier_transform(GraphBuilder& graph, const Signal& x, DType type, const Spectrum& wanted);

}  // namespace hone
