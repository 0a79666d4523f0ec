// Writes a program's values. Under a mask it writes every element, for the sake of Note [Whole sectors].
#include "kernels/cuda/fused/compiled/layout.cuh"
#include "kernels/cuda/fused/kernels.h"
#include "kernels/cuda/fused/machine.cuh"

namespace inlay::kernels::cuda {
namespace {

template <class Word>
__global__ void store_values(const __grid_constant__ Code code, int64_t count, uint8_t dtype) {
  constexpr int units = Machine<Word>::units;
  const int64_t first = int64_t{blockIdx.x} * block_size * units + threadIdx.x;
  if (first >= count) return;
  // A thread that lacks a unit computes its first one again.
  int64_t positions[units];
#pragma unroll
  for (int k = 0; k < units; ++k) positions[k] = first + k * block_size < count ? first + k * block_size : first;

  const Machine<Word> machine(code, positions);
  const auto values = machine.run();
  std::byte* addresses[units];
  machine.locate(0, addresses);
  Machine<Word>::with_element_type(dtype, [&](auto tag) {
    using T = decltype(tag);
#pragma unroll
    for (int k = 0; k < units; ++k) at<T>(addresses[k]) = Machine<Word>::template element<T>(values.word[k]);
  });
}

template <class Word>
void launch_store(Gpu& gpu, const Code& code, const View& out) {
  const int64_t blocks = ceil_div(out.numel(), block_size * Machine<Word>::units);
  launch(gpu, store_values<Word>, blocks * block_size, code, out.numel(), static_cast<uint8_t>(out.dtype));
}

}  // namespace

bool CudaFused::store(const View& out, const Program& program) {
  if (program.is_single_op()) return false;
  const std::optional<Assembled> assembled = assemble(out, program, WhereClear::output);
  if (!assembled) return false;
  const std::optional<compiled::Plan> plan = compiled::plan_store(out, program, assembled->steps);
  if (plan && compiled_.launch(*plan)) return true;
  if (assembled->needs_wide_words) {
    launch_store<uint64_t>(gpu_, assembled->code, out);
  } else {
    launch_store<uint32_t>(gpu_, assembled->code, out);
  }
  return true;
}

}  // namespace inlay::kernels::cuda
