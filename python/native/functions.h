// inlay.Function. A function of nanobind's has no signature for inspect, by which scikit-learn learns its keywords; nor
// can it be pickled, or serve as a method. This wraps one, and python/inlay/_methods.py gives it the first two.
#pragma once

#include "errors.h"

namespace inlay::python {

void define_function_type(nb::module_& module);

// Replaces each of the module's functions, once all of their overloads are defined.
void wrap_functions(nb::module_& module);

}  // namespace inlay::python
