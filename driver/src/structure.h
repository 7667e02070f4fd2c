#pragma once
#include <optional>

#include "hone/driver/job.h"
#include "hone/driver/verify.h"
#include "hone/runtime/manifest.h"

namespace hone {

/// The first of the job's calls that `library` does not make, on the same tensors. Throws `Error`
/// for a difference that belongs to no node, such as one in the inputs.
std::optional<Difference> structural_difference(const Manifest& library, const Job& job);

}  // namespace hone
