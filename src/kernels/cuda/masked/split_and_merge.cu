// Moves the cells under a packed mask to or from a list. Where they are single consecutive elements, a warp takes a
// chunk of the mask; any others go through cell_mover.cuh.
#include "kernels/cuda/indexed/cell_mover.cuh"
#include "kernels/cuda/masked/kernels.h"
#include "kernels/cuda/units.cuh"

namespace inlay::kernels::cuda {
namespace {

// Clears the entries after the last set position. Only the GPU knows how many there are.
template <class T>
__global__ void clear_tail(T* compact, int64_t outer, int64_t room, int64_t inner, Packed packed) {
  const int64_t used = (packed.is_usable(room) ? *packed.total() : 0) * inner;
  const int64_t tail = room * inner - used;
  for (int64_t i = thread_index(); i < outer * tail; i += thread_count())
    compact[used + i + (outer == 1 ? 0 : i / tail * used)] = {};
}

struct Chunks {
  Packed packed;
  int64_t count;
  int64_t room;
  Divider per_outer;
  std::byte* data[2];  // dense, then compact, which is null if unwanted
  std::byte* rest;
  int list_step;  // 1, or 0 where one value is repeated
  Walk<2> outer;
};

// In a sparse chunk, each lane visits the few set bits of its own word, whose 32 cells start at `dense`.
template <class T, Dense mode>
__device__ void move_few(T* dense, uint32_t word, std::byte* compact, uint32_t rank_bytes, bool to_compact) {
  T values[in_flight];
  int bits[in_flight];
  for (int k = 0; k < in_flight; ++k) {
    bits[k] = __ffs(static_cast<int>(word)) - 1;
    word &= word - 1;  // clears that bit
    if (bits[k] >= 0) values[k] = mode == Dense::updated ? at<T>(compact + k * rank_bytes) : dense[bits[k]];
  }
  for (int k = 0; k < in_flight; ++k) {
    if (bits[k] < 0) continue;
    if (to_compact) at<T>(compact + k * rank_bytes) = values[k];
    if (mode != Dense::read) dense[bits[k]] = mode == Dense::updated ? values[k] : T{};
  }
}

// At each step the warp covers one word of the mask, so both sides are accessed in order. See Note [Whole sectors].
template <class T, Dense mode>
__global__ void move_chunks(const __grid_constant__ Chunks chunks) {
  constexpr bool writes = writes_cells(mode);
  constexpr bool everywhere = mode == Dense::copied || mode == Dense::rewritten;
  const Packed& packed = chunks.packed;
  int64_t outer = thread_index() / warp_size;
  if (outer >= chunks.count) return;
  const int64_t chunk = chunks.per_outer.split_off(outer);
  const int64_t word_index = chunk * warp_size + lane_index();
  const uint32_t stored = packed.bits[word_index];
  const int before_mine = packed.in_group[word_index];
  const int64_t before_group = packed.before_group(chunk / chunks_per_group);
  const uint32_t mine = packed.is_usable(chunks.room) ? stored : 0;

  std::byte* data[2] = {chunks.data[0], chunks.data[1]};
  chunks.outer.advance(data, outer);
  const int64_t first = chunk * chunk_length + lane_index();
  const uint32_t rank_bytes = writes ? chunks.list_step * sizeof(T) : sizeof(T);
  T* dense = reinterpret_cast<T*>(data[0]) + first;
  std::byte* compact = data[1] + before_group * rank_bytes;
  const bool to_compact = !writes && (mode == Dense::read || chunks.data[1] != nullptr);
  const bool is_sparse = !everywhere && __ballot_sync(whole_warp, __popc(mine) > in_flight) == 0;
  if (is_sparse) {
    move_few<T, mode>(dense + 31 * lane_index(), mine, compact + before_mine * rank_bytes, rank_bytes, to_compact);
    return;
  }

  T* rest = mode == Dense::copied ? reinterpret_cast<T*>(chunks.rest) + outer * packed.length + first : dense;
  const int left = static_cast<int>(packed.length - first < chunk_length ? packed.length - first : chunk_length);
  const bool whole_sectors = mode != Dense::read && left > chunk_length - warp_size;  // else some are past the end
  const uint32_t bit = 1U << lane_index();
  const uint32_t sector = whole_sectors ? sector_lanes<sizeof(T)>() : bit;

  // The loads before the first store: as many as fit in 64 registers.
  constexpr int batch = (sizeof(T) <= 4 ? 16 : 64 / sizeof(T)) / (mode == Dense::zeroed ? 2 : 1);
#pragma unroll 1
  for (int step = 0; step < warp_size; step += batch, dense += 32 * batch, rest += 32 * batch) {
    constexpr int clear = -1;
    constexpr int skipped = -2;
    T values[batch];
    int offsets[batch];  // into `compact`, for a set position
#pragma unroll
    for (int k = 0; k < batch; ++k) {
      const uint32_t word = __shfl_sync(whole_warp, mine, step + k);
      const int offset = (__shfl_sync(whole_warp, before_mine, step + k) + __popc(word & (bit - 1))) * rank_bytes;
      const bool set = (word & bit) != 0;
      const bool touched = everywhere ? 32 * (step + k) < left : (word & sector) != 0;
      const int if_clear = touched && mode != Dense::read ? clear : skipped;
      offsets[k] = set ? offset : if_clear;
      const T* from = writes && set ? &at<T>(compact + static_cast<uint32_t>(offset)) : dense + 32 * k;
      if (mode == Dense::rewritten) values[k] = {};
      constexpr bool loads_clear_cells = mode != Dense::rewritten && mode != Dense::read;
      if (loads_clear_cells ? touched : set) values[k] = *from;
    }
#pragma unroll
    for (int k = 0; k < batch; ++k) {
      const bool taken = !writes && offsets[k] >= 0;
      if (taken && to_compact) at<T>(compact + static_cast<uint32_t>(offsets[k])) = values[k];
      if (mode != Dense::read && offsets[k] != skipped) rest[32 * k] = taken ? T{} : values[k];
    }
  }
}

template <class T>
auto chunk_kernel(Dense mode) {
  switch (mode) {
    case Dense::read: return move_chunks<T, Dense::read>;
    case Dense::zeroed: return move_chunks<T, Dense::zeroed>;
    case Dense::copied: return move_chunks<T, Dense::copied>;
    case Dense::updated: return move_chunks<T, Dense::updated>;
    default: return move_chunks<T, Dense::rewritten>;
  }
}

bool suits_chunks(const PickPlan& plan) {
  constexpr int64_t shortest = 128;  // below which most of a warp's steps would be idle
  return plan.inner.count == 1 && plan.cells.count >= shortest && plan.cells.is_dense(0) &&
         (plan.list.is_dense(0) || plan.list.is_constant(0));
}

// `compact` may be null if it would only be written.
void move(Gpu& gpu, Dense mode, const View& dense, const View* compact, std::byte* rest, const PickPlan& plan,
          const Packed& packed) {
  if (!suits_chunks(plan)) {
    move_cells(gpu, mode, dense, compact, rest, plan, {.packed = packed});
    return;
  }
  with_word(dense.dtype, [&]<class T>(T) {
    const Chunks chunks = {.packed = packed,
                           .count = plan.outer.count * packed.chunks,
                           .room = plan.list.count,
                           .per_outer = Divider::by(packed.chunks),
                           .data = {dense.data, compact != nullptr ? compact->data : nullptr},
                           .rest = rest,
                           .list_step = plan.list.is_constant(0) ? 0 : 1,
                           .outer = Walk<2>::over(plan.outer, {sizeof(T), sizeof(T)})};
    launch(gpu, chunk_kernel<T>(mode), chunks.count * warp_size, chunks);
  });
}

}  // namespace

void CudaPacked::split(const View* compact, const View* rest, const View& dense, PickedAxes axes,
                       const PackedMask& packed) {
  if (compact == nullptr && rest == nullptr) return;
  Dense mode = Dense::read;
  if (rest != nullptr) mode = rest->data == dense.data ? Dense::zeroed : Dense::copied;
  const PickPlan plan = plan_picks(dense, compact != nullptr ? *compact : dense, axes);
  move(gpu_, mode, dense, compact, mode == Dense::copied ? rest->data : nullptr, plan, Packed(packed));
  if (compact == nullptr) return;
  with_word(dense.dtype, [&]<class T>(T) {
    constexpr int64_t per_thread = 16;  // there is usually no tail, and then fewer threads are sooner gone
    launch(gpu_, clear_tail<T>, striding_threads(ceil_div(compact->numel(), per_thread)), compact->as<T>(),
           plan.outer.count, plan.list.count, plan.inner.count, Packed(packed));
  });
}

void CudaPacked::merge(const View& dense, const View& compact, PickedAxes axes, const PackedMask& packed,
                       Elsewhere elsewhere) {
  const Dense mode = elsewhere == Elsewhere::keep ? Dense::updated : Dense::rewritten;
  move(gpu_, mode, dense, &compact, nullptr, plan_picks(dense, compact, axes), Packed(packed));
}

}  // namespace inlay::kernels::cuda
