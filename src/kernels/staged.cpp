#include "kernels/staged.h"

#include <optional>
#include <vector>

#include "kernels/stage.h"

namespace inlay::kernels {
namespace {

template <class Family, Family& (Backend::*OfBackend)() const>
class Staged : public Family {
 public:
  explicit Staged(Backend& device) : device_(device) {}

 protected:
  static Family& host() { return (cpu::backend().*OfBackend)(); }

  template <class Kernel>
  void run(const Kernel& kernel) const {
    if (!device_.traits().has_data) return;
    Stage stage(device_);
    kernel(stage);
    stage.finish();
  }

 private:
  Backend& device_;
};

struct StagedCreation final : Staged<CreationKernels, &Backend::creation> {
  using Staged::Staged;
  void generate(const View& out, const Sequence& sequence) override {
    run([&](Stage& s) { host().generate(s.output(out), sequence); });
  }
};

struct StagedElementwise final : Staged<ElementwiseKernels, &Backend::elementwise> {
  using Staged::Staged;
  void map(Op op, DType compute, const View& out, std::span<const View> in) override {
    run([&](Stage& s) {
      std::vector<View> copies(in.begin(), in.end());
      for (View& view : copies) view = s.input(view);
      host().map(op, compute, s.output(out), copies);
    });
  }
};

struct StagedIndexed final : Staged<IndexedKernels, &Backend::indexed> {
  using Staged::Staged;
  static int64_t entries(const View& compact, const View& dense, PickedAxes axes) {
    return plan_picks(dense, compact, axes).list.count;
  }

  void locate(const View& out, std::span<const AxisIndex> indices, const Site& site) override {
    run([&](Stage& s) {
      std::vector<AxisIndex> copies(indices.begin(), indices.end());
      for (AxisIndex& along : copies) along.index = s.input(along.index);
      host().locate(s.output(out), copies, site);
    });
  }
  void keep_last(int64_t* out, const int64_t* positions, int64_t count, int64_t extent) override {
    run([&](Stage& s) { host().keep_last(s.copy(out, count), s.copy(positions, count), count, extent); });
  }
  void take(const View& compact, const View& dense, PickedAxes axes, const int64_t* positions) override {
    run([&](Stage& s) {
      host().take(s.output(compact), s.input(dense), axes, s.copy(positions, entries(compact, dense, axes)));
    });
  }
  void put(const View& dense, const View& compact, PickedAxes axes, const int64_t* positions,
           Combine combine) override {
    run([&](Stage& s) {
      host().put(s.output(dense), s.input(compact), axes, s.copy(positions, entries(compact, dense, axes)), combine);
    });
  }
};

struct StagedLinalg final : Staged<LinalgKernels, &Backend::linalg> {
  using Staged::Staged;
  // Of one element, and of one real number, for each matrix.
  static int64_t bytes(const Matrices& a) { return a.count * element_size(a.dtype); }
  static int64_t real_bytes(const Matrices& a) { return a.count * element_size(real_dtype(a.dtype)); }

  void lu(const Matrices& a, int* pivots) override {
    run([&](Stage& s) { host().lu(s.output(a), s.copy(pivots, a.count * a.shorter_side())); });
  }
  void solve_by_lu(const Matrices& b, const Matrices& lu, const int* pivots) override {
    run([&](Stage& s) { host().solve_by_lu(s.output(b), s.input(lu), s.copy(pivots, b.count * b.rows)); });
  }
  void solve_triangular(const Matrices& b, const Matrices& a, Triangle triangle) override {
    run([&](Stage& s) { host().solve_triangular(s.output(b), s.input(a), triangle); });
  }
  void cholesky(const Matrices& a, int* failures) override {
    run([&](Stage& s) { host().cholesky(s.output(a), s.copy(failures, a.count)); });
  }
  void householder(const Matrices& a, std::byte* scales) override {
    run([&](Stage& s) { host().householder(s.output(a), s.copy(scales, bytes(a) * a.shorter_side())); });
  }
  void form_q(const Matrices& q, const std::byte* scales, int reflectors) override {
    run([&](Stage& s) { host().form_q(s.output(q), s.copy(scales, bytes(q) * reflectors), reflectors); });
  }
  void eigh(const Matrices& a, std::byte* values, bool wants_vectors, int* failures) override {
    run([&](Stage& s) {
      host().eigh(s.output(a), s.copy(values, real_bytes(a) * a.rows), wants_vectors, s.copy(failures, a.count));
    });
  }
  void svd(const Matrices& a, std::byte* values, const Matrices* u, const Matrices* vh, int* failures) override {
    run([&](Stage& s) {
      host().svd(s.output(a), s.copy(values, real_bytes(a) * a.columns), s.output_if_wanted(u), s.output_if_wanted(vh),
                 s.copy(failures, a.count));
    });
  }
};

struct StagedOptimizers final : Staged<OptimizerKernels, &Backend::optimizers> {
  using Staged::Staged;
  void sgd(const View& value, const View& grad, const View* velocity, const SGDStep& step) override {
    run([&](Stage& s) { host().sgd(s.output(value), s.input(grad), s.output_if_wanted(velocity), step); });
  }
  void adamw(const View& value, const View& grad, const View& first, const View& second,
             const AdamWStep& step) override {
    run([&](Stage& s) { host().adamw(s.output(value), s.input(grad), s.output(first), s.output(second), step); });
  }
};

struct StagedOrder final : Staged<OrderKernels, &Backend::order> {
  using Staged::Staged;
  void sort(const View& values, int64_t* indices, const View& in, int64_t first, bool descending) override {
    run([&](Stage& s) {
      host().sort(s.output(values), s.copy(indices, values.numel()), s.input(in), first, descending);
    });
  }
  void search(int64_t* out, const View& sorted, const View& values, bool right) override {
    run([&](Stage& s) { host().search(s.copy(out, values.numel()), s.input(sorted), s.input(values), right); });
  }
};

// The device keeps a packed mask as the CPU lays it out.
struct StagedPacked final : Staged<PackedKernels, &Backend::packed> {
  using Staged::Staged;
  PackedMask input(Stage& s, const PackedMask& packed) {
    return {s.copy_bytes(packed.data, packed_bytes(packed.length), Stage::Use::input), packed.length};
  }

