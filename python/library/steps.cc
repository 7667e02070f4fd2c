// A class for each primitive, and for what it returns, made from the fields that it lists.
#include "hone/schedule/fields.h"
#include "library/bindings.h"

namespace hone::python {
namespace {

template <class Struct>
using FieldsOf = decltype(std::declval<Struct&>().fields());
template <class Struct, size_t Position>
using FieldAt = std::remove_reference_t<std::tuple_element_t<Position, FieldsOf<Struct>>>;
template <class Struct>
using Positions = std::make_index_sequence<std::tuple_size_v<FieldsOf<Struct>>>;

template <class Struct>
const char* field_name(size_t position) {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all;
    Struct blank;
    for_each_field(blank, [&](const std::string& name, auto& /*field*/, bool /*is_required*/) {
      all.push_back(name);
    });
    return all;
  }();
  return names.at(position).c_str();
}

/// Those that a trace may leave out have defaults, and so do the numbers and choices before them.
template <class Struct, size_t Position>
constexpr bool has_default() {
  if constexpr (Position >= std::min(required_fields<Struct>(), Positions<Struct>::size())) {
    return true;
  } else {
    return std::is_scalar_v<FieldAt<Struct, Position>> && has_default<Struct, Position + 1>();
  }
}

template <class Struct, size_t Position>
auto parameter() {
  const nb::arg name(field_name<Struct>(Position));
  if constexpr (has_default<Struct, Position>()) {
    const Struct blank;
    return name = std::get<Position>(blank.fields());
  } else {
    return name;
  }
}

template <class Struct, size_t... Position>
nb::class_<Struct> define_struct(nb::module_& module, std::index_sequence<Position...> /*all*/) {
  nb::class_<Struct> defined = define_class<Struct>(module);
  defined.def(nb::init<FieldAt<Struct, Position>...>(), parameter<Struct, Position>()...);
  (defined.def_prop_ro(field_name<Struct>(Position),
                       [](const Struct& self) { return std::get<Position>(self.fields()); }),
   ...);
  return defined;
}

template <class Primitive>
void define_primitive(nb::module_& module, nb::class_<Schedule>& schedule) {
  using Result = decltype(std::declval<Schedule&>().apply(Primitive()));
  if constexpr (requires { Result::field_names; })
    define_struct<Result>(module, Positions<Result>());
  define_struct<Primitive>(module, Positions<Primitive>())
      .def("__repr__", [](const Primitive& self) { return to_string(Step(self)); });
  schedule.def(
      "apply", [](Schedule& self, const Primitive& step) { return self.apply(step); }, "step"_a);
}

template <class... Primitives>
void define_all(nb::module_& module, nb::class_<Schedule>& schedule,
                const std::variant<Primitives...>& /*step*/) {
  (define_primitive<Primitives>(module, schedule), ...);
}

void parse_loop(LoopRef* self, const std::string& text) {
  const size_t dot = text.find('.');
  require(dot != std::string::npos, "'{}' does not name a loop as STAGE.LOOP", text);
  new (self) LoopRef{text.substr(0, dot), text.substr(dot + 1)};
}

}  // namespace

void define_steps(nb::module_& module, nb::class_<Schedule>& schedule) {
  define_class<LoopRef>(module)
      .def(nb::init<std::string, std::string>(), "stage"_a, "name"_a)
      .def("__init__", parse_loop, "text"_a)
      .def_ro("stage", &LoopRef::stage)
      .def_ro("name", &LoopRef::name)
      .def("__eq__", std::equal_to<LoopRef>(), nb::is_operator())
      .def("__hash__",
           [](const LoopRef& self) { return std::hash<std::string>()(to_string(self)); })
      .def("__repr__", [](const LoopRef& self) { return to_string(self); });
  define_class<PackedDim>(module)
      .def(nb::init<int64_t, int64_t>(), "dim"_a, "block"_a = 1)
      .def_ro("dim", &PackedDim::dim)
      .def_ro("block", &PackedDim::block);
  define_enumeration<Tail>(module);
  define_enumeration<MemoryScope>(module);
  define_all(module, schedule, Step());
}

}  // namespace hone::python
