// Sorts and selections, by Highway's vectorised quicksort.
#include <cmath>
#include <utility>

#include "kernels/cpu/backend.h"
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
  constexpr int64_t block = 32;
  const SortKey<T> low_key = row.key_in(low);
  const SortKey<T> key_span = row.key_in(high) - low_key;
  Window found = {0, 0};
  const auto keep_if_within = [&](Entry entry) {
    kept[found.count] = entry;
    found.first += entry < low ? 1 : 0;
    found.count += entry - low <= high - low ? 1 : 0;
  };

  int64_t start = 0;
  for (; start + block <= row.length(); start += block) {
    // The compiler does this loop in vectors, and most blocks need no more.
    SortKey<T> keys[block];
    SortKey<T> below = 0;
    SortKey<T> within = 0;
    for (int64_t i = 0; i < block; ++i) {
      keys[i] = row.key(start + i);
      below += keys[i] < low_key ? 1 : 0;
      within += keys[i] - low_key <= key_span ? 1 : 0;
    }
    if (within == 0) {
      found.first += static_cast<int64_t>(below);
      continue;
    }
    for (int64_t i = 0; i < block; ++i) keep_if_within(row.entry(keys[i], start + i));
  }
  for (; start < row.length(); ++start) keep_if_within(row[start]);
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

// `room` holds as many entries as the row has.
template <class T, class Entry>
const Entry* sort_window(const hwy::Sorter& sorter, Entry* room, const Row<T, Entry>& row, Window window) {
  if (window.is_narrow_in(row.length())) {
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
        for (int64_t place = row.length() * share / parts; place < row.length() * (share + 1) / parts; ++place) {
          const Entry entry = row[place];
          int64_t range = 0;
          for (int64_t bound = 0; bound + 1 < parts; ++bound) range += entry >= bounds[bound] ? 1 : 0;
          put(ends[share * pitch + range], entry);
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
void sort_rows(const View& values, int64_t* indices, const View& in, int64_t first, bool descending) {
  const int64_t rows = in.shape[0];
  const int64_t length = in.shape[1];
  const Window window = {first, values.shape[1]};
  const auto row_at = [&](int64_t index) { return Row<T, Entry>(in.as<T>() + index * length, length, descending); };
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

}  // namespace

void CpuOrder::sort(const View& values, int64_t* indices, const View& in, int64_t first, bool descending) {
  with_sorted_type(in.dtype, [&]<class T>(T) {
    if constexpr (sizeof(T) == 4) {
      if (in.shape[1] <= UINT32_MAX) {
        sort_rows<T, uint64_t>(values, indices, in, first, descending);
        return;
      }
    }
    sort_rows<T, __uint128_t>(values, indices, in, first, descending);
  });
}

}  // namespace inlay::kernels::cpu
