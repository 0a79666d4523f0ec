#include "kernels/cpu/indexed/cell_mover.h"

#include <cstring>

#include "kernels/cpu/elementwise/loops.h"
#include "kernels/cpu/tile.h"

namespace inlay::kernels::cpu {
namespace {

// How many cells ahead a scattered one is fetched: enough to cover a miss of every cache.
constexpr int64_t ahead = 32;

// Into the second-level cache, which can wait for more lines at once than the first. Unless it is inlined, g++
// takes it for a function with no effect, and drops the call.
[[gnu::always_inline]] inline void prefetch(const void* address) { __builtin_prefetch(address, 0, 2); }

// What a transfer does to one element, and to a long run of consecutive ones. One that combines has the loop of its
// op, and the functor too wherever single elements must be fast.
template <class T, Transfer How, class Functor = void>
struct Move {
  using Element = T;
  static constexpr bool combines = How == Transfer::combine_with_dense;
  static constexpr bool to_dense = How == Transfer::to_dense;
  static constexpr bool calls_for_each = combines && std::is_void_v<Functor>;

  void one(T& dense, T& compact) const {
    if constexpr (!std::is_void_v<Functor>) {
      dense = Functor::apply(load_element<T>(&dense), load_element<T>(&compact));
    } else if constexpr (calls_for_each) {
      loop(&dense, &dense, &compact, nullptr, 1);
    } else if constexpr (to_dense) {
      dense = compact;
    } else {
      compact = dense;
    }
  }
  void run(T* dense, T* compact, int64_t length) const {
    share(length, [&](const Streaming& own, int64_t at, int64_t count) {
      if constexpr (combines) {
        loop(dense + at, dense + at, compact + at, nullptr, count);
      } else if constexpr (to_dense) {
        own.copy(dense[at].bytes, compact[at].bytes, count * sizeof(T));
      } else {
        own.copy(compact[at].bytes, dense[at].bytes, count * sizeof(T));
      }
    });
  }
  // The same with one entry for all the cells.
  void repeat(T* dense, T entry, int64_t length) const {
    if constexpr (!to_dense) {
      for (int64_t i = 0; i < length; ++i) one(dense[i], entry);
    } else {
      share(length, [&, entry](const Streaming& own, int64_t at, int64_t count) {
        own.fill(reinterpret_cast<std::byte*>(dense + at), entry, count);
      });
    }
  }
  // One huge row may be all the work that there is. If the threads are busy with others, this one does it all.
  template <class Body>
  void share(int64_t length, const Body& body) const {
    if (length * sizeof(T) < 1 << 20) {
      body(streaming, 0, length);
      return;
    }
    parallel_for(length, sizeof(T), [&](int64_t at, int64_t end) { body(Streaming(streaming.reach()), at, end - at); });
  }

