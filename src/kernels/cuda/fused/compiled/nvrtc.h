// NVIDIA's run-time compiler, which is loaded at its first use.
#pragma once

#include <string>

namespace inlay::kernels::cuda::compiled {

// Whether it is there, and of the release that built this module. Another's `exp` and its kin might round differently.
bool has_nvrtc();

// For GPUs of one architecture, such as 90. Throws an Error that holds the compiler's log.
std::string machine_code(const std::string& source, int architecture);

}  // namespace inlay::kernels::cuda::compiled
