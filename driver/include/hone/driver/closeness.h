#pragma once
#include <cstdint>
#include <vector>

#include "hone/array.h"

namespace hone {

/// The positions at which two arrays of one type and size differ by more than computing in
/// `precision` explains. Integers must be equal. A float may be off by 1e-3 of itself plus 1e-4 of
/// the expected RMS, for F16 and TF32 by 1e-2 and 2e-2, and for BF16 by four times that.
std::vector<int64_t> differing_elements(const Array& actual, const Array& expected,
                                        DType precision);

/// The norm of the difference as a share of the norm of `expected`, over its ordinary elements.
double relative_error(const Array& actual, const Array& expected);

}  // namespace hone
