// Shapes, dtypes and their errors are settled above the devices, so there is nothing left for these kernels to do. The
// optional ones are declined.
#include "kernels/meta_backend.h"

namespace inlay::kernels {
namespace {

struct NoCreation final : CreationKernels {
  void generate(const View&, const Sequence&) override {}
};

struct NoElementwise final : ElementwiseKernels {
  void map(Op, DType, const View&, std::span<const View>) override {}
};

struct NoIndexed final : IndexedKernels {
  void locate(const View&, std::span<const AxisIndex>, const Site&) override {}
  void keep_last(int64_t*, const int64_t*, int64_t, int64_t) override {}
  void take(const View&, const View&, PickedAxes, const int64_t*) override {}
  void put(const View&, const View&, PickedAxes, const int64_t*, Combine) override {}
};

struct NoLinalg final : LinalgKernels {
  void lu(const Matrices&, int*) override {}
  void solve_by_lu(const Matrices&, const Matrices&, const int*) override {}
  void solve_triangular(const Matrices&, const Matrices&, Triangle) override {}
  void cholesky(const Matrices&, int*) override {}
  void householder(const Matrices&, std::byte*) override {}
  void form_q(const Matrices&, const std::byte*, int) override {}
  void eigh(const Matrices&, std::byte*, bool, int*) override {}
  void svd(const Matrices&, std::byte*, const Matrices*, const Matrices*, int*) override {}
};

struct NoOrder final : OrderKernels {
  void sort(const View&, int64_t*, const View&, int64_t, bool) override {}
  void search(int64_t*, const View&, const View&, bool) override {}
};

struct NoMovement final : MovementKernels {
  void copy(const View&, const View&) override {}
};

struct NoOptimizers final : OptimizerKernels {
  void sgd(const View&, const View&, const View*, const SGDStep&) override {}
  void adamw(const View&, const View&, const View&, const View&, const AdamWStep&) override {}
};

struct NoPacked final : PackedKernels {
  int64_t packed_bytes(int64_t) override { return 0; }
  void pack(const PackedMask&, const View&) override {}
  int64_t count_set(const PackedMask&) override { throw Error("a meta tensor has no values"); }
  void require_count(const PackedMask&, int64_t, Fault::Kind, const Site&) override {}
  void split(const View*, const View*, const View&, PickedAxes, const PackedMask&) override {}
  void merge(const View&, const View&, PickedAxes, const PackedMask&, Elsewhere) override {}
  void nonzero(const View&, const PackedMask&, std::span<const int64_t>) override {}
};

struct NoProducts final : ProductKernels {
  void matmul(const View&, const View&, const View&, bool) override {}
};

struct NoReduction final : ReductionKernels {
  void sum(const View&, const View&, double) override {}
  void find_extreme(Extreme, const View&, const View&) override {}
  void cumsum(const View&, const View&, int) override {}
};

class MetaBackend final : public Backend {
 public:
  MetaBackend() : Backend("meta") {
    set_families({.creation = std::make_unique<NoCreation>(),
                  .elementwise = std::make_unique<NoElementwise>(),
                  .indexed = std::make_unique<NoIndexed>(),
                  .linalg = std::make_unique<NoLinalg>(),
                  .movement = std::make_unique<NoMovement>(),
                  .optimizers = std::make_unique<NoOptimizers>(),
                  .order = std::make_unique<NoOrder>(),
                  .packed = std::make_unique<NoPacked>(),
                  .products = std::make_unique<NoProducts>(),
                  .reduction = std::make_unique<NoReduction>()});
  }

  void fault_if(const bool*, const int64_t*, const Fault&) override {}
  void empty_cache() override {}
  int64_t cached_bytes() override { return 0; }
  void upload(void*, const void*, int64_t) override {}
  void download(void*, const void*, int64_t) override { throw Error("a meta tensor has no values"); }

 private:
  void* reserve(int64_t) override { return nullptr; }
  void release(void*, int64_t) noexcept override {}
};

}  // namespace

Backend& meta_backend() {
  static auto* const backend = new MetaBackend;
  return *backend;
}

}  // namespace inlay::kernels
