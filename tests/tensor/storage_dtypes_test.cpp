// The wide unsigned integers and the float8 types.

#include <cmath>

#include "testing.h"

using namespace inlay;
using namespace testing;

TEST_CASE("unsigned integers keep their whole range") {
  CHECK_VALUES(make({0, 65535}, uint16).to(int32), {0, 65535});
  CHECK_VALUES(make({int64_t{UINT32_MAX}}, uint32).to(float64), {UINT32_MAX});
  const Tensor top = tensor(std::vector<uint64_t>{UINT64_MAX, 1}, on(uint64));
  CHECK(top.flip(0).to_vector<uint64_t>() == std::vector<uint64_t>{1, UINT64_MAX});
  CHECK_VALUES(top.to(float64), {0x1p64, 1});
  CHECK(missing(to_string(top), {"18446744073709551615"}) == "");
  CHECK_ERROR(make({1}, uint16).fill_(65536), "65535");
  CHECK_ERROR(top.fill_(-1), "uint64");
}

TEST_CASE("float8 rounds to the nearest, with ties to even") {
  CHECK_VALUES(make({17., 19., 448., 464., 465., 0x1p-9, 0x1p-10, -0.3}).to(float8_e4m3fn),
               {16, 20, 448, 448, NAN, 0x1p-9, 0, -0.3125});
  CHECK_VALUES(make({9., 11., 57344., 61440., 0x1p-16, 0x1p-17}).to(float8_e5m2), {8, 12, 57344, INFINITY, 0x1p-16, 0});
  for (const DType dtype : {float8_e4m3fn, float8_e5m2}) {
    std::vector<uint8_t> codes(256);
    for (size_t code = 0; code < codes.size(); ++code) codes[code] = code;
    const Tensor every = from_blob(codes.data(), {256}, {.dtype = dtype}).to(device()).to(float32);
    CHECK(every.unique().values.numel() == (dtype == float8_e4m3fn ? 254 : 250));
    CHECK_VALUES(every.to(dtype).to(float64), values(every));
  }
}

TEST_CASE("the storage dtypes move under every kind of subscript") {
  for (const DType dtype : {uint16, uint32, uint64, float8_e4m3fn, float8_e5m2}) {
    CAPTURE(dtype);
    const Tensor t = make({{1, 2, 3}, {4, 5, 6}}, dtype);
    t[make({{true, false, false}, {false, false, true}})] = 8;
    t[{":", make({1})}] = make({{7}, {0}});
    CHECK(t.dtype() == dtype);
    CHECK_VALUES(cat({t.t()[0], t[1].roll(1)}), {8, 4, 8, 4, 0});
    if (is_floating_point(dtype)) CHECK_ERROR(t * t, dtype_name(dtype), "to(");
  }
}
