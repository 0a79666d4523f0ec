// The stand-in for cuFFT: FFTW, with a check of what the real one is documented to need.
#include <cuda_runtime.h>
#include <cufftXt.h>

#include <cstring>
#include <map>
#include <mutex>
#include <vector>

#include "kernels/complex.h"
#include "kernels/shared_library.h"

using namespace inlay;
using namespace inlay::kernels;
using emulation::fail, emulation::touch;

namespace {

using Line = std::vector<Complex<double>>;

struct FourierPlan {
  int device = emulation::current_device();
  DType in = complex64;
  DType out = complex64;
  int64_t length = 0;
  int64_t rows = 0;
  void* work = nullptr;
};

constexpr size_t work_size = 256;
std::mutex plans_mutex;
std::map<cufftHandle, FourierPlan> plans;

void read_device(void* to, const void* from, size_t bytes) {
  const emulation::AsDevice device;
  touch(from, bytes, false);
  std::memcpy(to, from, bytes);
}

void write_device(void* to, const void* from, size_t bytes) {
  const emulation::AsDevice device;
  touch(to, bytes, true);
  std::memcpy(to, from, bytes);
}

// In long double, which the CPU's kernel does not load, so that the two share no planner.
void transform(Line& line, int sign) {
  static const SharedLibrary fftw("fftw3l", 3);
  constexpr unsigned estimate = 1U << 6;
  std::vector<long double> parts;
  for (const Complex<double>& z : line) parts.insert(parts.end(), {z.re, z.im});
  void* plan = fftw.find<void*(int, void*, void*, int, unsigned)>("fftwl_plan_dft_1d")(
      static_cast<int>(line.size()), parts.data(), parts.data(), sign, estimate);
  fftw.find<void(void*)>("fftwl_execute")(plan);
  fftw.find<void(void*)>("fftwl_destroy_plan")(plan);
  for (size_t k = 0; k < line.size(); ++k)
    line[k] = {static_cast<double>(parts[2 * k]), static_cast<double>(parts[2 * k + 1])};
}

}  // namespace

cufftResult cufftCreate(cufftHandle* handle) {
  const std::lock_guard lock(plans_mutex);
  *handle = plans.empty() ? 1 : plans.rbegin()->first + 1;
  plans[*handle] = {};
  return CUFFT_SUCCESS;
}

cufftResult cufftDestroy(cufftHandle handle) {
  const std::lock_guard lock(plans_mutex);
  if (plans.erase(handle) == 0) fail("a cuFFT plan is destroyed twice");
  return CUFFT_SUCCESS;
}

cufftResult cufftSetAutoAllocation(cufftHandle /*handle*/, int /*is_on*/) { return CUFFT_SUCCESS; }

// NOLINTNEXTLINE(readability-non-const-parameter)
cufftResult cufftMakePlanMany64(cufftHandle handle, int rank, long long* lengths, long long* in_sizes, long long,
                                long long, long long* out_sizes, long long, long long, cufftType type, long long rows,
                                size_t* work_bytes) {
  if (rank != 1 || in_sizes != nullptr || out_sizes != nullptr) fail("only rows with no gaps are emulated");
  constexpr DType dtypes[][2] = {{float32, complex64},  {complex64, float32},  {complex64, complex64},
                                 {float64, complex128}, {complex128, float64}, {complex128, complex128}};
  const std::lock_guard lock(plans_mutex);
  plans.at(handle) = {.in = dtypes[type][0], .out = dtypes[type][1], .length = lengths[0], .rows = rows};
  *work_bytes = work_size;
  return CUFFT_SUCCESS;
}

cufftResult cufftSetWorkArea(cufftHandle handle, void* work) {
  const std::lock_guard lock(plans_mutex);
  plans.at(handle).work = work;
  return CUFFT_SUCCESS;
}

cufftResult cufftXtExec(cufftHandle handle, void* in, void* out, int direction) {
  const std::lock_guard lock(plans_mutex);
  const FourierPlan& plan = plans.at(handle);
  if (plan.device != emulation::current_device()) fail("a cuFFT plan is for another GPU");
  for (const void* data : {in, out})
    if (reinterpret_cast<uintptr_t>(data) % (2 * element_size(real_dtype(plan.in))) != 0) fail("misaligned", data);
  const int64_t in_terms = is_complex(plan.out) ? plan.length : plan.length / 2 + 1;
  const int64_t out_terms = is_complex(plan.in) ? plan.length : plan.length / 2 + 1;
  std::vector<std::byte> given(plan.rows * in_terms * element_size(plan.in));
  std::vector<std::byte> found(plan.rows * out_terms * element_size(plan.out));
  read_device(given.data(), in, given.size());
  for (int64_t row = 0; row < plan.rows; ++row) {
    std::byte* from = given.data() + row * in_terms * element_size(plan.in);
    std::byte* to = found.data() + row * out_terms * element_size(plan.out);
    Line line(plan.length);
    for (int64_t k = 0; k < in_terms; ++k)
      line[k] = load_as<Complex<double>>(from + k * element_size(plan.in), plan.in);
    if (!is_complex(plan.out)) {
      if (line[0].im != 0 || (plan.length % 2 == 0 && line[plan.length / 2].im != 0))
        fail("a spectrum is not Hermitian");
      for (int64_t k = in_terms; k < plan.length; ++k) line[k] = {line[plan.length - k].re, -line[plan.length - k].im};
      std::memset(from, 0xff, in_terms * element_size(plan.in));  // the real one may destroy it
    }
    transform(line, direction);
    for (int64_t k = 0; k < out_terms; ++k) store_as(to + k * element_size(plan.out), plan.out, line[k]);
  }
  if (!is_complex(plan.out)) write_device(in, given.data(), given.size());
  write_device(out, found.data(), found.size());
  const std::byte rubbish[work_size] = {};
  write_device(plan.work, rubbish, work_size);
  return CUFFT_SUCCESS;
}
