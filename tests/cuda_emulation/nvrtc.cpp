// The stand-in for NVRTC, and for the driver's calls that load and launch what it makes. The host's compiler builds a
// source as a shared library, whose path is the "machine code". Where the real NVRTC is installed, it must accept the
// same source and options too, without a warning.
//
// If INLAY_EMULATION_CUBINS names a folder, the real machine code is left there, and nothing is built or run: each
// launch prints its file and its number of threads. bench/cuda_instructions.py reads those.
#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "emulation.h"
#include "nvrtc_builtins.h"

namespace emulation {
namespace {

struct Program {
  std::string source;
  std::string path;
};

struct Module {
  std::string path;
  int device = current_device();
  Loaded loaded = {};
  Image image = {};
};

const char* cubin_folder() { return std::getenv("INLAY_EMULATION_CUBINS"); }

template <class... Arguments>
int call_real(const std::string& name, Arguments... arguments) {
  static void* const library = dlopen(INLAY_REAL_NVRTC, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail(dlerror());
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(library, ("nvrtc" + name).c_str()))(arguments...);
}

// Empty if there is no real NVRTC.
std::string real_machine_code(const std::string& source, int count, const char* const* options) {
  if (std::strlen(INLAY_REAL_NVRTC) == 0) return "";
  void* program = nullptr;
  const auto product = [&](const std::string& name) {
    size_t bytes = 0;
    call_real("Get" + name + "Size", program, &bytes);
    std::string text(bytes, '\0');
    call_real("Get" + name, program, text.data());
    return text;
  };
  call_real("CreateProgram", &program, source.c_str(), "statement.cu", 0, nullptr, nullptr);
  const int status = call_real("CompileProgram", program, count, options);
  const std::string log = product("ProgramLog");
  if (status != 0 || log.size() > 1) fail(("the real NVRTC says: " + log).c_str());
  std::string code = product("CUBIN");
  call_real("DestroyProgram", &program);
  return code;
}

// Returns the library's path. It is in a folder of its own, which goes once it has been loaded.
std::string build_for_host(const std::string& source) {
  std::string folder = std::filesystem::temp_directory_path() / "inlay-nvrtc-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) fail("could not make a folder for a kernel");
  const std::string input = folder + "/kernel.cpp";
  std::string output = folder + "/kernel.so";
  std::ofstream(input) << source << R"(
    extern "C" UNCHECKED [[gnu::visibility("default")]] void describe(emulation::Hooks* hooks, emulation::Loaded* loaded) {
      using inlay::kernels::cuda::compiled::fused_statement;
      emulation::describe<fused_statement>(fused_statement, *hooks, *loaded);
    })";
  const char* command[] = {INLAY_HOST_COMPILER,
                           "-std=c++20",
                           "-O1",
                           "-shared",
                           "-fPIC",
                           "-fvisibility=hidden",
                           "-ffp-contract=off",
                           "-fno-strict-aliasing",
                           "-fsanitize=kernel-address,alignment,bool,bounds,shift,signed-integer-overflow",
                           "-fsanitize-undefined-trap-on-error",
                           "--param=asan-stack=0",
                           "--param=asan-globals=0",
                           "--param=asan-instrumentation-with-call-threshold=0",
                           "-DEMULATION_COMPILES",
                           "-include",
                           INLAY_NVRTC_BUILTINS,
                           input.c_str(),
                           "-o",
                           output.c_str(),
                           nullptr};
  pid_t child = 0;
  int status = -1;
  if (posix_spawn(&child, command[0], nullptr, nullptr, const_cast<char**>(command), environ) == 0)
    waitpid(child, &status, 0);
  if (status != 0) fail(("the host's compiler refused " + input).c_str());
  return output;
}

void load(Module& module) {
  void* library = dlopen(module.path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail(dlerror());
  std::filesystem::remove_all(std::filesystem::path(module.path).parent_path());
  Hooks hooks = {[] { return thread_in_block().x; }, [] { return block_in_grid().x; }, barrier,
                 [](const void* address, size_t bytes, bool write) {
                   check_kernel_access(static_cast<const std::byte*>(address), bytes, write);
                 }};
  reinterpret_cast<void (*)(Hooks*, Loaded*)>(dlsym(library, "describe"))(&hooks, &module.loaded);
  const auto bytes = [](const void* address) { return static_cast<const std::byte*>(address); };
  module.image = {bytes(module.loaded.start), bytes(module.loaded.zeroed), bytes(module.loaded.end)};
}

template <class T, class Value>
int give(T* out, Value value) {
  *out = value;
  return 0;
}

int give_text(char* out, const std::string& text) {
  std::memcpy(out, text.c_str(), text.size() + 1);
  return 0;
}

constexpr const char* pretended_log = "a pretended failure";

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's
#pragma GCC visibility push(default)
extern "C" {

int nvrtcVersion(int* major, int* minor) { return give(major, 0) + give(minor, pretends("other_nvrtc") ? 1 : 0); }

int nvrtcCreateProgram(void** program, const char* source, const char* /*name*/, int headers,
                       const char* const* /*texts*/, const char* const* /*names*/) {
  if (headers != 0) fail("headers are not emulated");
  return give(program, new Program{source, ""});
}

int nvrtcDestroyProgram(void** program) {
  delete static_cast<Program*>(*program);
  return give(program, nullptr);
}

int nvrtcCompileProgram(void* handle, int count, const char* const* options) {
  Program& program = *static_cast<Program*>(handle);
  const int64_t number = ++std::atomic_ref(counts().compilations);
  if (pretends("failing_nvrtc")) return 6;
  const std::vector<std::string> given(options, options + count);
  if (std::ranges::count(given, "--fmad=false") == 0) fail("NVRTC fuses multiplications and additions by default");
  if (std::ranges::count(given, "--gpu-architecture=sm_90") == 0) fail("NVRTC would make no code for this GPU");

  const std::string code = real_machine_code(program.source, count, options);
  if (cubin_folder() == nullptr) {
    program.path = build_for_host(program.source);
    return 0;
  }
  if (code.empty()) fail("INLAY_EMULATION_CUBINS needs the real NVRTC, which was not found when this was built");
  program.path = cubin_folder() + ("/" + std::to_string(number)) + ".cubin";
  std::ofstream(program.path, std::ios::binary) << code;
  return 0;
}

int nvrtcGetProgramLogSize(void* /*program*/, size_t* bytes) { return give(bytes, std::strlen(pretended_log) + 1); }
int nvrtcGetProgramLog(void* /*program*/, char* log) { return give_text(log, pretended_log); }
int nvrtcGetCUBINSize(void* program, size_t* bytes) {
  return give(bytes, static_cast<Program*>(program)->path.size() + 1);
}
int nvrtcGetCUBIN(void* program, char* code) { return give_text(code, static_cast<Program*>(program)->path); }

int cuCtxGetDevice(int* device) { return give(device, current_device()); }

int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  if (attribute != 75 && attribute != 76) fail("only the compute capability is emulated");
  return give(value, attribute == 75 ? 9 : 0);
}

int cuModuleLoadData(void** handle, const char* code) {
  auto* module = new Module{code};
  if (cubin_folder() == nullptr) load(*module);
  return give(handle, module);
}

int cuModuleGetFunction(void** function, void* module, const char* name) {
  if (std::strcmp(name, "fused_statement") != 0) fail("a module has no such kernel");
  return give(function, module);
}

int cuLaunchKernel(void* function, unsigned blocks, unsigned blocks_y, unsigned blocks_z, unsigned threads,
                   unsigned threads_y, unsigned threads_z, unsigned shared_bytes, const Stream* stream,
                   void** parameters, void** extra) {
  const Module& module = *static_cast<Module*>(function);
  if (module.device != current_device() || module.device != device_of(stream)) fail("a kernel is another GPU's");
  if (blocks_y * blocks_z * threads_y * threads_z != 1 || shared_bytes != 0 || extra != nullptr)
    fail("only plain launches along one axis are emulated");
  ++std::atomic_ref(counts().compiled_launches);
  if (cubin_folder() != nullptr) {
    std::printf("launch\t%s\t%zu\n", module.path.c_str(), size_t{blocks} * threads);
  } else {
    run_grid(blocks, threads, {module.loaded.run, parameters[0], module.loaded.argument_bytes, &module.image});
  }
  return 0;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

}  // namespace emulation
