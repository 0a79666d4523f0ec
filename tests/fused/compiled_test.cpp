// A GPU's compiled statements against the ops run one at a time. Each statement here costs a compilation.
#include "fusing.h"

using namespace inlay;
using namespace testing;

namespace {

Tensor drawn(const Shape& shape, DType dtype = float32) {
  const Tensor values = randn(shape, {.dtype = float64}) * (is_integer(dtype) ? 50 : 1);
  return (dtype == bool_ ? values > 0 : values.to(dtype)).to(device()).clone();
}

Tensor after(const Tensor& start, const std::function<void(const Tensor&)>& write) {
  Tensor t = start.clone();
  write(t);
  return t;
}

}  // namespace

TEST_CASE("compiled statements: stores, with and without a mask", "[.][gpu]") {
  const CompileAfter at_once("0");
  const Tensor a = drawn({50, 52}), b = drawn({50, 52}), m = drawn({50, 52}, bool_);
  a[{0, ":4"}] = make({double{NAN}, double{INFINITY}, -0., 1e-42}, float32);
  CHECK_SAME_FUSED(after(a, [&](const Tensor& t) { t[(t > -0.5) & (t < 0.5)] = 2; }));
  CHECK_SAME_FUSED(after(a, [&](const Tensor& t) { t[m] += 0.1 * b[m]; }));
  CHECK_SAME_FUSED(after(a, [&](const Tensor& t) { t[m] += -7 * b[m]; }));
  CHECK_SAME_FUSED(after(a, [&](const Tensor& t) {
    t[{"1:-1", "1:-1"}] = b[{":-2", "1:-1"}] + b[{"2:", "1:-1"}] + b[{"1:-1", ":-2"}] - 4 * b[{"1:-1", "2:"}];
  }));
}

TEST_CASE("compiled statements: stores of any layout", "[.][gpu]") {
  const CompileAfter at_once("0");
  const Tensor row = drawn({300}), column = drawn({7, 1}), scalar = drawn({});
  const Tensor whole = drawn({7, 300}), turned = drawn({300, 7}).transpose(), wide = drawn({7, 600});
  CHECK_SAME_FUSED(whole * row + column * scalar);
  CHECK_SAME_FUSED(turned * wide[{"::-1", "::2"}] - row);
  CHECK_SAME_FUSED(after(wide, [&](const Tensor& t) { t[{"::-1", "::-2"}] += turned * column; }));
  const Tensor odd = drawn({4101});
  CHECK_SAME_FUSED(odd * odd + 1);
  const Tensor cells = drawn({5, 4, 7, 4})[{":", "1:", "1:", "1:"}];
  CHECK_SAME_FUSED(cells * cells + row[":3"]);
}

TEST_CASE("compiled statements: every dtype", "[.][gpu]") {
  const CompileAfter at_once("0");
  const Tensor flags = drawn({304}, bool_), bytes = drawn({304}, uint8), small = drawn({304}, int8);
  const Tensor shorts = drawn({304}, int16), ints = drawn({304}, int32), longs = drawn({304}, int64);
  const Tensor halves = drawn({304}, float16), brains = drawn({304}, bfloat16), doubles = drawn({304}, float64);
  CHECK_SAME_FUSED(((small * small + 100 < abs(small)) | flags) ^ (bytes * 3 > 9));
  CHECK_SAME_FUSED(maximum(shorts * shorts * shorts, -shorts) + pow(ints, ints & 7) * longs + (ints << 29 >> 3));
  CHECK_SAME_FUSED(where(flags, halves * 0.1 + halves, 3) * (brains * brains - 0.3).to(float16));
  CHECK_SAME_FUSED((doubles * 1e3).to(int8) + (doubles / 3).to(bfloat16) * longs);
}

TEST_CASE("compiled statements: functions", "[.][gpu]") {
  const CompileAfter at_once("0");
  const DType dtype = GENERATE(float32, float64);
  const Tensor a = drawn({301}, dtype), b = drawn({301}, dtype);
  CHECK_SAME_FUSED(exp(a) + log(abs(b)) * log1p(a * a) - sin(a) * cos(b) + tanh(a) / erf(b) + pow(abs(a), b) +
                   sigmoid(b) * gelu(a));
  CHECK_SAME_FUSED(floor(a) + ceil(b) * trunc(a * 3) - round(b * 5) + copysign(sqrt(abs(a)), b) * rsqrt(b * b) +
                   sign(a) * minimum(a, b) + (isinf(a / 0) & isfinite(b) & (a != b)) + lerp(a, b, a));
}

TEST_CASE("compiled statements: gradient rules", "[.][gpu]") {
  const CompileAfter at_once("0");
  const auto loss = [](const Tensor& x) { return gelu(tanh(sigmoid(relu(x) / pow(x * x, 0.5))), "tanh"); };
  const Tensor a = drawn({301});
  CHECK_SAME_FUSED(slope(loss, a));
}

TEST_CASE("compiled statements: sums are taken in the order of the unfused ones", "[.][gpu]") {
  const CompileAfter at_once("0");
  // Threads that stand for one, two and four; a line in parts; and threads across lines, with parts and without.
  const auto shape_and_axis =
      GENERATE(std::pair{Shape{40, 30}, 1}, std::pair{Shape{3, 4096}, 1}, std::pair{Shape{11, 1000}, 1},
               std::pair{Shape{2, 20'000}, 1}, std::pair{Shape{700, 37}, 0}, std::pair{Shape{20, 300}, 0});
  const Shape& shape = shape_and_axis.first;
  const int axis = shape_and_axis.second;
  CAPTURE(shape, axis);
  // A sum of float64 shows any change of order. A huge element leaves the usual loop.
  const Tensor a = drawn(shape, float64), b = drawn(shape, float64);
  a[{0, 17}] = 1e150;
  CHECK_SAME_FUSED(pow(a - b, 2).sum(axis));
}

TEST_CASE("compiled statements: other reductions", "[.][gpu]") {
  const CompileAfter at_once("0");
  const Tensor a = drawn({5, 9, 130}), row = drawn({130}), halves = drawn({9, 260}, float16);
  a[{1, 2, 3}] = 1e30;
  CHECK_SAME_FUSED((a * row).sum(2));
  CHECK_SAME_FUSED((a * row).mean({0, 2}));
  CHECK_SAME_FUSED((a > 0).sum(2));
  CHECK_SAME_FUSED(round(a + row).argmin(1));
  CHECK_SAME_FUSED((halves[{":", "::-2"}] * 3).amax());

  const auto under_mask = [&](const char* elements) {
    const CompileAfter setting(elements);
    const Threshold threshold(0);
    return bits_of(a[a < 1].mean());
  };
  const std::string interpreted = under_mask("off");
  CHECK((under_mask("0") == interpreted));
}
