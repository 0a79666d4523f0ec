// The device interface: memory, transfers, and one small set of kernels for each family of ops. Shapes and dtypes have
// been checked above it, so a back end only moves and computes.
//
// For every kernel, unless it says otherwise:
// - Any view may be empty, and may have any strides. An output does not overlap itself.
// - An input overlaps an output only where the comment allows the two to be the same view.
// - A null pointer to an output means that it is not wanted.
// - Results are bitwise the same on every run, and (but for matmul) at any thread count.
// - Half types are computed and accumulated in at least float32, and rounded once.
// - If it throws, it has changed no view that it updates in place.
// - Only download, synchronize, count_set and elapsed_us wait for a GPU. All but the last throw its first fault.
//
// An optional kernel returns bool. A back end declines it, for all arguments or for some, by returning false with
// nothing written, and the op then runs as a composition of other ops. Of the rest only `copy` must be the back end's
// own: see staged.h.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "kernels/allocator.h"
#include "kernels/attention.h"
#include "kernels/creation.h"
#include "kernels/elementwise.h"
#include "kernels/fourier.h"
#include "kernels/fused.h"
#include "kernels/indexed.h"
#include "kernels/linalg.h"
#include "kernels/masked.h"
#include "kernels/movement.h"
#include "kernels/optimizers.h"
#include "kernels/order.h"
#include "kernels/products.h"
#include "kernels/reduction.h"
#include "kernels/rowwise.h"
#include "kernels/scans.h"
#include "kernels/windows.h"

namespace inlay::kernels {

// The families whose kernels are all optional. By default they decline everything.
struct OptionalFamilies {
  std::unique_ptr<AttentionKernels> attention = std::make_unique<AttentionKernels>();
  std::unique_ptr<FourierKernels> fourier = std::make_unique<FourierKernels>();
  std::unique_ptr<FusedKernels> fused = std::make_unique<FusedKernels>();
  std::unique_ptr<MaskedKernels> masked = std::make_unique<MaskedKernels>();
  std::unique_ptr<RowwiseKernels> rowwise = std::make_unique<RowwiseKernels>();
  std::unique_ptr<ScanKernels> scans = std::make_unique<ScanKernels>();
  std::unique_ptr<WindowKernels> windows = std::make_unique<WindowKernels>();
};

struct Families {
  std::unique_ptr<CreationKernels> creation;
  std::unique_ptr<ElementwiseKernels> elementwise;
  std::unique_ptr<IndexedKernels> indexed;
  std::unique_ptr<LinalgKernels> linalg;
  std::unique_ptr<MovementKernels> movement;
  std::unique_ptr<OptimizerKernels> optimizers;
  std::unique_ptr<OrderKernels> order;
  std::unique_ptr<PackedKernels> packed;
  std::unique_ptr<ProductKernels> products;
  std::unique_ptr<ReductionKernels> reduction;
  OptionalFamilies optional = {};
};

// What an op may ask in order to choose its route.
struct Traits {
  bool has_data = true;
  // Kernels finish, and throw their faults, before they return. So the host can look at a result with no wait.
  bool runs_at_once = false;
  bool sums_in_float64 = false;       // even float32 elements, at no cost
  bool widens_half_products = false;  // so an op that multiplies an operand often should widen it once
  int64_t busy_elements = 1 << 22;    // an op on so many keeps the device busy
  // Optional kernels whose operands are not worth preparing in vain.
  bool has_attention = false;
  bool has_batch_norm = false;
  bool has_windows = false;
};

class Backend : public Allocator {
 public:
  explicit Backend(std::string device_name, const Traits& traits = {})
      : Allocator(std::move(device_name)), traits_(traits) {}

  const Traits& traits() const { return traits_; }

  // The host memory may be reused as soon as these return.
  virtual void upload(void* device, const void* host, int64_t bytes) = 0;
  virtual void download(void* host, const void* device, int64_t bytes) = 0;
  virtual void synchronize() {}
  // If a bool on the device is set, there is a fault, whose `given` is the number there.
  virtual void fault_if(const bool* is_set, const int64_t* given, const Fault& fault) {
    uint8_t is_fault = 0;
    download(&is_fault, is_set, 1);
    if (is_fault == 0) return;
    Fault found = fault;
    download(&found.given, given, sizeof(found.given));
    raise(found);
  }

  AttentionKernels& attention() const { return *families_.optional.attention; }
  CreationKernels& creation() const { return *families_.creation; }
  ElementwiseKernels& elementwise() const { return *families_.elementwise; }
  FourierKernels& fourier() const { return *families_.optional.fourier; }
  FusedKernels& fused() const { return *families_.optional.fused; }
  IndexedKernels& indexed() const { return *families_.indexed; }
  LinalgKernels& linalg() const { return *families_.linalg; }
  MaskedKernels& masked() const { return *families_.optional.masked; }
  MovementKernels& movement() const { return *families_.movement; }
  OptimizerKernels& optimizers() const { return *families_.optimizers; }
  OrderKernels& order() const { return *families_.order; }
  PackedKernels& packed() const { return *families_.packed; }
  ProductKernels& products() const { return *families_.products; }
  ReductionKernels& reduction() const { return *families_.reduction; }
  RowwiseKernels& rowwise() const { return *families_.optional.rowwise; }
  ScanKernels& scans() const { return *families_.optional.scans; }
  WindowKernels& windows() const { return *families_.optional.windows; }

  // For tests, which hold each optional kernel to its composition.
  void swap_optional_families(OptionalFamilies& others) { std::swap(families_.optional, others); }

 protected:
  // Every back end's constructor calls this.
  void set_families(Families families) { families_ = std::move(families); }

 private:
  Traits traits_;
  Families families_;
};

}  // namespace inlay::kernels