  int64_t packed_bytes(int64_t length) override { return host().packed_bytes(length); }
  void pack(const PackedMask& packed, const View& mask) override {
    run([&](Stage& s) {
      host().pack({s.copy(packed.data, packed_bytes(packed.length)), packed.length}, s.input(mask));
    });
  }
  int64_t count_set(const PackedMask& packed) override {
    std::optional<int64_t> count;
    run([&](Stage& s) { count = host().count_set(input(s, packed)); });
    if (!count) throw Error("a meta tensor has no values");
    return *count;
  }
  void require_count(const PackedMask& packed, int64_t given, Fault::Kind kind, const Site& site) override {
    run([&](Stage& s) { host().require_count(input(s, packed), given, kind, site); });
  }
  void split(const View* compact, const View* rest, const View& dense, PickedAxes axes,
             const PackedMask& packed) override {
    run([&](Stage& s) {
      host().split(s.output_if_wanted(compact), s.output_if_wanted(rest), s.input(dense), axes, input(s, packed));
    });
  }
  void merge(const View& dense, const View& compact, PickedAxes axes, const PackedMask& packed,
             Elsewhere elsewhere) override {
    run([&](Stage& s) { host().merge(s.output(dense), s.input(compact), axes, input(s, packed), elsewhere); });
  }
  void nonzero(const View& out, const PackedMask& packed, std::span<const int64_t> shape) override {
    run([&](Stage& s) { host().nonzero(s.output(out), input(s, packed), shape); });
  }
};

struct StagedProducts final : Staged<ProductKernels, &Backend::products> {
  using Staged::Staged;
  void matmul(const View& out, const View& a, const View& b, bool accumulate) override {
    run([&](Stage& s) { host().matmul(s.output(out), s.input(a), s.input(b), accumulate); });
  }
};

struct StagedReduction final : Staged<ReductionKernels, &Backend::reduction> {
  using Staged::Staged;
  void sum(const View& out, const View& in, double divisor) override {
    run([&](Stage& s) { host().sum(s.output(out), s.input(in), divisor); });
  }
  void find_extreme(Extreme extreme, const View& out, const View& in) override {
    run([&](Stage& s) { host().find_extreme(extreme, s.output(out), s.input(in)); });
  }
  void cumsum(const View& out, const View& in, int axis) override {
    run([&](Stage& s) { host().cumsum(s.output(out), s.input(in), axis); });
  }
};

}  // namespace

Families staged_families(Backend& device, std::unique_ptr<MovementKernels> movement) {
  return {.creation = std::make_unique<StagedCreation>(device),
          .elementwise = std::make_unique<StagedElementwise>(device),
          .indexed = std::make_unique<StagedIndexed>(device),
          .linalg = std::make_unique<StagedLinalg>(device),
          .movement = std::move(movement),
          .optimizers = std::make_unique<StagedOptimizers>(device),
          .order = std::make_unique<StagedOrder>(device),
          .packed = std::make_unique<StagedPacked>(device),
          .products = std::make_unique<StagedProducts>(device),
          .reduction = std::make_unique<StagedReduction>(device)};
}

}  // namespace inlay::kernels
