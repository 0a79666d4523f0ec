// uint16, uint32 and uint64, held to C++'s own unsigned arithmetic.
#include <inlay/all.h>

#include <algorithm>
#include <numeric>

#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

using Words = std::vector<uint64_t>;
constexpr uint64_t top_bit = uint64_t{1} << 63;

Tensor of_words(const Words& words, DType dtype = uint64) { return tensor(words, on(dtype)); }
Words words_in(const Tensor& t) { return t.to_vector<uint64_t>(); }
uint64_t most_of(DType dtype) { return UINT64_MAX >> (64 - 8 * element_size(dtype)); }

// Both ends of the range, both sides of its middle, and counts for shifts. None is 0 but the first.
Words awkward_words(DType dtype) {
  const uint64_t most = most_of(dtype);
  const uint64_t half = most / 2;
  return {0,  1,        2,        3,    7,        15,       16,       31,       32,  63,
          64, most / 3, half - 1, half, half + 1, half + 2, most - 2, most - 1, most};
}

uint64_t wrapping_power(uint64_t base, uint64_t exponent) {
  uint64_t power = 1;
  for (; exponent != 0; exponent /= 2, base *= base) power *= exponent % 2 == 1 ? base : 1;
  return power;
}

struct UnsignedCase {
  const char* name;
  Tensor (*run)(const Operand& a, const Operand& b);
  uint64_t (*expected)(uint64_t a, uint64_t b);
  bool divides = false;
};

#define UNSIGNED_CASE(op, formula, ...)                                                                                \
  UnsignedCase {                                                                                                       \
#op, [](const Operand& a,                                                                                          \
            const Operand& b) { return inlay::op(a, b); }, [](uint64_t a,                                              \
                                                              uint64_t b) -> uint64_t { return formula; }, __VA_ARGS__ \
  }

const UnsignedCase unsigned_cases[] = {
    UNSIGNED_CASE(add, a + b),
    UNSIGNED_CASE(sub, a - b),
    UNSIGNED_CASE(mul, (a * b)),
    UNSIGNED_CASE(floor_divide, a / b, true),
    UNSIGNED_CASE(remainder, a % b, true),
    UNSIGNED_CASE(fmod, a % b, true),
    UNSIGNED_CASE(pow, wrapping_power(a, b)),
    UNSIGNED_CASE(minimum, std::min(a, b)),
    UNSIGNED_CASE(maximum, std::max(a, b)),
    UNSIGNED_CASE(bitwise_and, (a & b)),
    UNSIGNED_CASE(bitwise_or, a | b),
    UNSIGNED_CASE(bitwise_xor, a ^ b),
    UNSIGNED_CASE(bitwise_left_shift, b < 64 ? a << b : 0),
    UNSIGNED_CASE(bitwise_right_shift, b < 64 ? a >> b : 0),
    UNSIGNED_CASE(eq, a == b),
    UNSIGNED_CASE(ne, a != b),
    UNSIGNED_CASE(lt, a < b),
    UNSIGNED_CASE(ge, a >= b),
    UNSIGNED_CASE(le, a <= b),
};

}  // namespace

TEST_CASE("unsigned: ops of two operands, on tensors small and large and on numbers") {
  for (const DType dtype : {uint16, uint32, uint64}) {
    for (const UnsignedCase& op : unsigned_cases) {
      CAPTURE(dtype, op.name);
      const Words left = awkward_words(dtype);
      const Words right(left.begin() + (op.divides ? 1 : 0), left.end());
      Words expected;
      for (const uint64_t a : left) {
        for (const uint64_t b : right) expected.push_back(op.expected(a, b) & most_of(dtype));
      }
      const Tensor column = of_words(left, dtype).unsqueeze(1);
      const Tensor row = of_words(right, dtype);
      const Tensor all = op.run(column, row);
      CHECK((all.dtype() == dtype || all.dtype() == bool_));
      CHECK(words_in(all) == expected);
      CHECK(words_in(op.run(column.repeat({200, 1, 1}), row)[-1]) == expected);
      for (int64_t k = 0; k < std::ssize(right); ++k) {
        CHECK(equal(op.run(column[{":", 0}], right[k]), all[{":", k}]));
        CHECK(equal(op.run(left[k], row), all[k]));
      }
    }
  }
}

