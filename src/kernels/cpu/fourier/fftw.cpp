#include "kernels/cpu/fourier/fftw.h"

#include <optional>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/memory.h"
#include "kernels/plan_cache.h"
#include "kernels/shared_library.h"

namespace inlay::kernels::cpu {
namespace {

struct Fftw {
  using PlanMany = void*(int rank, const int* lengths, int lines, void* in, const int* in_sizes, int in_stride,
                         int in_pitch, void* out, const int* out_sizes, int out_stride, int out_pitch, int sign,
                         unsigned flags);
  using Execute = void(void* plan, const void* in, void* out);
  using Destroy = void(void* plan);
  // Planning by measurement would choose differently from run to run, and so change the last bits.
  static constexpr unsigned estimate = 1U << 6;

  explicit Fftw(const std::string& suffix)
      : library("fftw3" + suffix, 3),
        plan_many(library.find<PlanMany>("fftw" + suffix + "_plan_many_dft")),
        execute(library.find<Execute>("fftw" + suffix + "_execute_dft")),
        destroy(library.find<Destroy>("fftw" + suffix + "_destroy_plan")) {}

  SharedLibrary library;
  PlanMany* plan_many;
  Execute* execute;
  Destroy* destroy;
};

// Null if it is not installed.
template <class T>
const Fftw* fftw() {
  static const Fftw* const loaded = []() -> const Fftw* {
    try {
      return new Fftw(sizeof(T) == 4 ? "f" : "");
    } catch (const Error&) {
      return nullptr;
    }
  }();
  return loaded;
}

// Of FFTW's functions, only those that run a plan are safe for threads.
std::mutex planner_mutex;

}  // namespace

template <class T>
std::shared_ptr<const FftwPlan<T>> FftwPlan<T>::find(const FftwProblem& problem) {
  if (fftw<T>() == nullptr) return nullptr;
  static auto* const cache = new PlanCache<FftwProblem, const FftwPlan>;
  auto found = cache->find(problem, problem.length, [&] { return std::make_shared<const FftwPlan>(problem); });
  return found->plan_ != nullptr ? found : nullptr;
}

template <class T>
FftwPlan<T>::FftwPlan(const FftwProblem& problem) {
  // FFTW ends the process if it runs out of memory, and for a prime length it holds several padded copies.
  const int64_t most_bytes = 10 * sizeof(Complex<T>) * problem.length;
  if (!has_room_for(most_bytes))
    throw OutOfMemoryError("out of memory on cpu, to plan a transform of length " + std::to_string(problem.length));
  alignas(64) std::byte arrays[2][64];  // an estimate looks only at their addresses
  const std::lock_guard lock(planner_mutex);
  plan_ = fftw<T>()->plan_many(1, &problem.length, problem.lines, arrays[0], nullptr, 1, problem.pitch, arrays[1],
                               nullptr, 1, problem.pitch, problem.is_inverse ? 1 : -1, Fftw::estimate);
}

template <class T>
FftwPlan<T>::~FftwPlan() {
  const std::lock_guard lock(planner_mutex);
  if (plan_ != nullptr) fftw<T>()->destroy(plan_);
}

template <class T>
void FftwPlan<T>::run(Complex<T>* out, const Complex<T>* in) const {
  fftw<T>()->execute(plan_, in, out);
}

template class FftwPlan<float>;
template class FftwPlan<double>;

}  // namespace inlay::kernels::cpu
