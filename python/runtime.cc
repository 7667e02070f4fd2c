// hone._runtime: compiled models, on arrays that hone.Model has made dense.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <chrono>
#include <memory>
#include <new>
#include <optional>

#include "hone/core/cache_line.h"
#include "hone/core/fail.h"
#include "hone/core/temporary_folder.h"
#include "hone/runtime/dlpack.h"

namespace nb = nanobind;

namespace hone {
namespace {

using Clock = std::chrono::steady_clock;
using Input = nb::ndarray<nb::ro>;
using Output = nb::ndarray<nb::numpy>;

/// Each is (name, type, shape). An extent that varies is its symbol's name, or else None.
nb::list describe(const Manifest& manifest, const std::vector<Manifest::Port>& ports) {
  nb::list described;
  for (const Manifest::Port& port : ports) {
    nb::list shape;
    for (const Formula& extent : port.shape) {
      if (extent.op == Formula::Op::Constant) {
        shape.append(extent.value);
      } else if (extent.op == Formula::Op::Symbol) {
        shape.append(manifest.symbols[extent.value].name);
      } else {
        shape.append(nb::none());
      }
    }
    described.append(nb::make_tuple(port.name, std::string(to_string(port.type)), shape));
  }
  return described;
}

TensorView view_of(const Input& array, const Manifest::Port& port) {
  const DLTensor tensor{const_cast<void*>(array.data()),
                        {static_cast<DLDeviceType>(array.device_type()), array.device_id()},
                        static_cast<int>(array.ndim()),
                        {array.dtype().code, array.dtype().bits, array.dtype().lanes},
                        const_cast<int64_t*>(array.shape_ptr()),
                        const_cast<int64_t*>(array.stride_ptr())};
  return hone::view_of(tensor, "input", port);
}

/// Aligned to a cache line, which NumPy's own arrays are not.
Output allocate(DType type, const std::vector<int64_t>& shape) {
  static constexpr std::align_val_t alignment{cache_line_bytes};
  const std::vector<size_t> extents(shape.begin(), shape.end());
  size_t bytes = size_of(type);
  for (const size_t extent : extents) bytes *= extent;
  void* data = operator new(bytes, alignment);
  const nb::capsule owner(data, [](void* memory) noexcept { operator delete(memory, alignment); });
  const DLDataType element = to_dlpack(type);
  return {data,  extents.size(), extents.data(),
          owner, nullptr,        {element.code, element.bits, element.lanes}};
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

/// Raises KeyboardInterrupt between two kernels of a long inference.
auto signal_watcher() {
  static constexpr std::chrono::milliseconds interval{100};
  return [due = Clock::now() + interval](const FinishedCall& /*call*/) mutable {
    if (Clock::now() < due) return;
    const nb::gil_scoped_acquire python;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    due = Clock::now() + interval;
  };
}

/// A model with a context for each caller that is running it. The GIL guards the idle ones.
class SharedModel {
 public:
  SharedModel(const std::filesystem::path& library, int threads)
      : model_(library), threads_(threads) {
    idle_.push_back(take_context());
  }
  SharedModel(const SharedModel&) = delete;
  SharedModel& operator=(const SharedModel&) = delete;
  ~SharedModel() { forget_parents_contexts(); }

  [[nodiscard]] const Manifest& manifest() const { return model_.manifest(); }

  std::vector<Output> run(const std::vector<Input>& arrays) {
    std::vector<TensorView> inputs;
    inputs.reserve(arrays.size());
    for (const Input& array : arrays)
      inputs.push_back(view_of(array, manifest().inputs.at(inputs.size())));
    std::unique_ptr<Context> context = take_context();
    // Running binds the shapes again, so these are copied.
    const std::vector<std::vector<int64_t>> shapes = context->output_shapes(inputs);
    std::vector<Output> results;
    std::vector<TensorView> outputs;
    for (const std::vector<int64_t>& shape : shapes) {
      const DType type = manifest().outputs[outputs.size()].type;
      outputs.push_back({type, shape, results.emplace_back(allocate(type, shape)).data()});
    }
    // Only the main thread handles signals; and a GPU that is watched copies every result back.
    context->observe(nullptr);
    if (gettid() == process_ && manifest().target.device == DeviceKind::Cpu)
      context->observe(signal_watcher());
    {
      const WithoutGil others_may_run;
      context->run(inputs, outputs);
    }
    idle_.push_back(std::move(context));
    return results;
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
  // A model that a daemon thread still holds at exit is no leak.
  nb::set_leak_warnings(false);
  module.attr("version") = HONE_VERSION;
  const nb::exception<hone::Error> error(module, "Error", PyExc_RuntimeError);
  nb::class_<SharedModel>(module, "SharedModel")
      .def(nb::init<const std::filesystem::path&, int>(), nb::call_guard<hone::WithoutGil>())
      .def_prop_ro("inputs",
                   [](const SharedModel& self) {
                     return hone::describe(self.manifest(), self.manifest().inputs);
                   })
      .def_prop_ro("outputs",
                   [](const SharedModel& self) {
                     return hone::describe(self.manifest(), self.manifest().outputs);
                   })
      .def("run", &SharedModel::run);
  nb::class_<hone::ScopedFolder>(module, "TemporaryFolder")
      .def(nb::init<>())
      .def("__enter__", &hone::ScopedFolder::enter)
      .def("__exit__", &hone::ScopedFolder::exit);
}
