#include "kernels/cuda/fused/compiled/nvrtc.h"

#include <cuda_runtime.h>

#include <iterator>
#include <memory>

#include "kernels/shared_library.h"

namespace inlay::kernels::cuda::compiled {
namespace {

constexpr int toolkit_major = CUDART_VERSION / 1000;
constexpr int toolkit_minor = CUDART_VERSION % 1000 / 10;

// Declared here, so that the module builds without nvrtc.h. Each gives a status, which is 0 for success.
struct Nvrtc {
  using Create = int(void**, const char* source, const char* name, int headers, const char* const*, const char* const*);
  using Compile = int(void*, int count, const char* const* options);

  // What a program has under one of NVRTC's names, such as its CUBIN.
  std::string product(void* program, const std::string& name) const {
    size_t bytes = 0;
    int status = library.find<int(void*, size_t*)>("nvrtcGet" + name + "Size")(program, &bytes);
    std::string text(bytes, '\0');
    if (status == 0) status = library.find<int(void*, char*)>("nvrtcGet" + name)(program, text.data());
    if (status != 0 || text.empty()) throw Error("NVRTC gave no " + name + ", with status " + std::to_string(status));
    return text;
  }

  SharedLibrary library = {"nvrtc", toolkit_major};
  // NVRTC would look for this on the system's path alone, and not in the toolkit's folder.
  SharedLibrary builtins{"libnvrtc-builtins.so." + std::to_string(toolkit_major) + "." + std::to_string(toolkit_minor)};
  int (*get_version)(int*, int*) = library.find<int(int*, int*)>("nvrtcVersion");
  Create* create = library.find<Create>("nvrtcCreateProgram");
  Compile* compile = library.find<Compile>("nvrtcCompileProgram");
  int (*destroy)(void**) = library.find<int(void**)>("nvrtcDestroyProgram");
};

const Nvrtc& nvrtc() {
  static const Nvrtc functions;
  return functions;
}

}  // namespace

bool has_nvrtc() {
  try {
    int major = -1;
    int minor = -1;
    return nvrtc().get_version(&major, &minor) == 0 && major == toolkit_major && minor == toolkit_minor;
  } catch (const Error&) {
    return false;
  }
}

std::string machine_code(const std::string& source, int architecture) {
  void* program = nullptr;
  if (const int status = nvrtc().create(&program, source.c_str(), "statement.cu", 0, nullptr, nullptr); status != 0)
    throw Error("NVRTC could not start, with status " + std::to_string(status));
  const std::unique_ptr<void*, int (*)(void**)> owner(&program, nvrtc().destroy);

  // Machine code, since a driver that is older than the toolkit would refuse PTX.
  const std::string target = "--gpu-architecture=sm_" + std::to_string(architecture);
  const char* options[] = {target.c_str(), "--std=c++20", "--fmad=false", "--device-as-default-execution-space"};
  if (const int status = nvrtc().compile(program, std::size(options), options); status != 0)
    throw Error("NVRTC failed, with status " + std::to_string(status) + ": " + nvrtc().product(program, "ProgramLog"));
  return nvrtc().product(program, "CUBIN");
}

}  // namespace inlay::kernels::cuda::compiled
