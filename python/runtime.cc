// hone._runtime: compiled models, on NumPy arrays whose types hone.Model has checked.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <chrono>
#include <memory>
#include <new>
#include <optional>

#include "arrays.h"
#include "device_tensor.h"
#include "hone/core/fail.h"
#include "hone/core/temporary_folder.h"
#include "hone/runtime/dlpack.h"

namespace nb = nanobind;

namespace hone {
namespace {

using Clock = std::chrono::steady_clock;

/// (name, type, shape). An extent that varies is its symbol's name, or else None.
nb::tuple describe(const Manifest& manifest, const Manifest::Port& port) {
  nb::list shape;
  for (const SizeFormula& extent : port.shape) {
    shape.append(extent.op == SizeFormula::Op::Constant ? nb::cast(extent.value)
                                                        : nb::cast(extent_name(manifest, extent)));
  }
  return nb::make_tuple(port.name, std::string(to_string(port.type)), shape);
}

template <class Item, class Projection = std::identity>
nb::list describe(const Manifest& manifest, const std::vector<Item>& items,
                  Projection port_of = {}) {
  nb::list described;
  for (const Item& item : items) described.append(describe(manifest, std::invoke(port_of, item)));
  return described;
}

/// A view of the bits of another library's bfloat16 tensor, which NumPy would refuse to import.
std::optional<nb::ndarray<nb::numpy, nb::ro>> bfloat16_bits(nb::handle tensor) {
  nb::ndarray<nb::ro, nb::device::cpu> given;
  if (!nb::try_cast(tensor, given, /*convert=*/false) || given.dtype().code != kDLBfloat)
    return std::nullopt;
  const std::vector<size_t> extents(given.shape_ptr(), given.shape_ptr() + given.ndim());
  const nb::capsule owner(new auto(given),
                          [](void* held) noexcept { delete static_cast<decltype(given)*>(held); });
  return {{given.data(), extents.size(), extents.data(), owner, given.stride_ptr(),
           nb::dtype<uint16_t>()}};
}

/// Releases the GIL while it lasts.
class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    // An exiting Python ends a daemon thread here by unwinding it, which would abort the process.
    try {
      PyEval_RestoreThread(thread_);
    } catch (...) {
      while (true) pause();
    }
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

/// Between two kernels or iterations of a long inference, raises KeyboardInterrupt, or whatever
/// `check` does unless it is None.
auto watcher(nb::handle check) {
  static constexpr std::chrono::milliseconds interval{100};
  return [check, due = Clock::now() + interval]() mutable {
    if (Clock::now() < due) return;
    const nb::gil_scoped_acquire python;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (!check.is_none()) check();
    due = Clock::now() + interval;
  };
}

/// A model with a context for each caller that is running it. The GIL guards the idle ones.
class SharedModel {
 public:
  SharedModel(const std::filesystem::path& library, int threads, int device)
      : model_(library, device), threads_(threads) {
    idle_.push_back(take_context());
  }
  SharedModel(const SharedModel&) = delete;
  SharedModel& operator=(const SharedModel&) = delete;
  ~SharedModel() { forget_parents_contexts(); }

  [[nodiscard]] const Manifest& manifest() const { return model_.manifest(); }

  /// `replacements` has an item for each of the model's defaults, or none at all.
  nb::list run(const nb::list& arrays, const nb::list& replacements, uintptr_t stream,
               bool on_device, const nb::object& check) {
    std::vector<InputArray> held;
    held.reserve(arrays.size() + replacements.size());
    const auto view_for = [&](nb::handle given, const Manifest::Port& port) {
      return held.emplace_back(given, port, model_.device()).view();
    };
    std::vector<TensorView> inputs;
    inputs.reserve(arrays.size());
    for (const nb::handle array : arrays) {
      inputs.push_back(view_for(array, manifest().inputs.at(inputs.size())));
    }

    std::unique_ptr<Context> context = take_context();
    for (size_t i = 0; i < manifest().defaults.size(); ++i) {
      std::optional<TensorView> value;
      if (i < replacements.size() && !replacements[i].is_none())
        value = view_for(replacements[i], manifest().defaults[i].port);
      context->replace_default(i, value);
    }
    context->use_stream(reinterpret_cast<void*>(stream));
    // Only the main thread handles signals.
    context->watch(nullptr);
    if (gettid() == process_ || !check.is_none()) context->watch(watcher(check));
    std::vector<OwnedTensor> results;
    {
      const WithoutGil others_may_run;
      results = context->run_owned(inputs, on_device);
    }
    nb::list outputs;
    for (OwnedTensor& result : results) {
      outputs.append(
          on_device ? nb::cast(DeviceTensor{std::move(result), model_.device(), context->lender()})
                    : to_array(std::move(result)));
    }
    idle_.push_back(std::move(context));
    return outputs;
  }

 private:
  std::unique_ptr<Context> take_context() {
    forget_parents_contexts();
    if (idle_.empty()) return std::make_unique<Context>(model_, threads_);
    std::unique_ptr<Context> context = std::move(idle_.back());
    idle_.pop_back();
    return context;
  }

  /// After a fork their threads are gone, so they can be neither used nor ended.
  void forget_parents_contexts() {
    if (process_ == getpid()) return;
    process_ = getpid();
    for (std::unique_ptr<Context>& context : idle_) static_cast<void>(context.release());
    idle_.clear();
  }

  Model model_;
  int threads_;
  pid_t process_ = getpid();
  std::vector<std::unique_ptr<Context>> idle_;
};

/// A `TemporaryFolder` for a `with` statement. Unlike Python's own, it is cleared after a kill.
struct ScopedFolder {
  std::filesystem::path enter() { return folder.emplace().file(""); }
  void exit(const nb::args& /*exception*/) { folder.reset(); }

  std::optional<TemporaryFolder> folder;
};

}  // namespace
}  // namespace hone

NB_MODULE(_runtime, module) {  // NOLINT(performance-unnecessary-value-param)
  using hone::SharedModel;
  hone::import_numpy();
  // A model that a daemon thread still holds at exit is no leak.
  nb::set_leak_warnings(false);
  module.attr("version") = HONE_VERSION;
  const nb::exception<hone::Error> error(module, "Error", PyExc_RuntimeError);
  module.def("bfloat16_bits", &hone::bfloat16_bits);
  module.def("has_cuda_device", [] { return hone::find_gpu(hone::DeviceKind::Cuda).has_value(); });
  hone::define_device_tensor(module);
  nb::class_<SharedModel>(module, "SharedModel")
      .def(nb::init<const std::filesystem::path&, int, int>(), nb::call_guard<hone::WithoutGil>())
      .def_prop_ro("inputs",
                   [](const SharedModel& self) {
                     return hone::describe(self.manifest(), self.manifest().inputs);
                   })
      .def_prop_ro("outputs",
                   [](const SharedModel& self) {
                     return hone::describe(self.manifest(), self.manifest().outputs);
                   })
      .def_prop_ro("defaults",
                   [](const SharedModel& self) {
                     return hone::describe(self.manifest(), self.manifest().defaults,
                                           &hone::Manifest::Default::port);
                   })
      .def_prop_ro("target", [](const SharedModel& self) { return self.manifest().target.name; })
      .def("run", &SharedModel::run, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  nb::class_<hone::ScopedFolder>(module, "TemporaryFolder")
      .def(nb::init<>())
      .def("__enter__", &hone::ScopedFolder::enter)
      .def("__exit__", &hone::ScopedFolder::exit);
}
