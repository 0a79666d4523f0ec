// Finds the back end of a device, loading the CUDA module on first use.
#pragma once

#include <string>
#include <vector>

#include "inlay/device.h"
#include "kernels/gpu_backend.h"

namespace inlay::core {

// Back ends are never destroyed, so that a tensor may outlive main.
kernels::Backend& backend_of(Device device);
kernels::GpuBackend& gpu_backend_of(Device device);
std::vector<kernels::GpuBackend*> gpus_in_use();

// Empty if there is a GPU.
const std::string& why_no_gpu();

inline bool is_cpu(Device device) { return device.type() == Device::Type::cpu; }
inline bool is_gpu(Device device) { return device.type() == Device::Type::cuda; }
inline bool is_meta(Device device) { return device.type() == Device::Type::meta; }

}  // namespace inlay::core
