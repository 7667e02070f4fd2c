#include <nanobind/stl/set.h>

#include "bridge/remote_compiler.h"
#include "hone/core/scalar.h"
#include "library/search.h"

namespace hone::python {
namespace {

namespace fs = std::filesystem;
using bridge::RemoteCompiler;

using Operators = std::map<std::string, std::variant<Workload, Function<Workload(...)>>>;
using Dims =
    std::map<std::string, std::variant<int64_t, std::pair<int64_t, int64_t>, std::set<int64_t>>>;

/// A function takes the node's inputs, and its attributes as keywords.
CustomOperator custom_operator(const Operators::mapped_type& given) {
  return [given](const std::vector<Tensor>& inputs, const Attributes& attributes) {
    if (const auto* fixed = std::get_if<Workload>(&given)) return *fixed;
    const nb::dict keywords = nb::borrow<nb::dict>(nb::cast(attributes));
    return result_as<Workload>(call(std::get<1>(given), *nb::tuple(nb::cast(inputs)), **keywords),
                               "a Workload");
  };
}

void take_dims(CompilerOptions& options, const Dims& dims) {
  for (const auto& [name, sizes] : dims) {
    if (const auto* size = std::get_if<0>(&sizes)) options.dims[name] = Interval::point(*size);
    if (const auto* range = std::get_if<1>(&sizes))
      options.dims[name] = {range->first, range->second};
    if (const auto* list = std::get_if<2>(&sizes))
      options.tuned_sizes[name] = {list->begin(), list->end()};
  }
}

void wait_without_gil(const std::function<void()>& wait) {
  {
    const nb::gil_scoped_release others_may_run;
    wait();
  }
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void make_compiler(RemoteCompiler* self, const fs::path& source,
                   const std::optional<Workload>& workload, const fs::path& target,
                   const std::optional<fs::path>& db, std::optional<int> threads, const Dims& dims,
                   const std::optional<std::string>& precision,
                   const std::vector<std::string>& offload, const Operators& operators,
                   const std::vector<std::string>& runners,
                   const std::optional<fs::path>& token_file) {
  CompilerOptions options{.target = target,
                          .database = db,
                          .threads = threads,
                          .precision = precision.value_or(""),
                          .offload = offload,
                          .runners = runners,
                          .token_file = token_file.value_or("")};
  take_dims(options, dims);
  for (const auto& [name, given] : operators) options.operators[name] = custom_operator(given);
  options.on_notice = [](const std::string& notice) {
    nb::module_::import_("warnings").attr("warn")(notice);
  };
  const nb::module_ programs = nb::module_::import_("hone._programs");
  new (self) RemoteCompiler{workload ? source : absolute(source),
                            workload,
                            options,
                            nb::cast<fs::path>(programs.attr("find")("hone-compiler")),
                            nb::cast<std::string>(programs.attr("environment")()["PYTHONPATH"]),
                            wait_without_gil};
}

TuningSummary tune_with(const RemoteCompiler& self,
                        std::optional<std::variant<double, std::chrono::duration<double>>> time,
                        std::optional<int64_t> trials, uint64_t seed,
                        const std::optional<Function<void(Schedule, SpaceContext)>>& space,
                        const std::optional<Function<bool(Schedule, Features)>>& filter,
                        const std::optional<Function<Strategy()>>& make_strategy,
                        const std::optional<Function<CostModel()>>& make_cost_model,
                        const std::optional<Function<void(TuningSummary)>>& on_progress) {
  TuningOptions options{.trials = trials,
                        .seed = seed,
                        .space = nullptr,
                        .make_strategy = nullptr,
                        .make_cost_model = nullptr};
  if (time) std::visit([&](auto seconds) { options.time.emplace(seconds); }, *time);
  if (space)
    options.space = [&](Schedule& schedule, const SpaceContext& context) {
      call_on(schedule, *space, context);
    };
  if (filter)
    options.filter = [&](const Schedule& schedule, const Features& features) {
      return static_cast<bool>(nb::bool_(call(*filter, schedule, features)));
    };
  if (make_strategy) options.make_strategy = [&] { return strategy_of(call(*make_strategy)); };
  if (make_cost_model)
    options.make_cost_model = [&] { return cost_model_of(call(*make_cost_model)); };
  if (on_progress)
    options.on_progress = [&](const TuningSummary& summary) { call(*on_progress, summary); };
  return self.tune(options);
}

std::optional<Array> array_of(const nb::object& given) {
  if (given.is_none()) return std::nullopt;
  const nb::object described = nb::module_::import_("hone._model").attr("described_weight")(given);
  const std::optional<DType> type = parse_dtype(nb::cast<std::string>(described[0]));
  if (!type) fail("a weight cannot have the type {}", nb::str(described[0]).c_str());
  const auto bytes = nb::cast<nb::bytes>(described[2]);
  const auto* start = static_cast<const std::byte*>(bytes.data());
  return Array{*type, nb::cast<std::vector<int64_t>>(described[1]), {start, start + bytes.size()}};
}

Compilation compile_with(const RemoteCompiler& self, const fs::path& library, bool strict,
                         const std::optional<Function<nb::object(std::string)>>& get_weight) {
  CompileOptions options{library, strict};
  if (get_weight)
    options.get_weight = [&](const TensorInfo& source) {
      return array_of(call(*get_weight, source.name));
    };
  return self.compile(options);
}

void define_results(nb::module_& module) {
  define_class<TaskFigures>(module)
      .def_ro("key", &TaskFigures::key)
      .def_ro("name", &TaskFigures::name)
      .def_ro("uses", &TaskFigures::uses)
      .def_ro("flops", &TaskFigures::flops, comment_on("double flops ="))
      .def_ro("seconds", &TaskFigures::seconds, comment_on("double seconds ="))
      .def_ro("gain", &TaskFigures::gain, comment_on("double gain ="))
      .def_ro("trials", &TaskFigures::trials)
      .def_ro("exhausted", &TaskFigures::exhausted, comment_on("bool exhausted"))
      .def_ro("schedule", &TaskFigures::schedule, comment_on("std::string schedule;"));
  define_enumeration<TuningPhase>(module);
  define_class<TuningSummary>(module)
      .def_ro("phase", &TuningSummary::phase)
      .def_ro("trials", &TuningSummary::trials)
      .def_ro("failed", &TuningSummary::failed)
      .def_ro("wrong", &TuningSummary::wrong)
      .def_ro("elapsed_seconds", &TuningSummary::elapsed_seconds,
              comment_on("double elapsed_seconds"))
      .def_ro("tasks", &TuningSummary::tasks);
  define_class<CompiledKernel>(module)
      .def_ro("from_database", &CompiledKernel::from_database)
      .def_ro("trials", &CompiledKernel::trials)
      .def_ro("rewritten", &CompiledKernel::rewritten, comment_on("> rewritten;"))
      .def_ro("backend", &CompiledKernel::backend);
  define_class<Compilation>(module)
      .def_ro("files", &Compilation::files)
      .def_ro("kernels", &Compilation::kernels);
}

}  // namespace

void define_compiler(nb::module_& module) {
  define_results(module);
  nb::class_<RemoteCompiler>(
      module, "Compiler",
      "One model or workload, for one target. Each method does its work in a process of its own.")
      .def("__init__", make_compiler, "source"_a, "workload"_a = nb::none(), nb::kw_only(),
           "target"_a = "native", "db"_a = nb::none(), "threads"_a = nb::none(),
           "dims"_a = nb::dict(), "precision"_a = nb::none(), "offload"_a = nb::tuple(),
           "operators"_a = nb::dict(), "runners"_a = nb::tuple(), "token_file"_a = nb::none(),
           "`source` is the path of an ONNX model, or an identifier for `workload`. The keywords "
           "are those of `hone.tune`.\n"
           "Each of `operators`, such as 'com.example.Distances', is a workload that its nodes' "
           "inputs fit, or a function that\n"
           "makes one from those tensors and, as keywords, the attributes.")
      .def("target", &RemoteCompiler::target)
      .def("workloads", &RemoteCompiler::workloads, comment_on("> workloads()"))
      .def("tune", tune_with, nb::kw_only(), "time"_a = nb::none(), "trials"_a = nb::none(),
           "seed"_a = 0, "space"_a = nb::none(), "filter"_a = nb::none(),
           "make_strategy"_a = nb::none(), "make_cost_model"_a = nb::none(),
           "on_progress"_a = nb::none(), comment_on("TuningSummary tune("))
      .def("compile", compile_with, "library"_a, nb::kw_only(), "strict"_a = false,
           "get_weight"_a = nb::none(), comment_on("Compilation compile("));
}

}  // namespace hone::python
