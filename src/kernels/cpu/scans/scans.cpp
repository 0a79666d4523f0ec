// Scans, one element after another. Floats are carried as doubles.
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/reduction/reduce.h"
#include "kernels/cpu/scans/kernels.h"
#include "kernels/functors.h"

namespace inlay::kernels::cpu {
namespace {

// Calls step(state, offset, place) for the elements of each line in turn. Several lines advance together, since each
// step waits for the one before it.
template <class State, class Step>
void scan_lines(const View& shaped, State start, const Step& step) {
  const int64_t outer = shaped.shape[0];
  const int64_t length = shaped.shape[1];
  const int64_t inner = shaped.shape[2];
  if (inner == 1) {
    constexpr int64_t together = 4;
    parallel_for(outer, 16 * length, [&, step, start, length](int64_t line, int64_t end) {
      for (; line + together <= end; line += together) {
        State states[together] = {start, start, start, start};
        for (int64_t place = 0; place < length; ++place) {
          for (int64_t k = 0; k < together; ++k) step(states[k], (line + k) * length + place, place);
        }
      }
      for (; line < end; ++line) {
        State state = start;
        for (int64_t place = 0; place < length; ++place) step(state, line * length + place, place);
      }
    });
    return;
  }
  constexpr int64_t widest = 512;
  const int64_t stripes = ceil_div(inner, widest);
  parallel_for(outer * stripes, 16 * length * std::min(inner, widest), [&, step](int64_t begin, int64_t end) {
    State states[widest];
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first = task % stripes * widest;
      const int64_t width = std::min(widest, inner - first);
      std::fill_n(states, width, start);
      for (int64_t place = 0; place < length; ++place) {
        const int64_t row = (task / stripes * length + place) * inner + first;
        for (int64_t k = 0; k < width; ++k) step(states[k], row + k, place);
      }
    }
  });
}

// Calls f with a value of the element type, unless that is none of the three.
template <class F>
bool with_scanned_type(DType dtype, const F& f) {
  switch (dtype) {
    case float32: f(float{}); return true;
    case float64: f(double{}); return true;
    case int64: f(int64_t{}); return true;
    default: return false;
  }
}

template <class T>
using Carried = std::conditional_t<std::is_integral_v<T>, T, double>;

template <bool Largest, class T>
void scan_extremes(const View& out, int64_t* places, const View& in) {
  struct Best {
    T value;
    int64_t place;
  };
  scan_lines(in, Best{}, [to = out.as<T>(), places, from = in.as<T>()](Best& best, int64_t at, int64_t place) {
    const T x = from[at];
    if (place == 0 || op::is_nan(x) || (Largest ? x >= best.value : x <= best.value)) best = {x, place};
    to[at] = best.value;
    places[at] = best.place;
  });
}

}  // namespace

bool CpuScans::product(const View& out, const View& in) {
  if (!is_floating_point(in.dtype)) return false;
  if (out.numel() > 0) multiply_floats(out, in);
  return true;
}

bool CpuScans::cumprod(const View& out, const View& in) {
  return with_scanned_type(in.dtype, [&]<class T>(T) {
    scan_lines(in, Carried<T>{1}, [to = out.as<T>(), from = in.as<T>()](Carried<T>& product, int64_t at, int64_t) {
      product = op::Mul::apply<Carried<T>>(product, from[at]);
      to[at] = static_cast<T>(product);
    });
  });
}

bool CpuScans::running_extreme(const View& out, int64_t* places, const View& in, bool largest) {
  return with_scanned_type(in.dtype, [&]<class T>(T) {
    const auto scan = largest ? scan_extremes<true, T> : scan_extremes<false, T>;
    scan(out, places, in);
  });
}

bool CpuScans::recurrence(const View& out, const View& factors, const View& terms) {
  return with_scanned_type(out.dtype, [&]<class T>(T) {
    if constexpr (std::is_floating_point_v<T>) {
      scan_lines(out, 0.0, [to = out.as<T>(), a = factors.as<T>(), b = terms.as<T>()](double& y, int64_t at, int64_t) {
        y = op::DoublyAbsorbingMul::apply<double>(a[at], y) + b[at];
        to[at] = static_cast<T>(y);
      });
    }
  });
}

}  // namespace inlay::kernels::cpu
