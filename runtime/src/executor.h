#pragma once
#include <functional>
#include <memory>
#include <span>

#include "binding.h"
#include "model_state.h"

namespace hone {

/// An inference, whose tensors fit the binding.
struct RunRequest {
  const Binding& binding;
  std::span<const TensorView> inputs;
  std::span<const TensorView> outputs;
  /// Empty, or receives the time of each call.
  std::span<double> call_seconds;
  /// May be empty.
  const std::function<void(const FinishedCall&)>& observer;
};

/// Makes a model's calls, with memory of its own for what passes between them.
class Executor {
 public:
  virtual ~Executor() = default;
  virtual void run(const RunRequest& inference) = 0;
};

/// `model` must outlive either.
std::unique_ptr<Executor> make_cpu_executor(const Model::State& model, int threads);
std::unique_ptr<Executor> make_gpu_executor(const Model::State& model);

/// Where each of a manifest's spaces lies, on the host or on a GPU.
struct Bases {
  std::vector<void*> inputs, outputs;
  void* weights = nullptr;
  void* arena = nullptr;

  /// For the tensors where the caller has them.
  void point_at(const RunRequest& inference);
  [[nodiscard]] void* address_of(const Manifest::Argument& argument, int64_t offset) const;
};

/// Memory for the arena on the host, if `pages` has too little.
void* grow_arena(Pages& pages, const Binding& binding);

}  // namespace hone
