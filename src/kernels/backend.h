// The device interface. Shapes and dtypes have been checked above it, so a back end only moves and computes.
//
// For every kernel, unless it says otherwise:
// - Any view may be empty, and may have any strides. An output does not overlap itself.
// - An input overlaps an output only where the comment allows the two to be the same view.
// - A null pointer to an output means that it is not wanted.
// - Results are bitwise the same on every run, and (but for matmul) at any thread count.
// - Half types are computed and accumulated in at least float32, and rounded once.
// - If it throws, it has changed no view that it updates in place.
// - Only download, synchronize, count_set and elapsed_us wait for a GPU. All but the last throw its first fault.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "kernels/allocator.h"
#include "kernels/arguments.h"
#include "kernels/fault.h"
#include "kernels/loop.h"
#include "kernels/view.h"

namespace inlay::kernels {

class Backend : public Allocator {
 public:
  using Allocator::Allocator;

  // ---- The host's side ----

  // The host memory may be reused as soon as these return.
  virtual void upload(void* device, const void* host, int64_t bytes) = 0;
  virtual void download(void* host, const void* device, int64_t bytes) = 0;
  virtual void synchronize() {}

  // ---- Elementwise: inputs broadcast to the output, may be immediate, and may be the output ----

  // out = in, cast as `convert` does.
  virtual void copy(const View& out, const View& in) = 0;
  // out = op(in...). Operands may have any dtype: each input is cast to `compute`, which the functor accepts and which
  // is never a half type or int4, and the result is cast to out's dtype.
  virtual void map(Op op, DType compute, const View& out, std::span<const View> in) = 0;

  // ---- Byte masks: the mask broadcasts, and is never immediate ----

  // out = mask ? value : in, all in one dtype. `in` and `value` broadcast, and either may be immediate or be `out`.
  virtual void masked_fill(const View& out, const View& in, const View& mask, const View& value) = 0;
  // In one pass over a floating or complex `grad`: rest = mask ? 0 : grad, and total = the sum of grad where the mask
  // is set. `rest` has grad's shape and dtype, and may be grad. `total` is one element of any dtype.
  virtual void masked_fill_grad(const View* rest, const View* total, const View& grad, const View& mask) = 0;
  // x = mask ? op(x, number) : x, for Add, Sub, Mul, Div, AbsorbingMul or AbsorbingDiv. `number` is immediate, in
  // computed(x.dtype).
  virtual void masked_update(Op op, const View& x, const View& mask, const View& number) = 0;

  // ---- Packed masks. See Note [Picking]: the mask covers the picked axes, and there is one list axis ----

  // The memory that a packed mask of `length` elements takes: at most 0.2 bytes for each, plus a small constant.
  virtual int64_t packed_bytes(int64_t length) = 0;
  // Packs a bool view, in row-major order.
  virtual void pack(const PackedMask& packed, const View& mask) = 0;
  virtual int64_t count_set(const PackedMask& packed) = 0;
  // Faults unless `given` equals (wrong_value_count) or reaches (source_too_short) the number of set positions. On a
  // GPU the mask then acts as if none were set.
  virtual void require_count(const PackedMask& packed, int64_t given, Fault::Kind kind, const Site& site) = 0;
  // compact = the cells of `dense` where the mask is set, followed by zeros if it is longer; rest = dense with zeros
  // in those cells. `compact` is row-major. `rest` is either `dense` or row-major.
  virtual void split(const View* compact, const View* rest, const View& dense, PickedAxes axes,
                     const PackedMask& packed) = 0;
  // dense = the entries of `compact` where the mask is set; elsewhere it keeps its values, or is zeroed.
  virtual void merge(const View& dense, const View& compact, PickedAxes axes, const PackedMask& packed,
                     Elsewhere elsewhere) = 0;
  // Fills the row-major int64 `out`, [set positions, shape.size()], with the coordinates of the set positions.
  virtual void nonzero(const View& out, const PackedMask& packed, std::span<const int64_t> shape) = 0;

  // ---- Index lists. See Note [Picking]. Compact and dense views have the same dtype ----

  // Broadcasts the indices to the shape of the row-major int64 `out`, and combines them into positions, the first
  // index being the most significant. An index out of range is a fault; on a GPU every position then becomes -1.
  // Every element of every index is checked unless `out` is empty.
  virtual void locate(const View& out, std::span<const AxisIndex> indices, const Site& site) = 0;
  // Whether a list is known to hold only numbers from 0 to extent - 1. A GPU cannot know without a wait.
  virtual bool are_positions(std::span<const int64_t> /*list*/, int64_t /*extent*/) { return false; }
  // out = positions, with -1 for each that occurs again later. All are below `extent`.
  virtual void keep_last(int64_t* out, const int64_t* positions, int64_t count, int64_t extent) = 0;
  // compact = the cells at `positions`, with zeros for a position of -1. `compact` is row-major.
  virtual void take(const View& compact, const View& dense, PickedAxes axes, const int64_t* positions) = 0;
  // Writes the entries of `compact` to the cells at `positions`, skipping -1. The last write to a cell wins; with
  // `accumulate` (never int4) all are added, as Add does.
  virtual void put(const View& dense, const View& compact, PickedAxes axes, const int64_t* positions,
                   bool accumulate) = 0;

