#include <algorithm>
#include <array>
#include <cstdio>
#include <functional>
#include <utility>

#include "hone/core/fail.h"
#include "hone/runtime.h"
#include "hone/runtime/dlpack.h"
#include "hone/runtime/model.h"

namespace hone {
namespace {

/// A model's inputs or its outputs, as C sees them.
class Ports {
 public:
  template <class Item, class Projection = std::identity>
  Ports(std::string_view role, const std::vector<Item>& items, Projection port_of = {})
      : role_(role) {
    for (const Item& item : items) {
      const Manifest::Port& port = std::invoke(port_of, item);
      std::vector<int64_t>& shape = shapes_.emplace_back();
      for (const SizeFormula& extent : port.shape) {
        shape.push_back(extent.op == SizeFormula::Op::Constant ? extent.value : -1);
      }
      ports_.push_back({port.name.c_str(), to_dlpack(port.type), static_cast<int32_t>(shape.size()),
                        shape.data()});
    }
  }

  [[nodiscard]] int32_t count() const { return static_cast<int32_t>(ports_.size()); }
  [[nodiscard]] const HonePort* at(int32_t index) const {
    if (index < 0 || index >= count()) fail("the model has no {} {}", role_, index);
    return &ports_[index];
  }

 private:
  std::string_view role_;
  std::vector<std::vector<int64_t>> shapes_;
  std::vector<HonePort> ports_;
};

template <class T>
T& present(T* pointer, std::string_view name) {
  if (pointer == nullptr) fail("'{}' is null", name);
  return *pointer;
}

void convert(std::string_view role, const std::vector<Manifest::Port>& ports,
             const DLTensor* tensors, int32_t count, std::vector<TensorView>& views,
             const DeviceChoice& device) {
  if (count < 0 || (count > 0 && tensors == nullptr)) fail("the {}s are missing", role);
  views.assign(count, {});
  if (views.size() != ports.size()) return;  // which the context refuses
  for (int32_t i = 0; i < count; ++i) views[i] = view_of(tensors[i], role, ports[i], device);
}

// Of fixed size, so that reporting a failure cannot fail.
thread_local std::array<char, 2048> last_error = {};

template <class Result, class Body>
Result guarded(Result on_failure, Body body) noexcept {
  try {
    return body();
  } catch (const std::exception& error) {
    std::snprintf(last_error.data(), last_error.size(), "%s", error.what());
  } catch (...) {
    std::snprintf(last_error.data(), last_error.size(), "a library threw an unknown exception");
  }
  return on_failure;
}

}  // namespace
}  // namespace hone

struct HoneModel {
  hone::Model model;
  hone::Ports inputs{"input", model.manifest().inputs};
  hone::Ports outputs{"output", model.manifest().outputs};
  hone::Ports defaults{"default", model.manifest().defaults, &hone::Manifest::Default::port};
};

struct HoneContext {
  void take_inputs(const DLTensor* tensors, int32_t count) {
    hone::convert("input", model.manifest().inputs, tensors, count, inputs, model.device());
  }

  hone::Model model;
  hone::Context context;
  std::vector<hone::TensorView> inputs;
  std::vector<hone::TensorView> outputs;
  /// The outputs of the last `hone_infer`, and the memory for those of the next.
  std::vector<hone::Array> owned, spare;
  std::vector<DLTensor> described;
  bool keeps_outputs_on_device = false;
};

using hone::guarded;
using hone::present;

const char* hone_last_error() { return hone::last_error.data(); }

HoneModel* hone_model_load(const char* path) { return hone_model_load_on(path, 0); }

HoneModel* hone_model_load_on(const char* path, int32_t device) {
  return guarded<HoneModel*>(
      nullptr, [&] { return new HoneModel{hone::Model(&present(path, "path"), device)}; });
}

void hone_model_free(HoneModel* model) { delete model; }

int32_t hone_model_input_count(const HoneModel* model) {
  return guarded(-1, [&] { return present(model, "model").inputs.count(); });
}

int32_t hone_model_output_count(const HoneModel* model) {
  return guarded(-1, [&] { return present(model, "model").outputs.count(); });
}

const HonePort* hone_model_input(const HoneModel* model, int32_t index) {
  return guarded<const HonePort*>(nullptr,
                                  [&] { return present(model, "model").inputs.at(index); });
}

const HonePort* hone_model_output(const HoneModel* model, int32_t index) {
  return guarded<const HonePort*>(nullptr,
                                  [&] { return present(model, "model").outputs.at(index); });
}

