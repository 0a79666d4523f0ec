// Emitted loops against the ordinary ones, on every pair of awkward values, and the cache of plans.
#include <limits>

#include "fusing.h"
#include "kernels/cpu/fused/plan.h"

using namespace inlay;
using namespace testing;

namespace {

constexpr DType emitted_dtypes[] = {bool_, int8, uint8, int16, int32, int64, float16, bfloat16, float32, float64};

// There are 19, so that their pairs end in a tail at every vector width.
Tensor awkward(DType dtype) {
  const NoFusion at_once;
  const double inf = std::numeric_limits<double>::infinity();
  const Tensor reals = tensor({0.0, -0.0, 1.0, -1.0, 0.5, -1.5, 2.5, 0.1, 1.00390625, 1.01171875, 65520.0, 6e-8, 1e-40,
                               -1e-310, 3e38, 1e300, inf, -inf, inf - inf},
                              {float64});
  const std::vector<int64_t> whole = {0,
                                      1,
                                      -1,
                                      2,
                                      7,
                                      127,
                                      -128,
                                      128,
                                      255,
                                      256,
                                      32767,
                                      -32768,
                                      INT32_MAX,
                                      INT32_MIN,
                                      16777217,
                                      -77777,
                                      INT64_MAX,
                                      INT64_MIN,
                                      (int64_t{1} << 53) + 1};
  return (is_floating_point(dtype) ? reals : tensor(whole)).to(dtype).to(device());
}

kernels::Step input_step(DType dtype) { return {.kind = kernels::Step::Kind::input, .dtype = dtype}; }

}  // namespace

TEST_CASE("emitted loops: each op has the bits of its own loop") {
  for (const DType dtype : emitted_dtypes) {
    const Tensor values = awkward(dtype);
    const Tensor rows = values.expand({19, 19}).clone();
    const Tensor m = (arange(19 * 19, {.device = device()}) % 3 == 0).view({19, 19}).clone();
    // A column is the same all along a row of the loop, and a whole tensor is not.
    for (const Tensor& b : {values.unsqueeze(1), rows.t().contiguous()}) {
      CAPTURE(dtype, b.shape());
      const Tensor& a = rows;
      CHECK_SAME_FUSED(stack({a + b, a * b, minimum(a, b), maximum(a, b), where(m, a, b)}));
      CHECK_SAME_FUSED(stack({a == b, a != b, a < b, a <= b, (a < b) == m, (a > b) <= m, where(a > b, m, ~m)}));
      if (dtype == bool_) continue;
      CHECK_SAME_FUSED(stack({a - b, -b + a, abs(a), sign(a), (a * b + a) * b}));
      if (is_integer(dtype)) {
        CHECK_SAME_FUSED(stack({a & b, a | b, a ^ b}).to(float32));
        continue;
      }
      CHECK_SAME_FUSED(stack({a / b, copysign(a, b), floor(a), ceil(a), trunc(a), round(a), sqrt(a), rsqrt(a)}));
      CHECK_SAME_FUSED(stack({pow(a, 0.5), pow(a, -0.5), lerp(a, b, 0.25), lerp(a, b, 0.75), lerp(a, b, a)}));
      CHECK_SAME_FUSED(stack({isinf(a), isfinite(a), isnan(a)}));
      CHECK_SAME_FUSED([&] {
        const Tensor x = a.clone().requires_grad_();
        const Tensor y = b.expand({19, 19}).clone().requires_grad_();
        const Tensor g = a.flip(1);
        (relu(x) * y + x / y + x * b).backward(g);
        return stack({x.grad(), y.grad()});
      }());
    }
  }
}

TEST_CASE("emitted loops: each cast has the bits of its own loop, at every length of tail") {
  for (const DType from : emitted_dtypes) {
    for (const DType to : emitted_dtypes) {
      CAPTURE(from, to);
      const Tensor values = awkward(from).repeat({2});
      for (const int64_t length : {1, 7, 8, 15, 16, 17, 38}) {
        CHECK_SAME_FUSED([&] {
          Tensor guarded = ones({40}, {to, device()});
          guarded.narrow(0, 1, length).copy_(values.narrow(0, 38 - length, length).to(to));
          return guarded;
        }());
      }
    }
  }
}

TEST_CASE("emitted loops: more values than there are registers, with ordinary loops between them") {
  const Tensor x = randn({3, 70}, {.device = device()});
  CHECK_SAME_FUSED([&] {
    std::vector<Tensor> terms(11);
    for (int k = 0; k < 11; ++k) terms[k] = x * (k + 0.5);
    Tensor total = sin(x);
    for (; !terms.empty(); terms.pop_back()) total = where(terms.back() > 0, terms.back(), total);
    return total;
  }());
}

TEST_CASE("emitted loops: results too large for the cache, whether or not they start its lines", "[.][large]") {
  const int64_t count = (int64_t{1} << 23) + 77;
  for (const DType dtype : {int16, bfloat16, float32, float64}) {
    CAPTURE(dtype);
    const Tensor x = randint(-9, 9, {count}, {.device = device()}).to(dtype).clone();
    CHECK_SAME_FUSED((x.to(float32) * 3 + 1).to(int32).to(dtype));
    CHECK_SAME_FUSED(x * x + x);
    CHECK_SAME_FUSED(x.narrow(0, 0, count - 77).view({-1, 128}) * x.narrow(0, 0, 128));
    CHECK_SAME_FUSED([&] {
      Tensor t = zeros_like(x);
      t["1:"] = x["1:"] * x[":-1"];
      t[t > 3] *= -1;
      return t;
    }());
  }
}

TEST_CASE("plans: one serves every value of a statement's numbers, and is emitted where that can be done") {
  using namespace kernels;
  Step steps[] = {
      input_step(float32),
      {.kind = Step::Kind::constant, .dtype = float32},
      {.kind = Step::Kind::map, .dtype = float32, .arity = 2, .from = {0, 1}, .compute = float32, .op = op_of<op::Mul>},
      {.kind = Step::Kind::map,
       .dtype = float32,
       .arity = 2,
       .from = {2, 0},
       .compute = float32,
       .op = op_of<op::Add>}};
  const Program program = {.values = {}, .inputs = {}, .steps = steps, .value = 3};
  const auto first = cpu::Plan::of(program, {3});
  CHECK(first->calls.size() == (cpu::instruction_set() == cpu::InstructionSet::none ? 2 : 1));
  steps[1].constant[0] = std::byte{1};
  CHECK(cpu::Plan::of(program, {3}) == first);
  steps[3].op = op_of<op::Sub>;
  CHECK(cpu::Plan::of(program, {3}) != first);
}
