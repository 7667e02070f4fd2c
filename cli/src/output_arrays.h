#pragma once
#include <filesystem>
#include <string>
#include <vector>

#include "hone/array.h"

namespace hone {

/// Writes output_0.npy, output_1.npy, ..., and returns their paths. None replaces its predecessor
/// until all are whole. Throws `Error`, with nothing written, if one would take the place of one of
/// `inputs` or of a file that Hone did not write.
std::vector<std::string> write_outputs(const std::filesystem::path& folder,
                                       const std::vector<Array>& outputs,
                                       std::vector<std::filesystem::path> inputs);

}  // namespace hone
