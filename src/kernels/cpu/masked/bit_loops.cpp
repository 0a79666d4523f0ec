#include "kernels/cpu/masked/bit_loops.h"

#include <algorithm>
#include <cstring>

#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/masked/bit_loops.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/masked/groups-inl.h"
#include "kernels/cpu/masked/packing-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::kernels::cpu::HWY_NAMESPACE {
namespace {

template <int W>
HWY_INLINE void move(std::byte* to, int64_t to_index, const std::byte* from, int64_t from_index) {
  std::memmove(to + to_index * W, from + from_index * W, W);
}

// Load, blend and store: AVX2's masked store is slow on AMD.
template <int W>
void blend(std::byte* out, const std::byte* in, const std::byte* value, bool repeats, const Bits& bits, Reach reach) {
  const auto value_at = [value, keep = repeats ? 0 : ~int64_t{0}](int64_t at) HWY_ATTR { return value + (at & keep); };
  if (out == in && bits.is_sparse()) {
    each_set(bits, [=](int64_t, int64_t i) HWY_ATTR { move<W>(out, i, value_at(i * W), 0); });
    return;
  }
  int64_t done = 0;
  if constexpr (has_vectors) {
    using G = Group<W>;
    const typename G::D d;
    const auto mix = [=](const Bits& part, int64_t first, bool bypass) HWY_ATTR {
      return G::each(part, in + first, reach, false, [=](int64_t at, size_t mask) HWY_ATTR {
        const auto mixed = hn::IfVecThenElse(G::set(mask), load(d, value_at(first + at)), load(d, in + first + at));
        store(mixed, d, out + first + at, bypass);
      });
    };
    const bool stream = can_stream(out, reach);
    // A line that has just been loaded gains nothing from bypassing the cache.
    const bool stream_mixed = stream && out != in;
    if (!is_clustered(bits)) done = stream_mixed ? mix(bits, 0, true) : mix(bits, 0, false);
    const hn::CappedTag<uint8_t, 32> whole;
    for (; done + 64 <= bits.length; done += 64) {
      const uint64_t* word = bits.words + done / 64;
      const bool set = *word != 0;
      const bool is_there_already = (set ? value : in) == out;
      if (is_mixed(*word)) {
        mix({word, 64, 0}, done * W, stream_mixed);
      } else if (!is_there_already) {
        for (int64_t at = done * W; at < (done + 64) * W; at += vector_bytes)
          store(load(whole, set ? value_at(at) : in + at), whole, out + at, stream);
      }
    }
    if (done % 64 == 0) done += mix({bits.words + done / 64, bits.length - done, 0}, done * W, false);
  }
  for (int64_t i = done; i < bits.length; ++i) move<W>(out, i, is_set(bits, i) ? value_at(i * W) : in + i * W, 0);
}

template <int W>
void compress(std::byte* compact, std::byte* rest, const std::byte* dense, const Bits& bits, Reach reach) {
  const bool only_set = rest == nullptr || rest == dense;
  if (only_set && bits.is_sparse()) {
    each_set(bits, [=](int64_t k, int64_t at) HWY_ATTR {
      if (compact != nullptr) move<W>(compact, k, dense, at);
      if (rest != nullptr) std::memset(rest + at * W, 0, W);
    });
    return;
  }
  Outlet outlet(compact, bits.set * W, reach == Reach::beyond_cache);
  std::byte* end = outlet.begin();
  int64_t done = 0;
  if constexpr (has_vectors) {
    using G = Group<W>;
    const typename G::D d;
    const auto pick = [&](const std::byte* from, size_t mask) HWY_ATTR {
      const auto v = load(d, from);
      store(G::shuffle(v, G::tables.compress[mask]), d, end, false);
      end += G::bytes_set(mask);
      return hn::AndNot(G::set(mask), v);
    };
    const bool stream = !only_set && can_stream(rest, reach);
    for (; done + G::size <= bits.length; end = outlet.drain(end)) {
      const Bits part{bits.words + done / 64, std::min(Outlet::capacity / W, bits.length - done), 0};
      const std::byte* from = dense + done * W;
      if (rest == nullptr) {
        done += G::each(part, from, reach, true, [&](int64_t at, size_t mask) HWY_ATTR { pick(from + at, mask); });
      } else {
        done += G::each(part, from, reach, only_set, [&, to = rest + done * W](int64_t at, size_t mask) HWY_ATTR {
          store(pick(from + at, mask), d, to + at, stream);
        });
      }
    }
  }
  constexpr std::byte zero[W] = {};
  for (int64_t i = done; i < bits.length; ++i) {
    const bool set = is_set(bits, i);
    move<W>(end, 0, dense, i);
    end += set ? W : 0;
    if (rest != nullptr) move<W>(rest, i, set ? zero : dense + i * W, 0);
    if (i % 64 == 63) end = outlet.drain(end);
  }
  outlet.finish(end);
}

template <int W>
void expand(std::byte* dense, const std::byte* compact, const Bits& bits, bool keep, Reach reach) {
  if (keep && bits.is_sparse()) {
    each_set(bits, [=](int64_t k, int64_t at) HWY_ATTR { move<W>(dense, at, compact, k); });
    return;
  }
  int64_t done = 0;
  if constexpr (has_vectors) {
    using G = Group<W>;
    const typename G::D d;
    const auto spread = [&](size_t mask) HWY_ATTR {
      const auto entries = load(d, compact);
      compact += G::bytes_set(mask);
      return hn::And(G::set(mask), G::shuffle(entries, G::tables.expand[mask]));
    };
    if (keep) {
      done = G::each(bits, dense, reach, true, [&](int64_t at, size_t mask) HWY_ATTR {
        store(hn::Or(spread(mask), hn::AndNot(G::set(mask), load(d, dense + at))), d, dense + at, false);
      });
    } else {
      const bool stream = can_stream(dense, reach);
      done = G::each(bits, compact, reach, false,
                     [&](int64_t at, size_t mask) HWY_ATTR { store(spread(mask), d, dense + at, stream); });
    }
  }
  constexpr std::byte zero[W] = {};
  for (int64_t i = done; i < bits.length; ++i) {
    const bool set = is_set(bits, i);
    const std::byte* if_clear = keep ? dense + i * W : zero;
    move<W>(dense, i, set ? compact : if_clear, 0);
    compact += set ? W : 0;
  }
}

template <class T>
double split_sum(std::byte* rest, const std::byte* grad, const Bits& bits, Reach reach) {
  constexpr int width = sizeof(T);
  const auto* values = reinterpret_cast<const T*>(grad);
  double sum = 0;
  if ((rest == nullptr || rest == grad) && bits.is_sparse()) {
    each_set(bits, [&](int64_t, int64_t at) HWY_ATTR {
      sum += values[at];
      if (rest != nullptr) reinterpret_cast<T*>(rest)[at] = 0;
    });
    return sum;
  }
  int64_t done = 0;
  if constexpr (has_vectors) {
    using G = Group<width>;
    const typename G::D d;
    const hn::Repartition<T, typename G::D> reals;
    // Two sums take turns, so that an addition need not wait for the one before.
    auto even = hn::Zero(reals);
    auto odd = even;
    const bool stream = rest != grad && can_stream(rest, reach);
    done = G::each(bits, grad, reach, rest == nullptr || rest == grad, [&](int64_t at, size_t mask) HWY_ATTR {
      const auto v = load(d, grad + at);
      const auto set = G::set(mask);
      const auto next = hn::Add(even, hn::BitCast(reals, hn::And(set, v)));
      even = odd;
      odd = next;
      if (rest != nullptr) store(hn::AndNot(set, v), d, rest + at, stream);
    });
    T parts[G::size];
    hn::StoreU(hn::Add(even, odd), reals, parts);
    for (const T part : parts) sum += part;
  }
  for (int64_t i = done; i < bits.length; ++i) {
    const bool set = is_set(bits, i);
    sum += set ? values[i] : 0;
    if (rest != nullptr) reinterpret_cast<T*>(rest)[i] = set ? 0 : values[i];
  }
  return sum;
}

template <int W>
constexpr BitLoops loops_of = {blend<W>, compress<W>, expand<W>};

// AVX-512 would give these the same 32-byte vectors, so it takes AVX2's loops where those have been compiled before it.
#if HWY_TARGET == HWY_AVX3 && (HWY_TARGETS & HWY_AVX2) && HWY_STATIC_TARGET != HWY_AVX2
namespace moving = N_AVX2;
#else
namespace moving = HWY_NAMESPACE;
#endif

const MaskLoops* loops() {
  static constexpr MaskLoops all = {
      pack,
      slice,
      count,
      decode,
      {moving::split_sum<float>, moving::split_sum<double>},
      {moving::loops_of<1>, moving::loops_of<2>, moving::loops_of<4>, moving::loops_of<8>, moving::loops_of<16>}};
  return &all;
}

}  // namespace
}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::kernels::cpu {

HWY_EXPORT(loops);

const MaskLoops& mask_loops() { return *HWY_DYNAMIC_DISPATCH(loops)(); }

}  // namespace inlay::kernels::cpu
#endif
