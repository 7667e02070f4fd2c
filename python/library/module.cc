// hone.library: the C++ library, under its own names.
#include "library/bindings.h"

namespace hone::python {
namespace {

void raise(const char* kind, const std::exception& error) {
  const nb::object type = nb::module_::import_("hone._errors").attr(kind);
  PyErr_SetString(type.ptr(), error.what());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Refusal& refusal) {
    raise("Refusal", refusal);
  } catch (const UsageError& error) {
    raise("UsageError", error);
  } catch (const Error& error) {
    raise("Error", error);
  }
}

}  // namespace
}  // namespace hone::python

NB_MODULE(library, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace hone::python;
  module.doc() =
      "Formulas, schedules and search spaces of your own, and the compiler that tunes them.";
  nb::register_exception_translator(translate);
  define_formulas(module);
  define_schedules(module);
  define_search(module);
  define_compiler(module);
}
