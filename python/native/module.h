// The parts of the module inlay._core. python/inlay/_core/__init__.pyi describes what they define.
#pragma once

#include "errors.h"

namespace inlay::python {

void define_dtypes_and_devices(nb::module_& module);
// Elements, to and from Python and other libraries.
void define_exchange(nb::module_& module);
void define_gradients(nb::module_& module);
void define_files(nb::module_& module);
// The submodules ops, linalg, fft and nn, and the methods that they give. It is generated from the op table.
void define_table(nb::module_& module);

}  // namespace inlay::python
