#include "library/bindings.h"

namespace hone::python {
namespace {

std::string preformatted(const std::string& text) {
  return "<pre>" + nb::cast<std::string>(nb::module_::import_("html").attr("escape")(text)) +
         "</pre>";
}

/// The loops, with the steps folded away below them.
std::string as_html(const Schedule& schedule) {
  const Trace& trace = schedule.as_named().trace();
  return fmt::format("{}<details><summary>Steps: {}</summary>{}</details>",
                     preformatted(to_string(schedule)), trace.steps.size(),
                     preformatted(to_string(trace)));
}

void define_traces(nb::module_& module) {
  define_class<Trace>(module)
      .def_ro("steps", &Trace::steps)
      .def("samples", &Trace::samples)
      .def("decisions", &Trace::decisions)
      .def("hash", &Trace::hash, comment_on(" hash() const"))
      .def(
          "to_json", [](const Trace& self) { return to_json(self); },
          comment_on("to_json(const Trace&"))
      .def("__repr__", [](const Trace& self) { return to_string(self); });
  module.def("parse_trace", &parse_trace, "json"_a)
      .def("single_steps", &single_steps, "trace"_a, comment_on(" single_steps("))
      .def("replay", &replay, "workload"_a, "trace"_a, comment_on(" replay("));
}

void define_targets(nb::module_& module) {
  define_enumeration<DeviceKind>(module);
  define_class<GpuTraits>(module)
      .def_ro("capability", &GpuTraits::capability)
      .def_ro("processors", &GpuTraits::processors)
      .def_ro("threads_per_block", &GpuTraits::threads_per_block)
      .def_ro("shared_bytes", &GpuTraits::shared_bytes);
  define_class<Target>(module)
      .def_ro("name", &Target::name)
      .def_ro("features", &Target::features)
      .def_ro("threads", &Target::threads)
      .def_ro("l1_bytes", &Target::l1_bytes)
      .def_ro("l2_bytes", &Target::l2_bytes)
      .def_ro("l3_bytes", &Target::l3_bytes)
      .def_ro("device", &Target::device)
      .def_ro("gpu", &Target::gpu)
      .def_prop_ro("is_gpu", &Target::is_gpu)
      .def_prop_ro("vector_bytes", &Target::vector_bytes)
      .def_prop_ro("vector_registers", &Target::vector_registers)
      .def("__repr__", [](const Target& self) { return self.name; });
}

using RuleFunction = Function<bool(Schedule, Group, SpaceContext)>;

void with_rules(Schedule& schedule, const SpaceContext& context,
                const std::vector<RuleFunction>& functions) {
  std::vector<Rule> rules;
  rules.reserve(functions.size());
  for (const nb::handle function : functions) {
    rules.emplace_back([function](Schedule& own, const Group& group, const SpaceContext& known) {
      return result_as<bool>(call_on(own, function, group, known),
                             "a rule to return True or False");
    });
  }
  built_in_space_with(rules)(schedule, context);
}

void define_spaces(nb::module_& module) {
  define_class<SpaceContext>(module)
      .def(nb::init<Target, std::vector<int64_t>, bool>(), "target"_a, "sizes"_a = nb::tuple(),
           "cold_weights"_a = false)
      .def_ro("target", &SpaceContext::target)
      .def_ro("sizes", &SpaceContext::sizes, comment_on("std::vector<int64_t> sizes;"))
      .def_ro("cold_weights", &SpaceContext::cold_weights, comment_on("bool cold_weights"));
  define_class<Group>(module)
      .def_ro("head", &Group::head)
      .def_ro("core", &Group::core)
      .def_prop_ro("has_epilogue", &Group::has_epilogue);
  module
      .def("built_in_space", &built_in_space, "schedule"_a, "context"_a,
           comment_on("void built_in_space("))
      .def(
          "built_in_space_with",
          [](const std::vector<RuleFunction>& rules) -> Function<void(Schedule, SpaceContext)> {
            return nb::borrow<nb::callable>(
                nb::module_::import_("functools")
                    .attr("partial")(
                        nb::cpp_function(with_rules, "schedule"_a, "context"_a, "rules"_a),
                        "rules"_a = rules));
          },
          "rules"_a, comment_on("using Rule ="))
      .def("can_be_built", &can_be_built, "schedule"_a, "target"_a,
           comment_on("bool can_be_built("));
}

}  // namespace

void define_schedules(nb::module_& module) {
  define_class<Random>(module)
      .def(nb::init<uint64_t>(), "seed"_a)
      .def("below", &Random::below, "count"_a, comment_on("size_t below("))
      .def("unit", &Random::unit, comment_on("double unit("))
      .def("chance", &Random::chance, "probability"_a);
  nb::class_<Schedule> schedule = define_class<Schedule>(module);
  define_steps(module, schedule);
  define_traces(module);
  schedule
      .def(
          "__init__",
          [](Schedule* self, const Workload& workload, const Decisions& decisions, Random* random) {
            new (self) Schedule(workload, {decisions, random});
          },
          "workload"_a, "decisions"_a = nb::dict(), "random"_a = nb::none(), nb::keep_alive<1, 4>(),
          comment_on_type("Sampler"))
      .def(
          "sample_category",
          [](Schedule& self, const std::string& decision, const std::vector<int64_t>& options,
             int64_t preferred, const std::vector<double>& weights) {
            return self.sample_category(decision, options, preferred, weights);
          },
          "decision"_a, "options"_a, "preferred"_a, "weights"_a = nb::tuple(),
          comment_on(" sample_category("))
      .def("sample_flag", &Schedule::sample_flag, "decision"_a, "preferred"_a)
      .def("sample_tile", &Schedule::sample_tile, "decision"_a, "extent"_a, "preferred"_a,
           comment_on(" sample_tile("))
      .def("sample_compute_location", &Schedule::sample_compute_location, "stage"_a, "loops"_a,
           "preferred"_a = nb::none(), comment_on(" sample_compute_location("))
      .def("stages", &Schedule::stages, comment_on("std::vector<Stage> stages() const"))
      .def("loops", &Schedule::loops, "stage"_a, comment_on("std::vector<LoopRef> loops(const"))
      .def("show_loops", &show_loops, comment_on(" show_loops("))
      .def_prop_ro("workload", &Schedule::workload, nb::rv_policy::copy)
      .def_prop_ro("trace", &Schedule::trace, nb::rv_policy::copy)
      .def("__repr__", [](const Schedule& self) { return to_string(self); })
      .def("_repr_html_", as_html);
  define_targets(module);
  define_spaces(module);
}

}  // namespace hone::python