TEST_CASE("unsigned: ops of one operand") {
  for (const DType dtype : {uint16, uint32, uint64}) {
    CAPTURE(dtype);
    const uint64_t most = most_of(dtype);
    const Tensor x = of_words({0, 5, most}, dtype);
    CHECK(words_in(-x) == Words{0, most - 4, 1});
    CHECK(words_in(~x) == Words{most, most - 5, 0});
    CHECK(words_in(sign(x)) == Words{0, 1, 1});
    CHECK(words_in(square(x)) == Words{0, 25, 1});
    for (const Tensor& same : {abs(x), floor(x), ceil(x), round(x), trunc(x), relu(x), clamp(x, -1, UINT64_MAX)}) {
      CHECK(same.dtype() == dtype);
      CHECK(equal(same, x));
    }
    CHECK(words_in(clamp(x, 2, most - 1)) == Words{2, 5, most - 1});
    CHECK(words_in(where(x == 5, most - 1, x)) == Words{0, most - 1, most});
    CHECK(words_in(div(x, 2, "trunc")) == Words{0, 2, most / 2});
    CHECK_VALUES(x / 2, {0, 2.5, static_cast<double>(most) / 2}, 1e-7);
    CHECK_VALUES(sqrt(x), {0, std::sqrt(5), std::sqrt(static_cast<double>(most))}, 1e-6);
    CHECK_FALSE(signbit(x).any().item<bool>());
  }
}

TEST_CASE("unsigned: a number beyond the range, or a divisor of zero, is refused and changes nothing") {
  const Tensor x = make({1, 2}, uint16);
  CHECK_ERROR(x + 65536, "65536", "0 to 65535");
  CHECK_ERROR(x += -1, "-1", "0 to 65535");
  CHECK_ERROR(x[x > 1] *= 65536, "0 to 65535");
  CHECK_ERROR(x.to(uint64) * -1, "0 to 18446744073709551615");
  CHECK_ERROR(make({1}) + UINT64_MAX, "18446744073709551615 does not fit int64");
  CHECK_ERROR(x.to(uint64) % (x - 1), "zero");
  CHECK_ERROR(x.to(uint64) += make({1, 1}), "float64");
  CHECK_VALUES(x, {1, 2});
}

TEST_CASE("unsigned: promotion is NumPy's") {
  const DType triples[][3] = {{uint16, int16, int32},  {uint32, int8, int64},     {uint8, uint16, uint16},
                              {uint16, int64, int64},  {uint16, uint64, uint64},  {uint64, int8, float64},
                              {bool_, uint32, uint32}, {uint64, float32, float32}};
  for (const auto& [a, b, result] : triples) {
    CAPTURE(a, b);
    const Tensor total = ones({2}, on(a)) + ones({2}, on(b));
    CHECK(total.dtype() == result);
    CHECK_VALUES(total, {2, 2});
  }
  CHECK_VALUES(make({65535}, uint16) + make({-1}, int16), {65534});
  CHECK(words_in(of_words({UINT64_MAX}).floor_divide(make(2))) == Words{INT64_MAX});
  CHECK_VALUES(minimum(make({65535}, uint16), make(70000)), {65535});
}

TEST_CASE("unsigned: comparisons with signed integers are exact") {
  const Tensor u = of_words({0, INT64_MAX, INT64_MAX, top_bit, UINT64_MAX});
  const Tensor s = make({-1, INT64_MAX, INT64_MAX - 1, INT64_MAX, -1});
  CHECK_VALUES(stack({u == s, s == u, u <= s, s >= u}).sum(0), {0, 4, 0, 0, 0});
  CHECK_VALUES(stack({u != s, s != u, u > s, s < u}).sum(0), {4, 0, 4, 4, 4});
  CHECK_VALUES(stack({u<s, s> u, u >= s, s <= u}).sum(0), {2, 2, 2, 2, 2});
  CHECK_VALUES(s < top_bit, {1, 1, 1, 1, 1});
  CHECK_VALUES(s == UINT64_MAX, {0, 0, 0, 0, 0});
  CHECK_VALUES(u > -1, {1, 1, 1, 1, 1});
  CHECK_VALUES(make({7}, uint32) < UINT64_MAX, {1});
  CHECK_VALUES(make({65535}, uint16) == -1, {0});
  CHECK_VALUES(isin(u, s), {0, 1, 1, 0, 0});
  CHECK_VALUES(isin(s, u), {0, 1, 0, 1, 0});
  CHECK_VALUES(searchsorted(u, s), {0, 1, 1, 1, 0});
  CHECK_VALUES(searchsorted(s.sort().values, u), {2, 3, 3, 5, 5});
  CHECK_VALUES(searchsorted(s.sort().values, top_bit), {5});
}

