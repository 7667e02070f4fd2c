#pragma once
#include <onnx/onnx_pb.h>

#include <filesystem>
#include <vector>

namespace hone {

/// The absolute paths of `file`, which holds `model`, and of all the external data that it names,
/// also for tensors that nothing reads.
std::vector<std::filesystem::path> files_of(const onnx::ModelProto& model,
                                            const std::filesystem::path& file);

}  // namespace hone
