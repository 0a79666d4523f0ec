// Finds the back end of a device, loading the CUDA module on first use.
#pragma once

#include <string>
#include <vector>

#include "inlay/device.h"
#include "kernels/gpu_backend.h"
#include "kernels/shared_library.h"

namespace inlay::core {

// Back ends are never destroyed, so that a tensor may outlive main.
kernels::Backend& backend_of(Device device);
kernels::GpuBackend& gpu_backend_of(Device device);
std::vector<kernels::GpuBackend*> gpus_in_use();

// Empty if there is a GPU.
const std::string& why_no_gpu();

// For tests: while it is not null, this back end serves the device that is returned.
Device use_test_backend(kernels::Backend* backend);

// Loads libinlay_NAME.so, and throws unless it is of this library's version.
kernels::SharedLibrary load_module(const char* name);

// Whether the program itself can address the memory. It is for transfers, and for the operands that serve any device.
// To choose a kernel or a route, ask for the back end's traits.
inline bool is_host(Device device) { return device.type() == Device::Type::cpu; }
inline bool is_gpu(Device device) { return device.type() == Device::Type::cuda; }
inline bool is_meta(Device device) { return device.type() == Device::Type::meta; }

}  // namespace inlay::core
