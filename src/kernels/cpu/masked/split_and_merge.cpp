// Moves the cells under a packed mask to or from a list. See Note [Picking].
#include <bit>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/indexed/cell_mover.h"
#include "kernels/cpu/masked/chunks.h"
#include "kernels/cpu/masked/kernels.h"

namespace inlay::kernels::cpu {
namespace {

// A few row-major elements under one chunk of mask need no plan.
bool move_few(const View& dense, const View& compact, const Chunks& chunks, Transfer transfer) {
  if (chunks.count != 1 || chunks.set() > 64 || compact.rank != 1 || flat_count(dense) != chunks.length) return false;
  with_width(dense.dtype, [&]<class T>(T) {
    T* cells = dense.as<T>();
    T* entries = compact.as<T>();
    const uint64_t* words = chunks.words;
    const int64_t step = compact.strides[0];
    const int64_t set = chunks.set();
    int64_t done = 0;
    for (int64_t first = 0; done < set; first += 64) {
      for (uint64_t word = words[first / 64]; word != 0; word = without_lowest_bit(word)) {
        T& cell = cells[first + std::countr_zero(word)];
        T& entry = entries[done * step];
        if (transfer == Transfer::to_dense) {
          cell = entry;
        } else {
          entry = cell;
        }
        ++done;
      }
    }
  });
  return true;
}

// Consecutive single elements beside their bits: what the vector loops take.
struct Run {
  std::byte* cells;
  Bits bits;
  int64_t position;  // the row-major number of the first within the whole dense view
  int64_t list;      // the offset of this outer step's list in the compact view
  int64_t before;    // the entries of that list that come earlier
};

// Whether all the cells are such elements, and those loops pay. Otherwise the mask is decoded once for all outer steps.
bool is_flat(const PickPlan& plan, const Chunks& chunks) {
  return plan.inner.count == 1 && plan.cells.is_dense(0) &&
         (plan.outer.count == 1 || (chunks.length >= 64 && chunks.set() >= chunks.length / 8));
}

// Calls body(run, reach) for each chunk under each outer step. The op makes `passes` over the dense view, or over its
// set cells alone unless it writes the `whole` of it.
template <class Body>
void for_each_chunk(const View& dense, const PickPlan& plan, const Chunks& chunks, bool whole, int passes,
                    const Body& body) {
  const int64_t width = dense.width();
  const int64_t bytes_touched = passes * dense.numel() * width;
  const int64_t all = 2 * width * chunks.length;
  const int64_t scattered = 256 * chunks.set();
  const int64_t cost = (whole ? all : std::min(all, scattered)) / chunks.count;
  parallel_grid(plan.outer.count, chunks.count, cost, [&](int64_t first, int64_t last, int64_t begin, int64_t end) {
    const Streaming streaming(bytes_touched);
    int64_t position = first * chunks.length;
    for_each_step(plan.outer, first, last, [&](const int64_t* at) {
      for (int64_t chunk = begin; chunk < end; ++chunk) {
        const int64_t skipped = chunk * chunk_length;
        const Run run{.cells = dense.data + (at[0] + skipped) * width,
                      .bits = chunks[chunk],
                      .position = position + skipped,
                      .list = at[1],
                      .before = chunks.before[chunk]};
        body(run, streaming.reach());
      }
      position += chunks.length;
    });
  });
}

// The same for elements that lie apart, as in a transposed or stepped view, through a buffer: see Note [Tiles]. False
// if they are better moved one by one.
template <class Body>
bool for_each_tile(const View& dense, PickedAxes axes, const CellMover& mover, const Chunks& chunks, bool writes,
                   const Body& body) {
  const PickPlan& plan = mover.plan();
  if (plan.inner.count != 1 || mover.is_turned() || chunks.length < 256 || chunks.set() < chunks.length / 8)
    return false;
  const View cells = dense.axes(axes.first, axes.first + axes.count);
  int64_t row_major[max_rank];
  write_row_major_strides(row_major, cells.shape, cells.rank);
  const View order{dense.data, bool_, cells.rank, cells.shape, row_major};  // never read: its offsets are the positions
  const Tiling<2> tiling({&order, &cells});
  if (const auto [tile, width, height] = tiling[0]; width < short_row && !tile[0].is_packed(width, height))
    return false;

  const MaskLoops& loops = mask_loops();
  const int64_t cost = 4 * tiling.area() * dense.width();
  parallel_grid(plan.outer.count, tiling.count(), cost, [&](int64_t first, int64_t last, int64_t begin, int64_t end) {
    Output staging;
    uint64_t words[chunk_words];
    for_each_step(plan.outer, first, last, [&](const int64_t* at) {
      for (int64_t index = begin; index < end; ++index) {
        auto [tile, width, height] = tiling[index];
        tile[1].data += at[0] * dense.width();
        const Tile rows = staging.open(tile[1], dense.dtype, width, height, true);
        const bool joined = rows.is_packed(width, height) && tile[0].is_packed(width, height);
        for (int64_t row = 0; row < (joined ? 1 : height); ++row) {
          const int64_t position = tile[0].row(row) - order.data;
          const int64_t chunk = position / chunk_length;
          const int64_t before =
              chunks.before[chunk] + loops.count(chunks.words + chunk * chunk_words, position % chunk_length);
          const Bits bits = loops.slice(words, chunks.words, position, joined ? width * height : width);
          body(Run{rows.row(row), bits, 0, at[1], before}, Reach::near);
        }
        if (writes) staging.close();
      }
    });
  });
  return true;
}

void move_set_cells(const CellMover& mover, const Chunks& chunks) {
  const PickPlan& plan = mover.plan();
  const auto decode = mask_loops().decode;
  const int64_t bytes = plan.outer.count * chunks.set() * mover.cell_bytes();
  const int64_t step = plan.list.stride[0][0];
  const auto move = [&](int64_t first, int64_t last, int64_t begin, int64_t end) {
    const Streaming streaming(2 * bytes);
    SetPositions positions;
    CellBatch batch;
    const auto flush = [&] {
      mover(batch, first, last, streaming);
      batch.count = 0;
    };
    int64_t chunk = std::upper_bound(chunks.before, chunks.before + chunks.count, begin) - chunks.before - 1;
    for (int64_t entry = begin; entry < end; ++chunk) {
      const int64_t count = std::min(end, chunks.before[chunk + 1]) - entry;
      if (count == 0) continue;
      if (batch.count + count > CellBatch::capacity) flush();
      decode(positions, chunks[chunk]);
      const uint16_t* set = positions.at + (entry - chunks.before[chunk]);
      with_offsets(plan.cells, [=, &batch, held = batch.count](auto offset_of) {
        for (int64_t k = 0; k < count; ++k) {
          batch.dense[held + k] = offset_of(chunk * chunk_length + set[k]);
          batch.compact[held + k] = (entry + k) * step;
        }
      });
      batch.count += count;
      entry += count;
    }
    flush();
  };
  // Threads share the entries rather than the chunks, which may be few or unevenly set.
  parallel_grid(plan.outer.count, chunks.set(), 2 * mover.cell_bytes() + 16, move);
}

// Zeros in the shape of a compact view.
struct Zeros {
  Zeros(const View& dense, PickedAxes axes, int64_t entries) {
    int64_t* end = std::copy_n(dense.shape, axes.first, shape);
    *end = entries;
    end = std::copy(dense.shape + axes.first + axes.count, dense.shape + dense.rank, end + 1);
    view = {element, dense.dtype, static_cast<int>(end - shape), shape, strides};
  }
  View number() const { return {view.data, view.dtype}; }

