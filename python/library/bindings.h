#pragma once
// What the parts of hone.library share.
#include <nanobind/nanobind.h>
#include <nanobind/stl/chrono.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <boost/core/demangle.hpp>

#include "hone/compiler.h"
#include "hone/core/fail.h"
#include "library/header_text.h"

namespace hone::python {

namespace nb = nanobind;
using namespace nb::literals;

void define_formulas(nb::module_& module);
void define_steps(nb::module_& module, nb::class_<Schedule>& schedule);
void define_schedules(nb::module_& module);
void define_search(nb::module_& module);
void define_compiler(nb::module_& module);

/// A Python function, with its signature for the type checker.
template <class Signature>
using Function = nb::typed<nb::callable, Signature>;

/// Calls a user's function. A `Refusal` that it raises is one to C++ too.
template <class... Arguments>
nb::object call(nb::handle function, Arguments&&... arguments) try {
  return function(std::forward<Arguments>(arguments)...);
} catch (const nb::python_error& error) {
  if (!error.matches(nb::module_::import_("hone._errors").attr("Refusal"))) throw;
  throw Refusal(nb::str(error.value()).c_str());
}

/// What a user's function has returned as `expected`.
template <class Result>
Result result_as(nb::handle result, std::string_view expected) try {
  return nb::cast<Result>(result);
} catch (const nb::cast_error&) {
  throw nb::type_error(
      fmt::format("expected {}, but got {}", expected, nb::repr(result).c_str()).c_str());
}

/// Calls `function(schedule, arguments...)` on a schedule that Python owns, and so may keep.
template <class... Arguments>
nb::object call_on(Schedule& schedule, nb::handle function, const Arguments&... arguments) {
  const auto take_back = [&](Schedule* own) {
    // The caller may hold references into the very state that it lent.
    schedule = std::exchange(*own, Schedule(*own));
    own->sampler().random = nullptr;
  };
  const nb::object lent = nb::cast(std::move(schedule));
  const std::unique_ptr<Schedule, decltype(take_back)> loan(nb::inst_ptr<Schedule>(lent),
                                                            take_back);
  return call(function, lent, arguments...);
}

template <class Type>
const char* name_of_type() {
  static const std::string qualified = boost::core::demangle(typeid(Type).name());
  return qualified.c_str() + qualified.rfind(':') + 1;
}

/// A class with the name and the comment that the library's headers give it.
template <class Type, class... Related>
nb::class_<Type, Related...> define_class(nb::module_& module) {
  return {module, name_of_type<Type>(), comment_on_type(name_of_type<Type>())};
}

template <class Enumeration>
void define_enumeration(nb::module_& module) {
  const char* name = name_of_type<Enumeration>();
  nb::enum_<Enumeration> defined(module, name, comment_on_type(name));
  uint8_t value = 0;
  for (const auto& [enumerator, comment] : enumerators_of(name))
    defined.value(enumerator.c_str(), static_cast<Enumeration>(value++), comment.c_str());
}

}  // namespace hone::python
