// Sizes that a model works out in floats, as in Floor(Cast(height) * 1.5).
#pragma once
#include <functional>
#include <optional>

#include "assumptions.h"

namespace hone {

/// `top / bottom`, where `bottom` is positive.
struct Fraction {
  Expr top = 1;
  Expr bottom = 1;
};

/// A fraction that rounds up and down to the same whole numbers as the float `real`, if there is
/// one for certain. It assumes sizes at which the floats on the way are exact. `as_whole` gives a
/// part as an index, if that is a whole number.
std::optional<Fraction> as_fraction(const Expr& real,
                                    const std::function<std::optional<Expr>(const Expr&)>& as_whole,
                                    Assumptions& assumptions);

}  // namespace hone
