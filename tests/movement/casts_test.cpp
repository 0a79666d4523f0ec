// The CPU's loops of casts, which pairs of dtypes share, against the cast of one element.
#include <cstring>
#include <random>

#include "kernels/cpu/tile.h"
#include "testing.h"

using namespace inlay;
using namespace inlay::kernels;

namespace {

constexpr int64_t count = (1 << 16) + 7;
using Bytes = std::vector<std::byte>;

// Every bit pattern of a narrow dtype. Of a wider one, random bits and numbers of every size, in turn.
Bytes samples(DType dtype) {
  const int64_t width = element_size(dtype);
  std::mt19937_64 random(1);
  Bytes bytes(count * width);
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t bits[2] = {width <= 2 ? static_cast<uint64_t>(i) : random(), random()};
    std::memcpy(&bytes[i * width], bits, width);
    if (dtype == DType::int4) store_as(&bytes[i], dtype, i);
    if (width > 2 && i % 2 == 1)
      store_as(&bytes[i * width], dtype, std::ldexp(static_cast<int32_t>(random()), static_cast<int>(i % 99) - 60));
  }
  return bytes;
}

template <class To, class From>
void cast_one(std::byte* out, const std::byte* in) {
  *reinterpret_cast<To*>(out) = convert<To>(load_element<From>(in));
}

// A NaN may have any payload.
bool are_same(const std::byte* a, const std::byte* b, DType dtype) {
  if (std::memcmp(a, b, element_size(dtype)) == 0) return true;
  const auto x = load_as<Complex<double>>(a, dtype), y = load_as<Complex<double>>(b, dtype);
  return std::isnan(x.re) && std::isnan(y.re) && x.im == y.im;
}

}  // namespace

TEST_CASE("the loop of every pair of dtypes casts as a single element is cast") {
  for (size_t i = 0; i < std::size(detail::dtype_table); ++i) {
    const auto from = static_cast<DType>(i);
    const Bytes in = samples(from);
    for (size_t k = 0; k < std::size(detail::dtype_table); ++k) {
      const auto to = static_cast<DType>(k);
      const auto by_element = with_type(
          to, [&]<class To>(To) { return with_type(from, []<class From>(From) { return &cast_one<To, From>; }); });
      Bytes out(count * element_size(to));
      cpu::find_cast(to, from)(out.data(), in.data(), count);
      int64_t wrong = 0;
      for (int64_t at = 0; at < count; ++at) {
        alignas(16) std::byte expected[16];
        by_element(expected, &in[at * element_size(from)]);
        if (!are_same(&out[at * element_size(to)], expected, to)) ++wrong;
      }
      CAPTURE(from, to);
      CHECK(wrong == 0);
    }
  }
}
