// Floor division, shifts, and the operators of <inlay/operators.h>.
#include <inlay/operators.h>

#include <cmath>

#include "testing.h"

using namespace inlay;
using namespace testing;

TEST_CASE("floor division and remainder follow Python, and fmod follows C") {
  for (const DType dtype : {int8, int32, int64, float16, float32, float64}) {
    const Tensor a = make({7, -7, 7, -7, 6}, dtype);
    const Tensor b = make({2, 2, -2, -2, -3}, dtype);
    CHECK_VALUES(a.floor_divide(b), {3, -4, -4, 3, -2});
    CHECK_VALUES(a % b, {1, 1, -1, -1, 0});
    CHECK_VALUES(a.div(b, "trunc"), {3, -3, -3, 3, -2});
    CHECK_VALUES(a.fmod(b), {1, -1, 1, -1, 0});
    CHECK((a % b).dtype() == dtype);
  }
  CHECK_VALUES(make(1, float64).floor_divide(0.1), {9});
  CHECK_VALUES(make({1., -1., 0.}).floor_divide(0), {INFINITY, -INFINITY, NAN});
  CHECK_VALUES(make({1., -1.}) % INFINITY, {1, INFINITY});
}

TEST_CASE("integer division is exact, and never traps") {
  const Tensor big = make({INT64_MAX, INT64_MIN});
  CHECK(big.floor_divide(3).to_vector<int64_t>() == std::vector<int64_t>{INT64_MAX / 3, INT64_MIN / 3 - 1});
  CHECK(big.floor_divide(-1).to_vector<int64_t>() == std::vector<int64_t>{-INT64_MAX, INT64_MIN});
  CHECK_VALUES(big % -1, {0, 0});
  CHECK_VALUES(make({INT32_MIN}, int32).fmod(make({-1}, int32)), {0});

  const Tensor t = make({5, 6});
  CHECK_ERROR(t % 0, "zero", "integers_test.cpp:");
  CHECK_ERROR(t.floor_divide(make({1, 0})), "floor_divide", "zero");
  CHECK_ERROR(t.fmod(make({1, 0})), "zero");
  CHECK_ERROR(t %= make({2, 0}), "zero");
  CHECK_VALUES(t, {5, 6});
}

TEST_CASE("integers of every size divide as they do one by one") {
  manual_seed(1);
  for (const int bits : {3, 30, 52, 54, 62}) {
    const Tensor a = randint(-(int64_t{1} << bits), int64_t{1} << bits, {700}, on(bits <= 30 ? int32 : int64));
    const Tensor sizes = 1 + (a.flip(0).abs() >> randint(0, bits, {700}, on(a.dtype())));
    const Tensor b = sizes.where(a.roll(1) > 0, -sizes);
    const std::vector<int64_t> divisors = b.to_vector<int64_t>();
    std::vector<int64_t> remainders = a.to_vector<int64_t>();
    for (size_t i = 0; i < divisors.size(); ++i) remainders[i] %= divisors[i];
    CHECK(a.fmod(b).to_vector<int64_t>() == remainders);
    CHECK(equal(a.floor_divide(b) * b + a % b, a));
    CHECK(((a % b).abs() < sizes && (a % b).sign() != -b.sign()).all().item<bool>());
  }
}

TEST_CASE("a shift by the width or more moves every bit out") {
  const Tensor counts = make({0, 1, 7, 8, 100, -1}, int8);
  CHECK_VALUES(make(3, int8) << counts, {3, 6, -128, 0, 0, 0});
  CHECK_VALUES(make(-5, int8) >> counts, {-5, -3, -1, -1, -1, -1});
  CHECK((make(1) << 62).item<int64_t>() == int64_t{1} << 62);
  CHECK_ERROR(make(1.5) << 1, "float32");
}

TEST_CASE("compound operators write through every kind of subscript") {
  const Tensor t = make({5, 6, 7, 8});
  t[t > 6] %= 5;
  CHECK_VALUES(t, {5, 6, 2, 3});
  t[make({0, 0})] <<= 1;
  t["1:3"] |= 1;
  CHECK_VALUES(t, {10, 7, 3, 3});
  t ^= t.flip(0);
  t[-1] >>= 1;
  t &= 13;
  CHECK_VALUES(t, {9, 4, 4, 4});
  CHECK_VALUES(!(t > 4) && t, {0, 1, 1, 1});
  CHECK_VALUES((t > 4) || make({0., 0., 0.5, 0.}), {1, 0, 1, 0});
}
