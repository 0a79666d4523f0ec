#include "kernels/cpu/backend.h"

#include "kernels/cpu/targets.h"
// After the line above, which configures it.
#include <hwy/targets.h>

#include <cstring>

#include "kernels/cpu/attention/kernels.h"
#include "kernels/cpu/creation/kernels.h"
#include "kernels/cpu/elementwise/kernels.h"
#include "kernels/cpu/fourier/kernels.h"
#include "kernels/cpu/fused/kernels.h"
#include "kernels/cpu/indexed/kernels.h"
#include "kernels/cpu/linalg/kernels.h"
#include "kernels/cpu/masked/kernels.h"
#include "kernels/cpu/memory.h"
#include "kernels/cpu/movement/kernels.h"
#include "kernels/cpu/optimizers/kernels.h"
#include "kernels/cpu/order/kernels.h"
#include "kernels/cpu/products/kernels.h"
#include "kernels/cpu/reduction/kernels.h"
#include "kernels/cpu/rowwise/kernels.h"
#include "kernels/cpu/scans/kernels.h"
#include "kernels/cpu/windows/kernels.h"

namespace inlay::kernels::cpu {
namespace {

constexpr Traits cpu_traits = {.runs_at_once = true,
                               .sums_in_float64 = true,
                               .widens_half_products = true,
                               .busy_elements = 1 << 18,
                               .has_attention = true,
                               .has_batch_norm = true,
                               .has_windows = true};

class CpuBackend final : public Backend {
 public:
  CpuBackend() : Backend("cpu", cpu_traits) {
    set_families({.creation = std::make_unique<CpuCreation>(),
                  .elementwise = std::make_unique<CpuElementwise>(),
                  .indexed = std::make_unique<CpuIndexed>(),
                  .linalg = std::make_unique<CpuLinalg>(),
                  .movement = std::make_unique<CpuMovement>(),
                  .optimizers = std::make_unique<CpuOptimizers>(),
                  .order = std::make_unique<CpuOrder>(),
                  .packed = std::make_unique<CpuPacked>(),
                  .products = std::make_unique<CpuProducts>(),
                  .reduction = std::make_unique<CpuReduction>(),
                  .optional = {.attention = std::make_unique<CpuAttention>(),
                               .fourier = std::make_unique<CpuFourier>(),
                               .fused = std::make_unique<CpuFused>(),
                               .masked = std::make_unique<CpuMasked>(),
                               .rowwise = std::make_unique<CpuRowwise>(),
                               .scans = std::make_unique<CpuScans>(),
                               .windows = std::make_unique<CpuWindows>()}});
  }

  void upload(void* device, const void* host, int64_t bytes) override { std::memcpy(device, host, bytes); }
  void download(void* host, const void* device, int64_t bytes) override { std::memcpy(host, device, bytes); }
  void empty_cache() override { free_cached_blocks(); }
  int64_t cached_bytes() override { return bytes_in_cached_blocks(); }

 private:
  void* reserve(int64_t bytes) override { return take_block(bytes); }
  void release(void* block, int64_t bytes) noexcept override { give_block(block, bytes); }
};

}  // namespace

Backend& backend() {
  static auto* const cpu = new CpuBackend;
  return *cpu;
}

std::string simd_target() {
  const int64_t usable = hwy::SupportedTargets() & HWY_TARGETS;
  const int64_t best = usable & -usable;  // the lowest bit
  return hwy::TargetName(best);
}

}  // namespace inlay::kernels::cpu