  alignas(16) std::byte element[16] = {};
  int64_t shape[max_rank + 1];
  int64_t strides[max_rank + 1] = {};
  View view;
};

[[gnu::noinline]] void merge_many(const View& dense, const View& compact, PickedAxes axes, const Chunks& chunks,
                                  bool keep) {
  const CellMover mover(dense, compact, axes, Transfer::to_dense);
  const PickPlan& plan = mover.plan();
  const BitLoops& loops = mask_loops().of(dense.dtype);
  const int64_t width = dense.width();
  const int64_t step = plan.list.stride[0][0];
  const auto expand = [&](const Run& run, Reach reach) {
    const int64_t set = run.bits.set;
    if (set == 0 && keep) return;
    alignas(64) std::byte staged[sizeof(TileBuffer) + overrun_bytes];
    std::byte* from = compact.data + (run.list + run.before * step) * width;
    const bool would_overrun_list = (chunks.set() - run.before - set) * width < overrun_bytes;
    if (step != 1 || would_overrun_list) {
      if (set > 0) move_tile({staged, dense.dtype, 1, 0}, {from, dense.dtype, step, 0}, set, 1);
      from = staged;
    }
    loops.expand(run.cells, from, run.bits, keep, reach);
  };
  if (is_flat(plan, chunks)) {
    for_each_chunk(dense, plan, chunks, !keep, 1, expand);
    return;
  }
  if (for_each_tile(dense, axes, mover, chunks, true, expand)) return;
  if (!keep) backend().movement().copy(dense, Zeros(dense, axes, 0).number());
  move_set_cells(mover, chunks);
}

[[gnu::noinline]] void split_many(const View* compact, const View* rest, const View& dense, PickedAxes axes,
                                  const Chunks& chunks) {
  const Zeros zeros(dense, axes, chunks.set());
  const CellMover mover(dense, compact != nullptr ? *compact : zeros.view, axes, Transfer::to_compact);
  const PickPlan& plan = mover.plan();
  const BitLoops& loops = mask_loops().of(dense.dtype);
  const int64_t width = dense.width();
  const bool flat = is_flat(plan, chunks);
  const bool in_place = rest != nullptr && rest->data == dense.data;
  const auto compress = [&](const Run& run, Reach reach) {
    std::byte* left = nullptr;
    if (rest != nullptr && flat) left = in_place ? run.cells : rest->data + run.position * width;
    if (run.bits.set == 0 && (left == nullptr || in_place)) return;
    loops.compress(compact != nullptr ? compact->data + (run.list + run.before) * width : nullptr, left, run.cells,
                   run.bits, reach);
  };
  if (flat) {
    for_each_chunk(dense, plan, chunks, rest != nullptr && !in_place, 2, compress);
    return;
  }
  if (compact != nullptr && !for_each_tile(dense, axes, mover, chunks, false, compress)) move_set_cells(mover, chunks);
  if (rest != nullptr && !in_place) backend().movement().copy(*rest, dense);
  if (rest != nullptr) merge_many(*rest, zeros.view, axes, chunks, true);
}

}  // namespace

void CpuPacked::split(const View* compact, const View* rest, const View& dense, PickedAxes axes,
                      const PackedMask& packed) {
  const Chunks chunks(packed);
  if (compact != nullptr && compact->shape[axes.first] > chunks.set()) {
    int64_t shape[max_rank];
    View tail = *compact;
    tail.shape = shape;
    std::copy_n(compact->shape, compact->rank, shape);
    shape[axes.first] -= chunks.set();
    tail.data += chunks.set() * compact->strides[axes.first] * dense.width();
    backend().movement().copy(tail, Zeros(dense, axes, 0).number());
  }
  if (compact != nullptr && rest == nullptr && move_few(dense, *compact, chunks, Transfer::to_compact)) return;
  if (dense.numel() > 0) split_many(compact, rest, dense, axes, chunks);
}

void CpuPacked::merge(const View& dense, const View& compact, PickedAxes axes, const PackedMask& packed,
                      Elsewhere elsewhere) {
  const Chunks chunks(packed);
  const bool keep = elsewhere == Elsewhere::keep;
  if (keep && move_few(dense, compact, chunks, Transfer::to_dense)) return;
  if (dense.numel() > 0 && (!keep || chunks.set() > 0)) merge_many(dense, compact, axes, chunks, keep);
}

}  // namespace inlay::kernels::cpu
