// inlay._core, and its settings of threads, memory and random numbers.
#include "module.h"

#include <nanobind/stl/string.h>

#include "casters.h"
#include "functions.h"
#include "inlay/generator.h"

namespace inlay::python {
namespace {

void define_settings(nb::module_& module) {
  module.def(
      "synchronize", [] { run_long(synchronize); }, "Finishes all lazy work, and waits for every device in use.");
  module.def(
      "cuda_available", [] { return run_long(cuda_available); }, "Whether a GPU can be used.");
  module.def(
      "cuda_device_count", [] { return run_long(cuda_device_count); }, "The number of usable GPUs.");
  module.def("num_threads", num_threads, "The number of threads that large ops use on the CPU.");
  module.def(
      "set_num_threads", [](int count) { set_num_threads(count, nowhere); }, "Sets that number, for all threads.");
  module.def("empty_cache", empty_cache, "Gives the cached memory of every device back to the system.");
  module.def("manual_seed", manual_seed, "Restarts the random numbers. A program starts with the seed 0.");
  module.def("build_info", build_info, "The version, instruction set, threads, BLAS and GPUs.");
  module.def("reset_peak_memory", [](Device device) { reset_peak_memory(device, nowhere); });
  module.def("memory_stats", [](Device device) {
    const MemoryStats stats = memory_stats(device, nowhere);
    return nb::make_tuple(stats.current_bytes, stats.peak_bytes, stats.cached_bytes);
  });
}

}  // namespace
}  // namespace inlay::python

NB_MODULE(_core, module) {  // NOLINT
  using namespace inlay::python;
  // The dtypes and the tensor's methods live as long as the process.
  nb::set_leak_warnings(false);
  // This module has a copy of the library to itself, so no C++ program sees the change.
  inlay::set_default_dtype(inlay::float64);
  module.attr("version") = INLAY_VERSION;
  define_errors(module);
  define_dtypes_and_devices(module);
  define_tensor_type(module);
  define_exchange(module);
  define_gradients(module);
  define_files(module);
  define_settings(module);
  define_function_type(module);
  wrap_functions(module);
  for (const char* name : {"item", "tolist", "detach", "retain_grad"}) add_method(module, name);
  define_table(module);
}