int32_t hone_model_default_count(const HoneModel* model) {
  return guarded(-1, [&] { return present(model, "model").defaults.count(); });
}

const HonePort* hone_model_default(const HoneModel* model, int32_t index) {
  return guarded<const HonePort*>(nullptr,
                                  [&] { return present(model, "model").defaults.at(index); });
}

HoneContext* hone_context_create(const HoneModel* model, int32_t threads) {
  return guarded<HoneContext*>(nullptr, [&] {
    const hone::Model& loaded = present(model, "model").model;
    return new HoneContext{loaded, hone::Context(loaded, threads)};
  });
}

void hone_context_free(HoneContext* context) { delete context; }

int hone_replace_default(HoneContext* context, int32_t index, const DLTensor* value) {
  return guarded(-1, [&] {
    HoneContext& self = present(context, "context");
    const auto& defaults = self.model.manifest().defaults;
    if (index < 0 || index >= std::ssize(defaults))
      hone::fail("the model has no default {}", index);
    std::optional<hone::TensorView> view;
    if (value != nullptr)
      view = hone::view_of(*value, "input", defaults[index].port, self.model.device());
    self.context.replace_default(index, view);
    return 0;
  });
}

int hone_output_shape(HoneContext* context, const DLTensor* inputs, int32_t input_count,
                      int32_t index, int64_t* shape) {
  return guarded(-1, [&] {
    HoneContext& self = present(context, "context");
    self.take_inputs(inputs, input_count);
    const auto& ports = self.model.manifest().outputs;
    if (index < 0 || index >= std::ssize(ports)) hone::fail("the model has no output {}", index);
    const std::vector<int64_t> extents = self.context.output_shape(self.inputs, index);
    if (extents.size() != ports[index].shape.size()) {
      hone::fail("output '{}' has rank {} for these inputs; use hone_infer", ports[index].name,
                 extents.size());
    }
    if (!extents.empty()) std::ranges::copy(extents, &present(shape, "shape"));
    return 0;
  });
}

int hone_run(HoneContext* context, const DLTensor* inputs, int32_t input_count,
             const DLTensor* outputs, int32_t output_count) {
  return guarded(-1, [&] {
    HoneContext& self = present(context, "context");
    self.take_inputs(inputs, input_count);
    hone::convert("output", self.model.manifest().outputs, outputs, output_count, self.outputs,
                  self.model.device());
    self.context.run(self.inputs, self.outputs);
    return 0;
  });
}

const DLTensor* hone_infer(HoneContext* context, const DLTensor* inputs, int32_t input_count) {
  return guarded<const DLTensor*>(nullptr, [&] {
    HoneContext& self = present(context, "context");
    self.take_inputs(inputs, input_count);
    self.context.run_into(self.inputs, self.spare);
    self.owned.swap(self.spare);
    self.described.clear();
    for (auto& [type, shape, bytes] : self.owned) {
      self.described.push_back({bytes.data(),
                                {kDLCPU, 0},
                                static_cast<int>(shape.size()),
                                hone::to_dlpack(type),
                                shape.data()});
    }
    return self.described.data();
  });
}

int hone_infer_owned(HoneContext* context, const DLTensor* inputs, int32_t input_count,
                     DLManagedTensor** outputs, int32_t output_count) {
  return guarded(-1, [&] {
    HoneContext& self = present(context, "context");
    const hone::Manifest& manifest = self.model.manifest();
    self.take_inputs(inputs, input_count);
    if (output_count != std::ssize(manifest.outputs))
      hone::fail("there is room for {} outputs, but the model has {}", output_count,
                 manifest.outputs.size());
    present(outputs, "outputs");
    const auto drop = [](DLManagedTensor* tensor) { tensor->deleter(tensor); };
    std::vector<std::unique_ptr<DLManagedTensor, decltype(drop)>> results;
    results.reserve(output_count);
    for (auto& tensor : self.context.run_owned(self.inputs, self.keeps_outputs_on_device))
      results.emplace_back(hone::to_dlpack(std::move(tensor), self.model.device()));
    for (auto& result : results) *outputs++ = result.release();
    return 0;
  });
}

int hone_keep_outputs_on_device(HoneContext* context, int keep) {
  return guarded(-1, [&] {
    present(context, "context").keeps_outputs_on_device = keep != 0;
    return 0;
  });
}

int hone_use_stream(HoneContext* context, void* stream) {
  return guarded(-1, [&] {
    present(context, "context").context.use_stream(stream);
    return 0;
  });
}

void hone_interrupt(HoneContext* context) {
  if (context != nullptr) context->context.interrupt();
}
