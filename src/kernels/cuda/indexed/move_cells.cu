// Moves data between a dense view and a compact one, under a packed mask or a list of positions.
#include "kernels/cuda/indexed/rows.cuh"

#include "kernels/cuda/masked/packed.cuh"

namespace inlay::kernels::cuda {
namespace {

// What becomes of the dense side when the picked cells are read or written.
enum class Dense {
  read,       // nothing
  zeroed,     // the picked cells are cleared
  copied,     // it is copied to a row-major `rest`, with the picked cells cleared
  updated,    // the picked cells are written
  rewritten,  // the picked cells are written, and the others cleared
};

// ---- Whole rows, at any strides ----

struct Picker {
  struct Pick {
    int64_t position, entry;  // either may be -1
  };
  __device__ Pick operator()(int64_t pick) const {
    if (positions != nullptr) return {positions[pick], pick};
    const int64_t rank = packed.rank(pick);
    return {pick, rank >= 0 && packed.is_usable(room) ? rank : -1};
  }

  const int64_t* positions;  // null for a mask
  Packed packed;
  int64_t room;
};

template <class Unit>
__global__ void read_rows(const __grid_constant__ Rows rows, Picker picker, Dense mode, bool to_compact,
                          std::byte* rest) {
  using Data = typename Unit::Data;
  Rows::Share share = rows.share();
  Cursor<2>& cursor = share.cursor;
  if (cursor.units == 0) return;
  const auto [position, entry] = picker(share.pick);
  if (entry < 0 && mode != Dense::copied) return;
  if (position >= 0) cursor.at[Rows::dense] += rows.cells.offset(position);
  if (entry >= 0) cursor.at[Rows::compact] += rows.list.offset(entry);

  Data units[in_flight] = {};
  for (int k = 0; k < in_flight; ++k)
    if (k < cursor.units && position >= 0) units[k] = at<Data>(cursor.unit(Rows::dense, k));
  for (int k = 0; k < in_flight; ++k)
    if (k < cursor.units && entry >= 0 && to_compact) at<Data>(cursor.unit(Rows::compact, k)) = units[k];
  if (mode == Dense::read) return;
  if (mode == Dense::copied) {
    cursor.at[Rows::dense] = rest + rows.row_major(share, position, picker.packed.length) * int64_t{sizeof(Data)};
    cursor.jump[Rows::dense] = int64_t{sizeof(Data)} << rows.lines.shift;
  }
  for (int k = 0; k < in_flight; ++k)
    if (k < cursor.units) at<Data>(cursor.unit(Rows::dense, k)) = entry >= 0 ? Data{} : units[k];
}

template <class Unit>
__global__ void write_rows(const __grid_constant__ Rows rows, Picker picker, Dense mode) {
  Rows::Share share = rows.share();
  Cursor<2>& cursor = share.cursor;
  if (cursor.units == 0) return;
  const auto [position, entry] = picker(share.pick);
  if (position < 0 || (entry < 0 && mode == Dense::updated)) return;
  cursor.at[Rows::dense] += rows.cells.offset(position);
  typename Unit::Data units[in_flight] = {};
  if (entry >= 0) {
    cursor.at[Rows::compact] += rows.list.offset(entry);
    load_units<Unit>(units, cursor, Rows::compact, {}, [](int) { return true; });
  }
  for (int k = 0; k < in_flight; ++k)
    if (k < cursor.units) at<typename Unit::Data>(cursor.unit(Rows::dense, k)) = units[k];
}

// Clears the entries after the last set position. Only the GPU knows how many there are.
template <class T>
__global__ void clear_tail(T* compact, int64_t outer, int64_t room, int64_t inner, Packed packed) {
  const int64_t used = (packed.is_usable(room) ? *packed.total() : 0) * inner, tail = room * inner - used;
  for (int64_t i = thread_index(); i < outer * tail; i += thread_count())
    compact[used + i + (outer == 1 ? 0 : i / tail * used)] = {};
}

// ---- Single consecutive elements under a mask: a warp takes a chunk ----

struct Chunks {
  Packed packed;
  int64_t count, room;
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
  for (int k = 0; k < in_flight; ++k, word &= word - 1) {
    bits[k] = __ffs(static_cast<int>(word)) - 1;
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
  constexpr bool writes = mode == Dense::updated || mode == Dense::rewritten;
  constexpr bool everywhere = mode == Dense::copied || mode == Dense::rewritten;
  const Packed& packed = chunks.packed;
  int64_t outer = thread_index() / warp_size;
  if (outer >= chunks.count) return;
  const int64_t chunk = chunks.per_outer.split_off(outer), word_index = chunk * warp_size + lane_index();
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
  if (!everywhere && __ballot_sync(whole_warp, __popc(mine) > in_flight) == 0)
    return move_few<T, mode>(dense + 31 * lane_index(), mine, compact + before_mine * rank_bytes, rank_bytes,
                             to_compact);

  T* rest = mode == Dense::copied ? reinterpret_cast<T*>(chunks.rest) + outer * packed.length + first : dense;
  const int left = static_cast<int>(packed.length - first < chunk_length ? packed.length - first : chunk_length);
  const bool whole_sectors = mode != Dense::read && left > chunk_length - warp_size;  // else some are past the end
  const uint32_t bit = 1U << lane_index(), sector = whole_sectors ? sector_lanes<sizeof(T)>() : bit;

  // The loads before the first store: as many as fit in 64 registers.
  constexpr int batch = (sizeof(T) <= 4 ? 16 : 64 / sizeof(T)) / (mode == Dense::zeroed ? 2 : 1);
#pragma unroll 1
  for (int step = 0; step < warp_size; step += batch, dense += 32 * batch, rest += 32 * batch) {
    constexpr int clear = -1, skipped = -2;
    T values[batch];
    int offsets[batch];  // into `compact`, for a set position
#pragma unroll
    for (int k = 0; k < batch; ++k) {
      const uint32_t word = __shfl_sync(whole_warp, mine, step + k);
      const int offset = (__shfl_sync(whole_warp, before_mine, step + k) + __popc(word & (bit - 1))) * rank_bytes;
      const bool set = (word & bit) != 0, touched = everywhere ? 32 * (step + k) < left : (word & sector) != 0;
      offsets[k] = set ? offset : touched && mode != Dense::read ? clear : skipped;
      const T* from = writes && set ? &at<T>(compact + static_cast<uint32_t>(offset)) : dense + 32 * k;
      if (mode == Dense::rewritten) values[k] = {};
      if (mode == Dense::rewritten || mode == Dense::read ? set : touched) values[k] = *from;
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
void move(CudaBackend& gpu, Dense mode, const View& dense, const View* compact, std::byte* rest, PickedAxes axes,
          Picker picker) {
  const View& other = compact != nullptr ? *compact : dense;
  const PickPlan plan = plan_picks(dense, other, axes);
  const bool masked = picker.packed.group_ends != nullptr, writes = mode == Dense::updated || mode == Dense::rewritten;
  if (plan.outer.count == 0 || plan.inner.count == 0) return;
  picker.room = plan.list.count;
  with_word(dense.dtype, [&]<class T>(T) {
    if (masked && suits_chunks(plan)) {
      const Chunks chunks = {picker.packed,
                             plan.outer.count * picker.packed.chunks,
                             picker.room,
                             Divider::by(picker.packed.chunks),
                             {dense.data, compact != nullptr ? compact->data : nullptr},
                             rest,
                             plan.list.is_constant(0) ? 0 : 1,
                             Walk<2>::over(plan.outer, {sizeof(T), sizeof(T)})};
      launch(gpu, chunk_kernel<T>(mode), chunks.count * warp_size, chunks);
    } else {
      const int64_t unit = is_aligned(rest, vector_bytes) ? Rows::widest_unit(plan, dense, other, per_vector<T>) : 1;
      const Rows rows = Rows::of(plan, dense, other, masked ? plan.cells.count : plan.list.count, unit, in_flight);
      if (writes) {
        launch(gpu, unit > 1 ? write_rows<Vector<sizeof(T)>> : write_rows<Single<T>>, rows.lines.threads(), rows,
               picker, mode);
      } else {
        launch(gpu, unit > 1 ? read_rows<Vector<sizeof(T)>> : read_rows<Single<T>>, rows.lines.threads(), rows, picker,
               mode, compact != nullptr, rest);
      }
    }
    if (masked && !writes && compact != nullptr) {
      constexpr int64_t per_thread = 16;  // there is usually no tail, and then fewer threads are sooner gone
      launch(gpu, clear_tail<T>, striding_threads(ceil_div(compact->numel(), per_thread)), compact->as<T>(),
             plan.outer.count, picker.room, plan.inner.count, picker.packed);
    }
  });
}

}  // namespace

void CudaBackend::split(const View* compact, const View* rest, const View& dense, PickedAxes axes,
                        const PackedMask& packed) {
  if (compact == nullptr && rest == nullptr) return;
  const Dense mode = rest == nullptr ? Dense::read : rest->data == dense.data ? Dense::zeroed : Dense::copied;
  move(*this, mode, dense, compact, mode == Dense::copied ? rest->data : nullptr, axes, {.packed = Packed(packed)});
}

void CudaBackend::merge(const View& dense, const View& compact, PickedAxes axes, const PackedMask& packed,
                        Elsewhere elsewhere) {
  const Dense mode = elsewhere == Elsewhere::keep ? Dense::updated : Dense::rewritten;
  move(*this, mode, dense, &compact, nullptr, axes, {.packed = Packed(packed)});
}

void CudaBackend::take(const View& compact, const View& dense, PickedAxes axes, const int64_t* positions) {
  move(*this, Dense::read, dense, &compact, nullptr, axes, {.positions = positions});
}

void CudaBackend::put(const View& dense, const View& compact, PickedAxes axes, const int64_t* positions,
                      bool accumulate) {
  if (compact.numel() == 0 || dense.numel() == 0) return;
  if (accumulate) return put_sums(dense, compact, axes, positions);
  const PickPlan plan = plan_picks(dense, compact, axes);
  const bool may_clash = !plan.list.is_constant(0);  // writes of the same bytes may land in any order
  const Scratch<int64_t> winners(*this, may_clash ? plan.list.count : 0);
  if (may_clash) keep_last(winners.data(), positions, plan.list.count, plan.cells.count);
  move(*this, Dense::updated, dense, &compact, nullptr, axes, {.positions = may_clash ? winners.data() : positions});
}

}  // namespace inlay::kernels::cuda