  const Streaming& streaming;
  MapFunction loop = nullptr;
};

MapFunction loop_of(Combine combine, DType dtype) { return find_loop(op_for(combine), dtype).run; }

template <class Body>
void with_move(Transfer transfer, Combine combine, DType dtype, const Streaming& streaming, const Body& body) {
  if (transfer == Transfer::to_dense) {
    with_width(dtype, [&]<class T>(T) { body(Move<T, Transfer::to_dense>{streaming}); });
  } else if (transfer == Transfer::to_compact) {
    with_width(dtype, [&]<class T>(T) { body(Move<T, Transfer::to_compact>{streaming}); });
  } else if (combine == Combine::add) {
    with_type(dtype, [&]<class T>(T) {
      if constexpr (computes_in<op::Add, T>)
        body(Move<T, Transfer::combine_with_dense, op::Add>{streaming, loop_of(combine, dtype)});
    });
  } else {
    with_width(dtype, [&]<class T>(T) {
      body(Move<T, Transfer::combine_with_dense>{streaming, loop_of(combine, dtype)});
    });
  }
}

// The same for the other ways to combine, in the usual dtypes. False for any other.
template <class Body>
bool with_inlined_move(Combine combine, DType dtype, const Streaming& streaming, const Body& body) {
  const auto with_functor_for = [&]<class T>(T) {
    constexpr Transfer how = Transfer::combine_with_dense;
    switch (combine) {
      case Combine::multiply: body(Move<T, how, op::Mul>{streaming}); return true;
      case Combine::maximum: body(Move<T, how, op::Maximum>{streaming}); return true;
      case Combine::minimum: body(Move<T, how, op::Minimum>{streaming}); return true;
      default: return false;
    }
  };
  switch (dtype) {
    case float32: return with_functor_for(float{});
    case float64: return with_functor_for(double{});
    case int64: return with_functor_for(int64_t{});
    default: return false;
  }
}

// Cells of Size to 2 * Size consecutive bytes, each as two moves that may overlap.
template <int Size, bool ToDense, class T>
void move_short_cells(const CellBatch& batch, T* dense, T* compact, int64_t bytes) {
  for (int64_t k = 0, count = batch.count; k < count; ++k) {
    if (k + ahead < count) prefetch(dense + batch.dense[k + ahead]);
    auto* to = reinterpret_cast<std::byte*>(dense + batch.dense[k]);
    auto* from = reinterpret_cast<std::byte*>(compact + batch.compact[k]);
    if (!ToDense) std::swap(to, from);
    std::memcpy(to, from, Size);
    std::memcpy(to + bytes - Size, from + bytes - Size, Size);
  }
}

// For cells of at most 64 bytes.
template <bool ToDense, class T>
auto short_cell_mover(int64_t bytes) {
  if (bytes <= 4) return move_short_cells<2, ToDense, T>;
  if (bytes <= 8) return move_short_cells<4, ToDense, T>;
  if (bytes <= 16) return move_short_cells<8, ToDense, T>;
  if (bytes <= 32) return move_short_cells<16, ToDense, T>;
  return move_short_cells<32, ToDense, T>;
}

template <class M, class T = typename M::Element>
void move_rows(const M& move, const Loop<2>& inner, const CellBatch& batch, T* dense, T* compact) {
  const int64_t count = batch.count;
  const int64_t width = inner.size[0];
  const int64_t dense_step = inner.stride[0][0];
  const int64_t compact_step = inner.stride[0][1];
  const auto bytes = static_cast<int64_t>(width * sizeof(T));
  if constexpr (!M::combines) {
    if (inner.rank == 1 && dense_step == 1 && compact_step == 1 && bytes <= 64) {
      short_cell_mover<M::to_dense, T>(bytes)(batch, dense, compact, bytes);
      return;
    }
  }
  const bool rows_are_runs = dense_step == 1 && compact_step == 1 && (bytes > 32 || M::calls_for_each);
  const bool repeats_one_entry = dense_step == 1 && compact_step == 0 && (M::combines || M::to_dense);
  const auto row = [&](T* cells, T* entries) {
    if (rows_are_runs) {
      move.run(cells, entries, width);
    } else if (repeats_one_entry) {
      move.repeat(cells, load_element<T>(entries), width);
    } else {
#pragma GCC unroll 1
      for (int64_t i = 0; i < width; ++i) move.one(cells[i * dense_step], entries[i * compact_step]);
    }
  };
  for (int64_t k = 0; k < count; ++k) {
    if (M::combines && rows_are_runs && k + ahead / 4 < count) {
      // The entries are scattered too, when threads share the cells.
      for (int64_t at = 0; at < std::min<int64_t>(bytes + 63, 512); at += 64) {
        prefetch(reinterpret_cast<std::byte*>(dense + batch.dense[k + ahead / 4]) + std::min(at, bytes - 1));
        prefetch(reinterpret_cast<std::byte*>(compact + batch.compact[k + ahead / 4]) + std::min(at, bytes - 1));
      }
    } else if (k + ahead < count && bytes < 1024) {
      prefetch(dense + batch.dense[k + ahead]);
    }
    T* cell = dense + batch.dense[k];
    T* entry = compact + batch.compact[k];
    if (inner.rank == 1) {
      row(cell, entry);
    } else {
      for_each_run(inner, 0, inner.count, [&](const int64_t* at, int64_t) { row(cell + at[0], entry + at[1]); });
    }
  }
}

template <class M, class T = typename M::Element>
void move_elements(const M& move, const CellBatch& batch, T* dense, T* compact) {
  for (int64_t k = 0, count = batch.count; k < count; ++k) {
    if (k + ahead < count) prefetch(dense + batch.dense[k + ahead]);
    move.one(dense[batch.dense[k]], compact[batch.compact[k]]);
  }
}

// For t[:, mask] with short rows, or on a transposed view: the inner loop runs down the columns.
template <class M, class T = typename M::Element>
void move_columns(const M& move, const CellBatch& batch, T* dense, T* compact, const int64_t* steps, int64_t length) {
  constexpr int64_t block = 64;
  const int64_t dense_step = steps[0];
  const int64_t compact_step = steps[1];
  for (int64_t first = 0; first < length; first += block) {
    for (int64_t k = 0; k < batch.count; ++k) {
      T* cell = dense + batch.dense[k];
      T* entry = compact + batch.compact[k];
#pragma GCC unroll 4
      for (int64_t i = first, last = std::min(length, first + block); i < last; ++i)
        move.one(cell[i * dense_step], entry[i * compact_step]);
    }
  }
}

// The steps are constants in the usual case.
template <class M, class Step, class T = typename M::Element>
void move_listed(const M& move, const int64_t* positions, int64_t begin, int64_t end, T* dense, Step dense_step,
                 T* compact, Step compact_step, bool is_far) {
  const auto move_one = [&](int64_t k) {
    if (const int64_t position = positions[k]; position >= 0) [[likely]] {
      move.one(dense[position * dense_step], compact[k * compact_step]);
    } else if (!M::combines && !M::to_dense) {
      compact[k * compact_step] = {};
    }
  };
  constexpr int64_t block = 8;
  int64_t first = begin;
  for (; first + block + ahead <= end; first += block) {
    const int64_t* at = positions + first;
    for (int64_t k = 0; is_far && k < block; ++k) prefetch(dense + std::max<int64_t>(at[k + ahead], 0) * dense_step);
    const bool go_to_one_cell =
        M::combines && *at >= 0 && std::all_of(at + 1, at + block, [=](int64_t other) { return other == *at; });
    if (go_to_one_cell) {
      T sum = dense[*at * dense_step];  // in a register, instead of waiting for each store
      for (int64_t k = first; k < first + block; ++k) move.one(sum, compact[k * compact_step]);
      dense[*at * dense_step] = sum;
    } else {
      for (int64_t k = 0; k < block; ++k) move_one(first + k);
    }
  }
#pragma GCC unroll 1
  for (; first < end; ++first) move_one(first);
}

}  // namespace

Op op_for(Combine combine) {
  switch (combine) {
    case Combine::multiply: return op_of<op::Mul>;
    case Combine::maximum: return op_of<op::Maximum>;
    case Combine::minimum: return op_of<op::Minimum>;
    default: return op_of<op::Add>;
  }
}

CellMover::CellMover(const View& dense, const View& compact, PickedAxes axes, Transfer transfer, Combine combine,
                     Lists lists)
    : dense_(dense),
      compact_(compact),
      plan_(plan_picks(dense, compact, axes)),
      transfer_(transfer),
      combine_(combine) {
  if (lists == Lists::one_for_each_row) return;
  // The columns of a transposed view are runs in memory, and so are better taken as rows.
  const int64_t* steps = plan_.outer.stride[0];
  const bool columns_are_runs = plan_.outer.rank == 1 && steps[0] == 1 && (steps[1] == 0 || steps[1] == 1);
  if (plan_.inner.count == 1 && is_turned() && columns_are_runs) std::swap(plan_.outer, plan_.inner);
}

void CellMover::operator()(const CellBatch& batch, int64_t begin, int64_t end, const Streaming& streaming) const {
  if (batch.count == 0) return;
  with_move(transfer_, combine_, dense_.dtype, streaming, [&]<class M>(const M& move) {
    using T = typename M::Element;
    const int64_t* steps = plan_.outer.stride[0];
    for_each_run(plan_.outer, begin, end, [&](const int64_t* at, int64_t length) {
      T* dense = dense_.as<T>() + at[0];
      T* compact = compact_.as<T>() + at[1];
      if (plan_.inner.count == 1 && (batch.count < 8 || is_turned())) {
        move_columns(move, batch, dense, compact, steps, length);
        return;
      }
      for (int64_t i = 0; i < length; ++i) {
        T* cells = dense + i * steps[0];
        T* entries = compact + i * steps[1];
        if (plan_.inner.count == 1) {
          move_elements(move, batch, cells, entries);
        } else {
          move_rows(move, plan_.inner, batch, cells, entries);
        }
      }
    });
  });
}

template <class Body>
void CellMover::with_list_mover(const Body& body) const {
  const auto move_all = [&]<class M>(const M& move) {
    using T = typename M::Element;
    const int64_t dense_step = plan_.cells.stride[0][0];
    const int64_t compact_step = plan_.list.stride[0][0];
    body([&](const int64_t* positions, int64_t begin, int64_t end, const int64_t* offsets) {
      T* dense = dense_.as<T>() + offsets[0];
      T* compact = compact_.as<T>() + offsets[1];
      constexpr std::integral_constant<int64_t, 1> one;
      if (dense_step == 1 && compact_step == 1) {
        move_listed(move, positions, begin, end, dense, one, compact, one, !is_cached());
      } else {
        move_listed(move, positions, begin, end, dense, dense_step, compact, compact_step, !is_cached());
      }
    });
  };
  const Streaming never(Reach::near);
  if (!with_inlined_move(combine_, dense_.dtype, never, move_all))
    with_move(transfer_, combine_, dense_.dtype, never, move_all);
}

void CellMover::move_flat(const int64_t* positions, int64_t begin, int64_t end) const {
  constexpr int64_t offsets[2] = {};
  with_list_mover([&](const auto& move_list) { move_list(positions, begin, end, offsets); });
}

void CellMover::move_in_rows(const int64_t* lists, int64_t begin, int64_t end) const {
  const int64_t length = plan_.list.count;
  const int64_t row_bytes = plan_.cells.count * dense_.width();
  // Scattered misses are slow, so a row from main memory is fetched whole if most of its cache lines are wanted.
  const bool fetches_rows = plan_.cells.is_dense(0) && is_cached() && length * 64 >= row_bytes &&
                            reach_of(plan_.outer.count * row_bytes) != Reach::near;
  with_list_mover([&](const auto& move_list) {
    const int64_t* list = lists + begin * length;
    for_each_step(plan_.outer, begin, end, [&](const int64_t* offsets) {
      if (fetches_rows) prefetch_ahead_of(dense_.data + offsets[0] * dense_.width(), row_bytes, 0);
      move_list(list, 0, length, offsets);
      list += length;
    });
  });
}

}  // namespace inlay::kernels::cpu
