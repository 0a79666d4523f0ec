#include "kernels/cpu/products/onednn.h"

#include <type_traits>
#include <utility>

#include "kernels/shared_library.h"

namespace inlay::kernels::cpu {
namespace {

bool multiplies_bfloat16() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

BFloat16Gemm& chosen_gemm() {
  static BFloat16Gemm gemm = multiplies_bfloat16() ? load_bfloat16_gemm() : nullptr;
  return gemm;
}

}  // namespace

BFloat16Gemm load_bfloat16_gemm() {
  for (const int version : {3, 2}) {
    try {
      const auto gemm =
          SharedLibrary("dnnl", version).find<std::remove_pointer_t<BFloat16Gemm>>("dnnl_gemm_bf16bf16f32");
      const uint16_t factor = 0;
      float product = 0;
      if (gemm('N', 'N', 1, 1, 1, 1, &factor, 1, &factor, 1, 0, &product, 1) == 0) return gemm;
    } catch (const Error&) {
      continue;
    }
  }
  return nullptr;
}

BFloat16Gemm fast_bfloat16_gemm() { return chosen_gemm(); }

BFloat16Gemm exchange_fast_bfloat16_gemm(BFloat16Gemm gemm) { return std::exchange(chosen_gemm(), gemm); }

}  // namespace inlay::kernels::cpu
