// Compiled once for each instruction set.
#include "kernels/cpu/reduction/loops.h"

#include <limits>

#include "kernels/cpu/targets.h"
#include "kernels/functors.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/reduction/loops.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::kernels::cpu::HWY_NAMESPACE {
namespace {

// A way to reduce: how an element becomes a Total, and how two of those join. Floats are summed as doubles, which stays
// accurate at any length and in any order.
template <class In>
struct Sum {
  using Input = In;
  using Total = std::conditional_t<std::is_floating_point_v<In>, double, uint64_t>;  // unsigned, so that it wraps
  static constexpr Total identity = 0;

  static HWY_INLINE Total read(const In* from) { return *from; }
  static HWY_INLINE Vec<Total> read_lanes(const In* from) {
    const hn::ScalableTag<Total> d;
    if constexpr (std::is_same_v<In, Total>) {
      return hn::LoadU(d, from);
    } else {
      return hn::PromoteTo(d, hn::LoadU(hn::Rebind<In, decltype(d)>(), from));
    }
  }
  static HWY_INLINE Total join(Total a, Total b) { return a + b; }
  static HWY_INLINE Vec<Total> join_lanes(Vec<Total> a, Vec<Total> b) { return a + b; }
};

template <class In>
struct Product : Sum<In> {
  static constexpr double identity = 1;

  static HWY_INLINE double join(double a, double b) { return a * b; }
  static HWY_INLINE Vec<double> join_lanes(Vec<double> a, Vec<double> b) { return a * b; }
};

// A double holds the square of a float exactly.
struct SumOfSquares : Sum<float> {
  static HWY_INLINE double read(const float* from) { return Sum::read(from) * Sum::read(from); }
  static HWY_INLINE Vec<double> read_lanes(const float* from) { return Sum::read_lanes(from) * Sum::read_lanes(from); }
};

// Only fold_row has a vector form for it.
struct Count {
  using Input = uint8_t;
  using Total = uint64_t;
  static constexpr Total identity = 0;

  static HWY_INLINE Total read(const uint8_t* from) { return std::min<uint8_t>(*from, 1); }
  static HWY_INLINE Total join(Total a, Total b) { return a + b; }
};

struct ShrunkSum : Sum<double> {
  static HWY_INLINE double read(const double* from) { return *from * shrink_factor; }
  static HWY_INLINE Vec<double> read_lanes(const double* from) {
    return Sum::read_lanes(from) * splat<double>(shrink_factor);
  }
};

template <class T>
constexpr T weakest(bool largest_wins) {
  using Limits = std::numeric_limits<T>;
  if constexpr (Limits::has_infinity) {
    return largest_wins ? -Limits::infinity() : Limits::infinity();
  } else {
    return largest_wins ? Limits::lowest() : Limits::max();
  }
}

template <class In, bool Largest>
struct Best {
  using Input = In;
  using Total = In;
  static constexpr In identity = weakest<In>(Largest);

