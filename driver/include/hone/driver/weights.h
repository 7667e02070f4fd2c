#pragma once
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "hone/core/array.h"
#include "hone/driver/job.h"

namespace hone {

/// Gives the contents of one of the model's constants, in its own type and shape, or nothing to
/// keep those in the model's files. Those in `Plan::built_in` are asked for first, and cannot
/// change.
using GetWeight = std::function<std::optional<Array>(const TensorInfo& source)>;

/// Takes a tensor that kernels read at run time, and the names of the constants that it was made
/// from. It is freed once the call returns and nothing else is to be made from it.
using SetWeight = std::function<void(const Array& result, const std::vector<std::string>& sources)>;

/// Computes everything that the job's kernels read but no input affects, in the layouts that their
/// best recorded schedules chose. Each constant is asked for once, when it is first needed, and
/// freed after its last use. Each result is handed over once, as soon as it is ready, and in the
/// order of the weights file. So the model never has to fit in memory.
///
/// Keys do not depend on weights' values, so retrained weights need no tuning.
/// Throws `Error` if `get` gives the wrong type or shape.
void prepare_weights(const Job& job, const GetWeight& get, const SetWeight& set);

}  // namespace hone