  // ---- Reductions: `out` is row-major and has in's rank, with size 1 on the axes to reduce ----

  // See Reduction for the dtypes.
  virtual void reduce(Reduction reduction, const View& out, const View& in) = 0;
  // `out` is row-major and has in's shape and dtype, which is int64, floating or complex.
  virtual void cumsum(const View& out, const View& in, int axis) = 0;

  // ---- Fused ops on rows. Views are row-major, in one real floating dtype; a row is the last axis ----
  // With `absorb`, a row whose incoming gradient is all zero gives zeros and adds nothing, whatever it holds.

  // `mask`, given only for Softmax::masked, broadcasts, may have any strides, and is set on the entries to leave out.
  // Those give exactly 0, whatever they hold, and a row that has no others (or only -infinity) gives zeros.
  virtual void softmax(Softmax kind, const View& out, const View& in, const View* mask) = 0;
  // `result` is what softmax gave. For Softmax::masked, an entry whose result is 0 gets 0 and its gradient is ignored.
  // `out` may be `grad`.
  virtual void softmax_grad(Softmax kind, const View& out, const View& grad, const View& result, bool absorb) = 0;
  // `weight` and `bias` are one row each, or null. `stats` gets each row's mean and 1 / sqrt(variance + eps), as
  // [rows, 2] in computed(dtype).
  virtual void layer_norm(const View& out, const View& stats, const View& in, const View* weight, const View* bias,
                          double eps) = 0;
  virtual void layer_norm_grad(const LayerNormGrads& out, const View& grad, const View& in, const View& stats,
                               const View* weight, bool absorb) = 0;
  // For logits [rows, classes] and int64 targets [rows]: each row's log of the sum of exponentials, and its loss,
  // both [rows] in computed(dtype). A row whose target is `ignored` has loss 0. Another target out of range is a
  // fault, and on a GPU is treated as ignored, here and in the gradient.
  virtual void cross_entropy(const View& losses, const View& log_sums, const View& logits, const View& targets,
                             int64_t ignored, const Site& site) = 0;
  // out = grad * (softmax - one-hot), and zeros in an ignored row. `grad` is [rows] in computed(dtype), any stride.
  virtual void cross_entropy_grad(const View& out, const View& grad, const View& logits, const View& log_sums,
                                  const View& targets, int64_t ignored, bool absorb) = 0;

  // ---- The rest ----

  // out[..., m, n] = a[..., m, k] times b[..., k, n], added to `out` if `accumulate`; the batch axes of a and b
  // broadcast to out's. All share one floating or complex dtype, and m, n and k are from 1 to 2^31 - 1. Every matrix
  // passes as_matrix, and out's is not transposed.
  virtual void matmul(const View& out, const View& a, const View& b, bool accumulate) = 0;
  // Sets element i of the row-major `out` to generated(sequence, i), cast to out's dtype.
  virtual void generate(const View& out, const Sequence& sequence) = 0;
  // One step of adamw_update on each element. All four are row-major; `value` and `grad` share a real floating dtype,
  // and the moments are in computed(dtype).
  virtual void adamw(const View& value, const View& grad, const View& first_moment, const View& second_moment,
                     const AdamWStep& step) = 0;
};

// What a GPU adds.
class GpuBackend : public Backend {
 public:
  using Backend::Backend;

  // The model, memory and compute capability.
  virtual std::string description() = 0;
  // Marks this point in the queue of kernels, for timing.
  virtual void* mark() = 0;
  virtual double elapsed_us(void* from, void* to) = 0;
  virtual void drop_mark(void* mark) noexcept = 0;
};

// The CUDA module exports `extern "C" CudaModule* inlay_cuda_module()`. Nothing that it gives is ever destroyed, and
// all of it may be used from several threads at once.
class CudaModule {
 public:
  virtual ~CudaModule() = default;
  // 0, with the reason in `why_none`, if there is no driver or no usable GPU.
  virtual int device_count(std::string& why_none) = 0;
  // Called once for each GPU that is used.
  virtual GpuBackend& open(int index) = 0;
  // Makes every kernel wait, and throw its fault at once.
  virtual void set_blocking(bool blocking) = 0;
};

}  // namespace inlay::kernels
