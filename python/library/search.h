#pragma once
#include "library/bindings.h"

namespace hone::python {

/// Each calls the methods of a Python object, which may be one of the built-in ones.
std::unique_ptr<Strategy> strategy_of(nb::object object);
std::unique_ptr<CostModel> cost_model_of(nb::object object);

}  // namespace hone::python
