// Device names, and what users can ask of devices.
#include "inlay/device.h"

#include <charconv>
#include <exception>
#include <string_view>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/products/blas.h"
#include "tensor/backends.h"
#include "tensor/scope.h"
#include "tensor/small_blocks.h"
#include "tensor/storage.h"

namespace inlay {

using namespace core;

Device::Device(const char* name, Caller caller) {
  const std::string_view text = name != nullptr ? name : "";
  if (text == "cpu") return;
  type_ = text == "meta" ? Type::meta : Type::cuda;
  if (text == "meta" || text == "cuda") return;
  constexpr std::string_view prefix = "cuda:";
  if (text.starts_with(prefix)) {
    const auto [end, error] = std::from_chars(text.begin() + prefix.size(), text.end(), index_);
    if (error == std::errc() && end == text.end()) return;
  }
  const Scope scope("Device", caller, untraced);
  fail(R"("{}" is not a device; write "cpu", "cuda", "cuda:N" or "meta")", text);
}

std::string Device::name() const {
  if (is_host(*this)) return "cpu";
  return is_meta(*this) ? "meta" : fmt::format("cuda:{}", index());
}

bool cuda_available() { return cuda_device_count() > 0; }

void synchronize() {
  complete_all_lazy_values();
  std::exception_ptr first;
  for (kernels::GpuBackend* gpu : gpus_in_use()) {
    try {
      gpu->synchronize();
    } catch (const Error&) {
      if (!first) first = std::current_exception();
    }
  }
  if (first) std::rethrow_exception(first);
}

int num_threads() { return kernels::cpu::thread_count(); }

void set_num_threads(int count, Caller caller) {
  const Scope scope("set_num_threads", caller, untraced);
  constexpr int most = 1024;
  if (count < 1 || count > most) fail("the count must be from 1 to {}, not {}", most, count);
  kernels::cpu::set_thread_count(count);
}

MemoryStats memory_stats(Device device, Caller caller) {
  const Scope scope("memory_stats", caller, untraced);
  free_what_lazy_values_keep();
  kernels::Backend& backend = backend_of(device);
  return {backend.current_bytes(), backend.peak_bytes(), backend.cached_bytes()};
}

void reset_peak_memory(Device device, Caller caller) {
  const Scope scope("reset_peak_memory", caller, untraced);
  free_what_lazy_values_keep();
  backend_of(device).reset_peak();
}

void empty_cache() {
  SmallBlocks::clear();
  backend_of({}).empty_cache();
  for (kernels::GpuBackend* gpu : gpus_in_use()) gpu->empty_cache();
}

std::string build_info() {
  std::string text = fmt::format("version: {}\nSIMD:    {}\nthreads: {}\nBLAS:    {}\n", INLAY_VERSION,
                                 kernels::cpu::simd_target(), num_threads(), kernels::cpu::blas_description());
  if (!cuda_available()) return text + fmt::format("GPUs:    none: {}\n", why_no_gpu());
  for (int index = 0; index < cuda_device_count(); ++index) {
    const std::string name = fmt::format("cuda:{}", index);
    try {
      text += fmt::format("{}:  {}\n", name, gpu_backend_of(name).description());
    } catch (const Error& error) {
      text += fmt::format("{}\n", error.what());
    }
  }
  return text;
}

}  // namespace inlay
