#include "kernels/cuda/fused/compiled/cache.h"

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "kernels/cuda/fused/compiled/nvrtc.h"
#include "kernels/shared_library.h"

namespace inlay::kernels::cuda::compiled {
namespace {

// No kernel is ever unloaded: that would have to wait for the GPU, and a long loop could compile the same ones for
// ever.
constexpr size_t most_kernels = 1024;
constexpr size_t most_counted = 8192;

// The elements that a statement must have been run on. A compilation takes as long as thousands of launches.
int64_t elements_to_compile() {
  const char* setting = std::getenv("INLAY_CUDA_COMPILE_AFTER");
  const std::string_view text = setting != nullptr ? setting : "";
  if (text.empty()) return int64_t{1} << 26;
  if (text == "off") return INT64_MAX;
  int64_t elements = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), elements);
  if (error != std::errc() || end != text.end() || elements < 0)
    throw Error(R"(INLAY_CUDA_COMPILE_AFTER must be a number of elements or "off", not ")" + std::string(text) + '"');
  return elements;
}

// As in context.cpp. Each gives a status, which is numbered as the runtime's are.
struct Loader {
  using Launch = cudaError_t(void* function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                             unsigned shared_bytes, cudaStream_t, const void** parameters, void** extra);

  SharedLibrary library = {"cuda", 1};
  cudaError_t (*get_device)(int*) = library.find<cudaError_t(int*)>("cuCtxGetDevice");
  cudaError_t (*get_attribute)(int*, int, int) = library.find<cudaError_t(int*, int, int)>("cuDeviceGetAttribute");
  cudaError_t (*load)(void**, const void*) = library.find<cudaError_t(void**, const void*)>("cuModuleLoadData");
  cudaError_t (*get_function)(void**, void*, const char*) =
      library.find<cudaError_t(void**, void*, const char*)>("cuModuleGetFunction");
  Launch* launch = library.find<Launch>("cuLaunchKernel");
};

const Loader& loader() {
  static const Loader functions;
  return functions;
}

// Of the current GPU: 90 for compute capability 9.0.
int architecture() {
  constexpr int major_attribute = 75;
  constexpr int minor_attribute = 76;
  int device = 0;
  int major = 0;
  int minor = 0;
  check(loader().get_device(&device), "describe the GPU");
  check(loader().get_attribute(&major, major_attribute, device), "describe the GPU");
  check(loader().get_attribute(&minor, minor_attribute, device), "describe the GPU");
  return 10 * major + minor;
}

}  // namespace

bool Cache::launch(const Plan& plan) {
  Function function = find_or_compile(plan);
  if (function == nullptr) return false;
  const void* parameters[] = {&plan.arguments};
  const auto blocks = static_cast<unsigned>(plan.blocks);
  const InContext here(gpu_.context());
  gpu_.queued(loader().launch(function, blocks, 1, 1, block_size, 1, 1, 0, stream(), parameters, nullptr));
  return true;
}

Cache::Function Cache::find_or_compile(const Plan& plan) {
  const std::string key = plan.key();
  const std::lock_guard lock(mutex_);
  if (const auto found = kernels_.find(key); found != kernels_.end()) return found->second;
  if (has_given_up_ || kernels_.size() == most_kernels) return nullptr;

  if (interpreted_elements_.size() == most_counted) interpreted_elements_.clear();
  int64_t& elements = interpreted_elements_[key];
  elements += int64_t{plan.arguments.lines} * plan.arguments.length;
  if (elements < elements_to_compile()) return nullptr;
  interpreted_elements_.erase(key);

  Function function = compile(plan);
  has_given_up_ = function == nullptr;
  if (!has_given_up_) kernels_.emplace(key, function);
  return function;
}

// The interpreter gives the same result, so a failure is no error.
Cache::Function Cache::compile(const Plan& plan) {
  if (!has_nvrtc()) return nullptr;
  try {
    const InContext here(gpu_.context());
    const std::string code = machine_code(plan.source(), architecture());
    void* module = nullptr;
    Function function = nullptr;
    check(loader().load(&module, code.data()), "load a compiled kernel");
    check(loader().get_function(&function, module, kernel_name), "load a compiled kernel");
    return function;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "inlay: new fused statements will be interpreted, which is slower, because %s\n",
                 error.what());
    return nullptr;
  }
}

}  // namespace inlay::kernels::cuda::compiled
