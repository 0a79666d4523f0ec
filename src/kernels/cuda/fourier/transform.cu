// Fourier transforms through cuFFT, which is loaded at the first one. It is given rows, so other lines are turned
// first.
#include "kernels/cuda/fourier/kernels.h"

#if __has_include(<cufftXt.h>)
#include <cufftXt.h>

#include "kernels/functors.h"
#include "kernels/shared_library.h"

namespace inlay::kernels::cuda {
namespace {

struct Cufft {
  // Null if it is not installed.
  static const Cufft* instance() {
    static const Cufft* const loaded = []() -> const Cufft* {
      try {
        return new Cufft;
      } catch (const Error&) {
        return nullptr;
      }
    }();
    return loaded;
  }

  SharedLibrary library{"cufft", CUFFT_VER_MAJOR};
  decltype(&cufftCreate) create = library.find<decltype(cufftCreate)>("cufftCreate");
  decltype(&cufftDestroy) destroy = library.find<decltype(cufftDestroy)>("cufftDestroy");
  decltype(&cufftSetAutoAllocation) set_auto_allocation =
      library.find<decltype(cufftSetAutoAllocation)>("cufftSetAutoAllocation");
  decltype(&cufftMakePlanMany64) make_plan = library.find<decltype(cufftMakePlanMany64)>("cufftMakePlanMany64");
  decltype(&cufftSetWorkArea) set_work_area = library.find<decltype(cufftSetWorkArea)>("cufftSetWorkArea");
  decltype(&cufftXtExec) execute = library.find<decltype(cufftXtExec)>("cufftXtExec");
};

void check_cufft(cufftResult status) {
  if (status == CUFFT_ALLOC_FAILED) throw OutOfMemoryError("out of memory in cuFFT");
  if (status != CUFFT_SUCCESS) throw Error("cuFFT failed, with status " + std::to_string(status));
}

cufftType cufft_type(DType in, DType out) {
  const bool is_single = real_dtype(in) == float32;
  if (!is_complex(in)) return is_single ? CUFFT_R2C : CUFFT_D2Z;
  if (!is_complex(out)) return is_single ? CUFFT_C2R : CUFFT_Z2D;
  return is_single ? CUFFT_C2C : CUFFT_Z2Z;
}

// The lines of a view as rows that cuFFT can use: where they lie if they are such already, and else in new memory.
class Rows {
 public:
  Rows(Gpu& gpu, const View& lines, bool must_be_apart)
      : is_apart_(must_be_apart || lines.shape[2] > 1 || reinterpret_cast<uintptr_t>(lines.data) % 16 != 0),
        memory_(gpu, is_apart_ ? lines.numel() * lines.width() : 0),
        strides_{lines.shape[1] * lines.shape[2], 1, lines.shape[1]},
        view_{is_apart_ ? memory_.data() : lines.data, lines.dtype, 3, lines.shape, strides_} {}

  bool is_apart() const { return is_apart_; }
  // In the shape of the lines.
  const View& view() const { return view_; }

 private:
  bool is_apart_;
  Scratch<std::byte> memory_;
  int64_t strides_[3];
  View view_;
};

// cuFFT's result is undefined unless the imaginary parts that should be 0 are.
void clear_imaginary_ends(Gpu& gpu, const View& spectra, int64_t length) {
  const DType real = real_dtype(spectra.dtype);
  const int64_t terms = spectra.shape[1];
  const int64_t shape[] = {spectra.shape[0], length % 2 == 0 ? 2 : 1};
  const int64_t strides[] = {2 * terms, 2 * (terms - 1)};
  alignas(16) std::byte zero[16] = {};
  gpu.movement().copy({spectra.data + element_size(real), real, 2, shape, strides},
                      {zero, real, 0, nullptr, nullptr, true});
}

// For a view with no gaps.
void multiply_parts(Gpu& gpu, const View& view, double scale) {
  const DType real = real_dtype(view.dtype);
  const int64_t count = view.numel() * (is_complex(view.dtype) ? 2 : 1);
  const int64_t stride = 1;
  alignas(16) std::byte factor[16] = {};
  store_as(factor, real, scale);
  const View operands[] = {{view.data, real, 1, &count, &stride}, {factor, real, 0, nullptr, nullptr, true}};
  gpu.elementwise().map(op_of<op::Mul>, real, operands[0], operands);
}

}  // namespace

// It is made, run and destroyed in its GPU's context, and works in the default stream.
class CudaFourier::Plan {
 public:
  explicit Plan(const Problem& problem) {
    check_cufft(cufft_.create(&handle_));
    long long length = problem.length;
    cufftResult status = cufft_.set_auto_allocation(handle_, 0);
    if (status == CUFFT_SUCCESS) {
      status = cufft_.make_plan(handle_, 1, &length, nullptr, 1, 0, nullptr, 1, 0, cufft_type(problem.in, problem.out),
                                problem.rows, &work_bytes_);
    }
    is_possible_ = status == CUFFT_SUCCESS;
    if (is_possible_) return;
    cufft_.destroy(handle_);
    if (status != CUFFT_INVALID_SIZE && status != CUFFT_NOT_SUPPORTED) check_cufft(status);
  }
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan() {
    if (is_possible_) cufft_.destroy(handle_);
  }

  bool is_possible() const { return is_possible_; }
  int64_t work_bytes() const { return static_cast<int64_t>(work_bytes_); }
  void run(const View& out, const View& in, bool is_inverse, std::byte* work) const {
    if (work != nullptr) check_cufft(cufft_.set_work_area(handle_, work));
    check_cufft(cufft_.execute(handle_, in.data, out.data, is_inverse ? CUFFT_INVERSE : CUFFT_FORWARD));
  }

 private:
  const Cufft& cufft_ = *Cufft::instance();
  cufftHandle handle_ = 0;
  size_t work_bytes_ = 0;
  bool is_possible_ = false;
};

bool CudaFourier::transform(const FourierPass& pass) {
  if (Cufft::instance() == nullptr || pass.length() == 1) return false;
  const InContext here(gpu_.context());
  const Problem problem = {pass.in.dtype, pass.out.dtype, pass.length(), pass.in.shape[0] * pass.in.shape[2]};
  const auto plan = plans_.find(problem, problem.length, [&] { return std::make_shared<Plan>(problem); });
  if (!plan->is_possible()) return false;

  const bool gives_real = !is_complex(pass.out.dtype);  // which destroys its input
  const Rows in(gpu_, pass.in, gives_real);
  const Rows out(gpu_, pass.out, false);
  const Scratch<std::byte> work(gpu_, plan->work_bytes());
  if (in.is_apart()) gpu_.movement().copy(in.view(), pass.in);
  if (gives_real) clear_imaginary_ends(gpu_, in.view(), problem.length);
  {
    const std::lock_guard lock(run_mutex_);
    plan->run(out.view(), in.view(), pass.is_inverse, work.data());
  }
  gpu_.queued(cudaSuccess);
  if (pass.scale != 1) multiply_parts(gpu_, out.view(), pass.scale);
  if (out.is_apart()) gpu_.movement().copy(pass.out, out.view());
  return true;
}

}  // namespace inlay::kernels::cuda
#else
bool inlay::kernels::cuda::CudaFourier::transform(const FourierPass& /*pass*/) { return false; }
#endif