TEST_CASE("unsigned: writes in place, under masks and by index") {
  for (const DType dtype : {uint16, uint32, uint64}) {
    for (const int64_t copies : {1, 3000}) {
      CAPTURE(dtype, copies);
      const uint64_t most = most_of(dtype);
      const Tensor t = of_words({1, 2, most}, dtype).repeat({copies});
      const Tensor other = full_like(t, 3);
      t += most;
      CHECK(words_in(t["-3:"]) == Words{0, 1, most - 1});
      t[t > 0] -= most - 1;
      t *= other;
      CHECK(words_in(t["-3:"]) == Words{0, 9, 0});
      const Tensor mask = t == 0;
      t[mask] -= other[mask] * other[mask];
      t[t > 100] %= 1000;
      CHECK(words_in(t["-3:"]) == Words{(most - 8) % 1000, 9, (most - 8) % 1000});
      CHECK_VALUES(other[mask].sum(), {6.0 * static_cast<double>(copies)});
      const Tensor plain = ones_like(t, {int64});
      plain[mask] += (other[mask] >> 1).to(uint16);
      CHECK_VALUES(plain["-3:"], {2, 1, 2});
    }
    const uint64_t most = most_of(dtype);
    const Tensor cells = of_words({5, 5, 5}, dtype);
    const Tensor index = make({0, 0, 2}, dtype);
    const Tensor entries = of_words({most, most - 2, 2}, dtype);
    CHECK(words_in(entries[index]) == Words{most, most, 2});
    CHECK(words_in(cells.index_add(0, index, entries)) == Words{1, 5, 7});
    CHECK(words_in(cells.scatter_reduce(0, index, entries, "prod")) == Words{15, 5, 10});
    CHECK(words_in(cells.scatter_reduce(0, index, entries, "amax")) == Words{most, 5, 5});
    CHECK(words_in(cells.scatter_reduce(0, index, entries, "amin", false)) == Words{most - 2, 5, 2});
    CHECK(words_in(cells.scatter_reduce(0, index, entries, "mean", false)) == Words{most - 1, 5, 2});
  }
}

TEST_CASE("unsigned: reductions, scans and sorts") {
  for (const DType dtype : {uint16, uint32, uint64}) {
    CAPTURE(dtype);
    const uint64_t most = most_of(dtype);
    const uint64_t middle = most / 2 + 1;
    const Words given = {middle - 1, most, 3, middle, 3};
    const Tensor x = of_words(given, dtype);
    Words sums;
    Words products;
    std::partial_sum(given.begin(), given.end(), std::back_inserter(sums));
    std::partial_sum(given.begin(), given.end(), std::back_inserter(products), std::multiplies());
    for (const Tensor& total : {x.sum(), x.prod(), x.cumsum(0), x.cumprod(0), x.diag().trace()})
      CHECK(total.dtype() == uint64);
    CHECK(words_in(x.cumsum(0)) == sums);
    CHECK(words_in(x.cumprod(0)) == products);
    CHECK(words_in(stack({x.sum(), x.prod()})) == Words{sums.back(), products.back()});
    CHECK(words_in(stack({x.amax(), x.amin(), x.median(), x.mode().values})) == Words{most, 3, middle - 1, 3});
    CHECK_VALUES(stack({x.argmax(), x.argmin(), x.count_nonzero(), x.all().to(int64)}), {1, 2, 5, 1});
    CHECK(words_in(x.cummin(0).values) == Words{middle - 1, middle - 1, 3, 3, 3});
    CHECK(words_in(x.sort().values) == Words{3, 3, middle - 1, middle, most});
    CHECK_VALUES(x.argsort(0, true), {1, 3, 0, 2, 4});
    CHECK(words_in(x.topk(2).values) == Words{most, middle});
    CHECK(words_in(x.unique().values) == Words{3, middle - 1, middle, most});
    CHECK(words_in(of_words({middle, middle - 1, middle}, dtype).unique().values) == Words{middle - 1, middle});
    CHECK_VALUES(searchsorted(x.sort().values, x), {2, 4, 0, 3, 0});
    CHECK_VALUES(searchsorted(x.sort().values, middle), {3});
    CHECK_VALUES(isin(x, of_words({most, 3}, dtype)), {0, 1, 1, 0, 1});
    CHECK(words_in(x["1:4"].diff()) == Words{4, middle - 3});
    const uint64_t squares = std::inner_product(given.begin(), given.end(), given.begin(), uint64_t{0}) & most;
    CHECK(words_in(stack({matmul(x, x), tensordot(x, x, 1), linalg::vecdot(x, x)})) == Words(3, squares));
  }
  CHECK(make({1}, uint8).sum().dtype() == int64);
}

TEST_CASE("unsigned: ranges reach the top") {
  CHECK(words_in(arange(UINT64_MAX - 4, UINT64_MAX, 2, on(uint64))) == Words{UINT64_MAX - 4, UINT64_MAX - 2});
  CHECK(words_in(arange(top_bit, top_bit - 2, -1, on(uint64))) == Words{top_bit, top_bit - 1});
  CHECK(words_in(arange(1, UINT64_MAX, top_bit, on(uint64))) == Words{1, top_bit + 1});
  CHECK_VALUES(arange(top_bit, UINT64_MAX, top_bit, on(float64)), {0x1p63});
  CHECK_ERROR(arange(top_bit, top_bit + 1, on(int64)), "does not fit int64");
  CHECK_VALUES(eye(2, on(uint32)).tril(), {1, 0, 0, 1});
}
