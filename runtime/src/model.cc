#include <elf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "hone/core/cuda_version.h"
#include "hone/core/fail.h"
#include "hone/core/files.h"
#include "hone/core/host.h"
#include "hone/runtime/weights.h"
#include "model_state.h"

namespace hone {
namespace {

/// Refuses other libraries unloaded, since loading one would run its initialisers.
std::string read_model_library(const Descriptor& file) {
  std::string image;
  std::array<char, 16384> chunk{};
  for (ssize_t count = 0; (count = read(file.get(), chunk.data(), chunk.size())) != 0;) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail("{}", errno_text());
    image.append(chunk.data(), count);
    if (!image.starts_with(ELFMAG)) break;
  }
  if (!image.starts_with(ELFMAG) || image.find(manifest_symbol) == std::string::npos) {
    fail("it is not a model that Hone compiled");
  }
  return image;
}

void check_gpu(const Manifest::Machine& target, int nvrtc_version, int device) {
  DeviceInfo gpu;
  try {
    gpu = describe_gpu({target.device, device});
  } catch (const Error& error) {
    fail("it was compiled for {}, but {}", target.name, error.what());
  }
  if (!runs_capability(gpu.capability, target.capability)) {
    fail("it was compiled for {}, but this machine's {} is sm_{}", target.name, gpu.name,
         gpu.capability);
  }
  const std::string objection = driver_objection(gpu.driver_version, nvrtc_version);
  if (!objection.empty()) throw Error(objection);
}

void check_machine(const Manifest::Machine& target) {
  if (target.architecture != host_architecture()) {
    fail("it was compiled for {} ({}), but this machine is {}", target.name,
         to_string(target.architecture), to_string(host_architecture()));
  }
  const std::vector<std::string> present = host_features();
  std::vector<std::string> missing = target.features;
  std::erase_if(missing, [&](const auto& name) { return std::ranges::count(present, name) > 0; });
  if (!missing.empty()) {
    fail("it was compiled for {}, but this processor lacks {}", target.name,
         fmt::to_string(fmt::join(missing, ", ")));
  }
}

Manifest runnable_manifest(std::string_view image, int device) {
  const std::optional<std::string_view> json = exported_text(image, manifest_symbol);
  if (!json) fail("it is not a model that Hone compiled");
  Manifest manifest = parse_manifest(*json);
  check_machine(manifest.target);
  const bool is_for_gpu = manifest.target.device != DeviceKind::Cpu;
  if (device < 0 || (device > 0 && !is_for_gpu))
    fail("it was compiled for {}, which has no device {}", manifest.target.name, device);
  if (is_for_gpu) check_gpu(manifest.target, manifest.nvrtc_version, device);
  return manifest;
}

// Weights only ever move from the first place to the second, so this order cannot miss them.
MappedWeights map_weights(const std::filesystem::path& library, const Manifest& manifest) {
  try {
    std::error_code ignored;
    return {stage_path(weakly_canonical(library, ignored)) / staged_weights, manifest.weights_hash,
            manifest.weights_bytes};
  } catch (const Error&) {
    return {weights_path(library), manifest.weights_hash, manifest.weights_bytes};
  }
}

/// Whether `path` now names another file than the one that was opened there.
bool was_replaced(const Descriptor& file, const std::filesystem::path& path) {
  struct stat opened{};
  struct stat named{};
  if (stat(path.c_str(), &named) != 0) return false;
  if (fstat(file.get(), &opened) != 0) return is_gone(errno);
  return opened.st_dev != named.st_dev || opened.st_ino != named.st_ino;
}

/// Starts again if a compilation replaces the model between the reading of its two files.
std::shared_ptr<const Model::State> load(const std::filesystem::path& path, int device) {
  constexpr int most_attempts = 100;
  for (int attempt = 1;; ++attempt) {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) fail("{}", errno_text());
    try {
      return std::make_shared<const Model::State>(path, read_model_library(file), device);
    } catch (const Error&) {
      if (attempt == most_attempts || !was_replaced(file, path)) throw;
    }
  }
}

}  // namespace

Model::State::State(const std::filesystem::path& path, std::string_view image, int device_index)
    : manifest(runnable_manifest(image, device_index)),
      device{manifest.target.device, device_index},
      library(image),
      weights(map_weights(path, manifest)) {
  for (const Manifest::Call& call : manifest.calls) kernels.push_back(library.kernel(call.kernel));
  if (manifest.target.device == DeviceKind::Cpu) return;
  gpu = std::make_unique<ModelDevice>(device);
  // Its pinned memory goes with it.
  const std::unique_ptr<Device> queue = gpu->device->another_queue();
  queue->upload(gpu->weights.reserve(manifest.weights_bytes),
                {weights.data(), static_cast<size_t>(manifest.weights_bytes)});
  queue->finish();
}

Model::Model(const std::filesystem::path& library, int device) {
  try {
    state_ = load(library, device);
  } catch (const Error& error) {
    fail("cannot load {}: {}", library.string(), error.what());
  }
}

const Manifest& Model::manifest() const { return state_->manifest; }
DeviceChoice Model::device() const { return state_->device; }

}  // namespace hone
