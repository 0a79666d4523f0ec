// Sorts and selections, by Highway's vectorised quicksort.
#include <bit>
#include <cmath>
#include <optional>
#include <span>
#include <utility>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/masked/bit_loops.h"
#include "kernels/cpu/order/entries.h"
#include "kernels/cpu/order/kernels.h"
#include "kernels/cpu/parallel.h"

namespace inlay::kernels::cpu {
namespace {

constexpr int64_t sorting_cost = 64;  // of one element, as parallel_for counts it

// The places that are wanted of a sorted row.
struct Window {
  bool is_narrow_in(int64_t length) const { return length >= 256 && count <= length / 8; }

  int64_t first;
  int64_t count;
};

// Keeps the entries from `low` to `high`, and counts those below.
template <class T, class Entry>
Window collect(Entry* kept, const Row<T, Entry>& row, Entry low, Entry high) {
  const auto mark = key_loops<T>().mark;
  Window found = {0, 0};
  for (int64_t start = 0; start < row.length(); start += chunk_length) {
    const int64_t length = std::min(chunk_length, row.length() - start);
    uint8_t marks[chunk_length];
    uint64_t words[chunk_words];
    found.first += mark(marks, row.elements() + start, length, row.packing(), row.key_in(low), row.key_in(high));
    const Bits bits = mask_loops().pack(words, reinterpret_cast<const std::byte*>(marks), length, Reach::near);
    if (bits.set == 0) continue;
    SetPositions marked;
    mask_loops().decode(marked, bits);
    for (int64_t k = 0; k < bits.set; ++k) {
      const Entry entry = row[start + marked.at[k]];
      kept[found.count] = entry;
      found.first += entry < low ? 1 : 0;
      found.count += entry - low <= high - low ? 1 : 0;
    }
  }
  return found;
}

// Floyd and Rivest's selection: a sample gives two bounds that almost surely hold the window, and only the entries
// between them are sorted. Null if they turn out not to.
template <class T, class Entry>
const Entry* select_window(const hwy::Sorter& sorter, Entry* room, const Row<T, Entry>& row, Window window) {
  const auto length = static_cast<double>(row.length());
  const auto samples = static_cast<int64_t>(std::cbrt(length * length));
  take_sample(sorter, room, samples, row);
  const auto rank_in_sample = [&](int64_t place, double side) {
    const double share = static_cast<double>(place) / length;
    const double expected = share * static_cast<double>(samples);
    return static_cast<int64_t>(std::floor(expected + side * (3 * std::sqrt(expected * (1 - share)) + 2)));
  };
  const int64_t low = rank_in_sample(window.first, -1);
  const int64_t high = rank_in_sample(window.first + window.count, 1);

  const Window found = collect(room, row, low >= 0 ? room[low] : 0, high < samples ? room[high] : ~Entry{});
  if (found.first > window.first || found.first + found.count < window.first + window.count) return nullptr;
  sort_entries(sorter, room, found.count);
  return room + (window.first - found.first);
}

// The first few of a row that is in the cache. So many groups each hold an element that is no higher than their bound.
template <class T, class Entry>
const Entry* select_first(const hwy::Sorter& sorter, Entry* room, const Row<T, Entry>& row, int64_t count) {
  SortKey<T> least[key_groups];
  key_loops<T>().find_least(least, row.elements(), row.length(), row.packing());
  sorter(least, key_groups, hwy::SortAscending());
  const Window found = collect(room, row, Entry{0}, row.last_entry_with(least[count - 1]));
  sort_entries(sorter, room, found.count);
  return room;
}

// `room` holds as many entries as the row has.
template <class T, class Entry>
const Entry* sort_window(const hwy::Sorter& sorter, Entry* room, const Row<T, Entry>& row, Window window) {
  if (window.is_narrow_in(row.length())) {
    const bool is_first_few = window.first == 0 && window.count <= key_groups * 3 / 4;
    if (is_first_few && row.length() <= 1 << 16) return select_first(sorter, room, row, window.count);
    if (const Entry* selected = select_window(sorter, room, row, window)) return selected;
  }
  for (int64_t place = 0; place < row.length(); ++place) room[place] = row[place];
  sort_entries(sorter, room, row.length());
  return room + window.first;
}

// A sample sort: each thread deals its share of the row into a range of keys for each, and then sorts one range.
template <class T, class Entry>
void sort_on_all_threads(Entry* entries, const Row<T, Entry>& row, int64_t parts) {
  constexpr int64_t samples_per_part = 256;
  const Scratch<Entry> bounds(backend(), parts * samples_per_part);
  take_sample(hwy::Sorter(), bounds.data(), parts * samples_per_part, row);
  for (int64_t part = 1; part < parts; ++part) bounds[part - 1] = bounds[part * samples_per_part];

  // ends[share * pitch + range] counts those entries, and then says where the next of them goes.
  const int64_t pitch = parts + 16;  // so that no two threads write to one cache line
  const Scratch<int64_t> ends(backend(), parts * pitch);
  std::fill_n(ends.data(), parts * pitch, 0);
  const auto deal = [&](const auto& put) {
    parallel_for(parts, bytes_per_thread, [&](int64_t begin, int64_t end) {
      for (int64_t share = begin; share < end; ++share) {
        // Copies, which the compiler knows that no store can change.
        const Row<T, Entry> own = row;
        const std::span<const Entry> limits(bounds.data(), parts - 1);
        int64_t* const own_ends = ends.data() + share * pitch;
        const int64_t last = own.length() * (share + 1) / parts;
        for (int64_t place = own.length() * share / parts; place < last; ++place) {
          const Entry entry = own[place];
          int64_t range = 0;
#pragma GCC unroll 1
          for (const Entry limit : limits) range += entry >= limit ? 1 : 0;
          put(own_ends[range], entry);
        }
      }
    });
  };
  deal([](int64_t& count, Entry /*entry*/) { ++count; });
  int64_t total = 0;
  for (int64_t range = 0; range < parts; ++range) {
    for (int64_t share = 0; share < parts; ++share) total += std::exchange(ends[share * pitch + range], total);
  }
  deal([entries](int64_t& next, Entry entry) { entries[next++] = entry; });

  const int64_t* range_ends = ends.data() + (parts - 1) * pitch;
  parallel_for(parts, bytes_per_thread, [&](int64_t begin, int64_t end) {
    const int64_t first = begin > 0 ? range_ends[begin - 1] : 0;
    sort_entries(hwy::Sorter(), entries + first, range_ends[end - 1] - first);
  });
}

template <class T, class Entry>
void sort_rows(const View& values, int64_t* indices, const View& in, int64_t first, Packing<T> packing) {
  const int64_t rows = in.shape[0];
  const int64_t length = in.shape[1];
  const Window window = {first, values.shape[1]};
  const auto row_at = [&](int64_t index) { return Row<T, Entry>(in.as<T>() + index * length, length, packing); };
  const auto unpack = [&](int64_t index, const Entry* sorted, int64_t begin, int64_t end) {
    const int64_t at = index * window.count + begin;
    row_at(index).unpack(values.as<T>() + at, indices + at, sorted + begin, end - begin);
  };

  constexpr int64_t worth_a_thread = 1 << 14;
  constexpr int64_t most_parts = 32;
  const int64_t parts = std::min({int64_t{thread_count()}, length / worth_a_thread, most_parts});
  if (parts > rows && !window.is_narrow_in(length)) {
    const Scratch<Entry> entries(backend(), length);
    for (int64_t index = 0; index < rows; ++index) {
      sort_on_all_threads(entries.data(), row_at(index), parts);
      parallel_for(window.count, 3 * sizeof(Entry),
                   [&](int64_t begin, int64_t end) { unpack(index, entries.data() + first, begin, end); });
    }
    return;
  }

  const int64_t workers = threads_for(rows, length * sorting_cost);
  const int64_t pitch = length + 16;
  const Scratch<Entry> rooms(backend(), workers * pitch);
  parallel_for(workers, bytes_per_thread, [&](int64_t begin, int64_t end) {
    const hwy::Sorter sorter;
    for (int64_t index = rows * begin / workers; index < rows * end / workers; ++index)
      unpack(index, sort_window(sorter, rooms.data() + begin * pitch, row_at(index), window), 0, window.count);
  });
}

// Integers seldom use their whole range, and entries of half the width sort twice as fast.
std::optional<Packing<int64_t>> narrow_packing(const View& in, uint64_t flip) {
  const auto key_of = [&](Extreme extreme) {
    int64_t found = 0;
    const int64_t ones[] = {1, 1};
    backend().reduction().find_extreme(extreme, {reinterpret_cast<std::byte*>(&found), int64, 2, ones, ones}, in);
    return sort_key(found) ^ flip;
  };
  const uint64_t least = key_of(flip != 0 ? Extreme::max : Extreme::min);
  const uint64_t most = key_of(flip != 0 ? Extreme::min : Extreme::max);
  const int place_bits = std::bit_width(static_cast<uint64_t>(in.shape[1]));
  if (std::countl_zero(most - least) < place_bits) return std::nullopt;
  return Packing<int64_t>{flip, least, place_bits};
}

}  // namespace

void CpuOrder::sort(const View& values, int64_t* indices, const View& in, int64_t first, bool descending) {
  with_sorted_type(in.dtype, [&]<class T>(T) {
    const SortKey<T> flip = descending ? ~SortKey<T>{} : 0;
    std::optional<Packing<T>> narrow;
    if constexpr (std::is_same_v<T, int64_t>) {
      if (!Window{first, values.shape[1]}.is_narrow_in(in.shape[1])) narrow = narrow_packing(in, flip);
    } else if (sizeof(T) == 4 && in.shape[1] <= UINT32_MAX) {
      narrow = {flip, 0, 32};
    }
    if (narrow) {
      sort_rows<T, uint64_t>(values, indices, in, first, *narrow);
    } else {
      sort_rows<T, __uint128_t>(values, indices, in, first, {flip, 0, 64});
    }
  });
}

}  // namespace inlay::kernels::cpu