  static HWY_INLINE In read(const In* from) { return *from; }
  static HWY_INLINE Vec<In> read_lanes(const In* from) { return hn::LoadU(hn::ScalableTag<In>(), from); }
  static HWY_INLINE In extreme_lane(Vec<In> v) requires std::is_floating_point_v<In> {
    const hn::ScalableTag<In> d;
    return hn::GetLane(Largest ? hn::MaxOfLanes(d, v) : hn::MinOfLanes(d, v));
  }
  // With no branch, so that loops over it vectorise.
  static HWY_INLINE bool beats(In a, In b) { return (Largest ? a > b : a < b) | (op::is_nan(a) & !op::is_nan(b)); }
  static HWY_INLINE In join(In a, In b) { return std::conditional_t<Largest, op::Maximum, op::Minimum>::apply(a, b); }
  static HWY_INLINE Vec<In> join_lanes(Vec<In> a, Vec<In> b) {
    if constexpr (std::is_floating_point_v<In>) {
      return hn::IfThenElse(hn::Or(Largest ? a > b : a < b, hn::IsNaN(a)), a, b);
    } else {
      return Largest ? hn::Max(a, b) : hn::Min(a, b);
    }
  }
};

template <class Way, class Total = typename Way::Total>
HWY_INLINE Total fold_lanes(Vec<Total> v) {
  if constexpr (requires { Way::extreme_lane(v); }) {
    // Only between zeros, or NaNs, does the order decide which wins.
    const Total best = Way::extreme_lane(v);
    if (best != 0 && hn::AllFalse(hn::ScalableTag<Total>(), hn::IsNaN(v))) return best;
  }
  Total each[lanes<Total>];
  WholeVector<Total>{0}.store(v, each);
  Total total = Way::identity;
  for (const Total lane : each) total = Way::join(total, lane);
  return total;
}

template <class Way, class Total = typename Way::Total>
Total fold_row(const typename Way::Input* row, int64_t count) {
  constexpr int64_t step = lanes<Total>;
  Total total = Way::identity;
  int64_t i = 0;
  if (count >= 4 * step) {
    static_assert(sum_chains == 4);  // they hide the latency of a join
    Vec<Total> a = Way::read_lanes(row);
    Vec<Total> b = Way::read_lanes(row + step);
    Vec<Total> c = Way::read_lanes(row + 2 * step);
    Vec<Total> d = Way::read_lanes(row + 3 * step);
    for (i = 4 * step; i + 4 * step <= count; i += 4 * step) {
      prefetch_ahead_of(row + i, 4 * step * sizeof(*row), reduction_prefetch_distance);
      a = Way::join_lanes(a, Way::read_lanes(row + i));
      b = Way::join_lanes(b, Way::read_lanes(row + i + step));
      c = Way::join_lanes(c, Way::read_lanes(row + i + 2 * step));
      d = Way::join_lanes(d, Way::read_lanes(row + i + 3 * step));
    }
    for (; i + step <= count; i += step) a = Way::join_lanes(a, Way::read_lanes(row + i));
    total = fold_lanes<Way>(Way::join_lanes(Way::join_lanes(a, b), Way::join_lanes(c, d)));
  }
  for (; i < count; ++i) total = Way::join(total, Way::read(row + i));
  return total;
}

// Many ones add up within a byte, a whole vector at a time.
template <>
uint64_t fold_row<Count>(const uint8_t* row, int64_t count) {
  constexpr int64_t step = lanes<uint8_t>;
  const hn::ScalableTag<uint8_t> d;
  Vec<uint64_t> totals = hn::Zero(hn::ScalableTag<uint64_t>());
  int64_t i = 0;
  while (i + step <= count) {
    Vec<uint8_t> counts = hn::Zero(d);
    for (int taken = 0; taken < UINT8_MAX && i + step <= count; ++taken, i += step)
      counts += hn::Min(hn::LoadU(d, row + i), hn::Set(d, 1));
    totals += hn::SumsOf8(counts);
  }
  uint64_t total = i > 0 ? sum_of_lanes(totals) : 0;
  for (; i < count; ++i) total += Count::read(row + i);
  return total;
}

template <class Way, bool GivesPosition = false>
struct Loops {
  using Input = typename Way::Input;
  using Total = typename Way::Total;

  static void start(const Totals& totals, int64_t count) {
    std::fill_n(static_cast<Total*>(totals.values), count, Way::identity);
    if constexpr (GivesPosition) std::fill_n(totals.positions, count, 0);
  }

  static void along(const Totals& totals, const Tile& in, int64_t width, int64_t height, int64_t position) {
    auto* values = static_cast<Total*>(totals.values);
    for (int64_t k = 0; k < height; ++k) {
      const Input* row = reinterpret_cast<const Input*>(in.data) + k * in.row_step;
      const Total total = fold_row<Way>(row, width);
      if constexpr (GivesPosition) {
        if (!Way::beats(total, values[k])) continue;
        values[k] = total;
        totals.positions[k] = position + first_of(total, row, width);
      } else {
        values[k] = Way::join(values[k], total);
      }
    }
  }

  static void across(const Totals& totals, const Tile& in, int64_t width, int64_t height, int64_t position) {
    Total* __restrict values = static_cast<Total*>(totals.values);
    int64_t* __restrict positions = totals.positions;
    const auto* rows = reinterpret_cast<const Input*>(in.data);
    int64_t k = 0;
    if constexpr (!GivesPosition) {
      const bool are_pieces = in.row_step > width && width >= 512;
      for (; are_pieces && k + rows_together <= height; k += rows_together)
        join_rows(values, rows + k * in.row_step, in.row_step, width);
    }
    for (; k < height; ++k) {
      const Input* __restrict row = rows + k * in.row_step;
      for (int64_t i = 0; i < width; ++i) {
        if constexpr (GivesPosition) {
          const bool better = Way::beats(row[i], values[i]);
          positions[i] = better ? position + k : positions[i];
          values[i] = better ? row[i] : values[i];
        } else {
          values[i] = Way::join(values[i], Way::read(row + i));
        }
      }
    }
  }

  // For pieces of longer rows: what comes next lies below them, where the hardware's prefetching does not look. Several
  // at a time keep more loads in flight.
  static constexpr int64_t rows_together = 4;
  static void join_rows(Total* __restrict values, const Input* __restrict rows, int64_t row_step, int64_t width) {
    const auto join_column = [&](int64_t i) HWY_ATTR {
      for (int64_t k = 0; k < rows_together; ++k) values[i] = Way::join(values[i], Way::read(rows + k * row_step + i));
    };
    constexpr int64_t line = 64 / sizeof(Input);
    int64_t first = 0;
    for (; first + line <= width; first += line) {
      for (int64_t k = 0; k < rows_together; ++k)
        prefetch_ahead_of(rows + k * row_step + first, 1, rows_together * row_step * sizeof(Input));
#pragma GCC ivdep
#pragma GCC unroll 1
      for (int64_t i = 0; i < line; ++i) join_column(first + i);
    }
    for (; first < width; ++first) join_column(first);
  }

  static int64_t first_of(Input wanted, const Input* row, int64_t width) {
    const hn::ScalableTag<Input> d;
    int64_t i = 0;
    if (!op::is_nan(wanted)) {
      while (i + lanes<Input> <= width && hn::AllFalse(d, hn::LoadU(d, row + i) == hn::Set(d, wanted)))
        i += lanes<Input>;
    }
    while (row[i] != wanted && !op::is_nan(row[i])) ++i;
    return i;
  }

  static Reducer reducer(DType input, DType total) { return {input, total, GivesPosition, start, along, across}; }
};

template <class In>
Reducer extreme_of(Extreme extreme, DType type) {
  switch (extreme) {
    case Extreme::max: return Loops<Best<In, true>>::reducer(type, type);
    case Extreme::min: return Loops<Best<In, false>>::reducer(type, type);
    case Extreme::argmax: return Loops<Best<In, true>, true>::reducer(type, type);
    default: return Loops<Best<In, false>, true>::reducer(type, type);
  }
}

void choose_extreme(Extreme extreme, DType type, Reducer& chosen) {
  if (type == float64) {
    chosen = extreme_of<double>(extreme, type);
  } else if (is_floating_point(type)) {
    chosen = extreme_of<float>(extreme, float32);
  } else if (type == bool_ || type == uint8) {
    // Whether the extreme byte is 0 decides a bool, but for its position the bytes must first be cast to 0 and 1.
    chosen = extreme_of<uint8_t>(extreme, gives_position(extreme) ? uint8 : type);
    chosen.total = uint8;
  } else if (type == int64) {
    chosen = extreme_of<int64_t>(extreme, type);
  } else {
    chosen = extreme_of<int32_t>(extreme, int32);
  }
}

void choose_product(DType type, Reducer& chosen) {
  chosen = type == float64 ? Loops<Product<double>>::reducer(float64, float64)
                           : Loops<Product<float>>::reducer(float32, float64);
}

void choose_squares(Reducer& chosen) { chosen = Loops<SumOfSquares>::reducer(float32, float64); }

void choose_sum(DType type, bool shrinks, Reducer& chosen) {
  if (shrinks) {
    chosen = Loops<ShrunkSum>::reducer(float64, float64);
  } else if (type == float64) {
    chosen = Loops<Sum<double>>::reducer(float64, float64);
  } else if (is_floating_point(type)) {
    chosen = Loops<Sum<float>>::reducer(float32, float64);
  } else if (type == bool_) {
    chosen = Loops<Count>::reducer(bool_, int64);
  } else {
    chosen = Loops<Sum<uint64_t>>::reducer(int64, int64);
  }
}

}  // namespace
}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::kernels::cpu {

HWY_EXPORT(choose_extreme);
HWY_EXPORT(choose_product);
HWY_EXPORT(choose_squares);
HWY_EXPORT(choose_sum);

Reducer sum_reducer(DType type) {
  Reducer chosen{};
  HWY_DYNAMIC_DISPATCH(choose_sum)(type, false, chosen);
  chosen.sum = Reducer::Sum::of_terms;
  return chosen;
}

Reducer product_reducer(DType type) {
  Reducer chosen{};
  HWY_DYNAMIC_DISPATCH(choose_product)(type, chosen);
  return chosen;
}

Reducer squares_reducer() {
  Reducer chosen{};
  HWY_DYNAMIC_DISPATCH(choose_squares)(chosen);
  chosen.sum = Reducer::Sum::of_squares;
  return chosen;
}

Reducer shrunk_sum_reducer() {
  Reducer chosen{};
  HWY_DYNAMIC_DISPATCH(choose_sum)(float64, true, chosen);
  return chosen;
}

Reducer extreme_reducer(Extreme extreme, DType type) {
  Reducer chosen{};
  HWY_DYNAMIC_DISPATCH(choose_extreme)(extreme, type, chosen);
  return chosen;
}

}  // namespace inlay::kernels::cpu
#endif
