// Sums whose terms stay in registers, against those of terms in memory.
#include "fusing.h"
#include "kernels/cpu/fused/plan.h"

using namespace inlay;
using namespace testing;

namespace {

// Of so many sizes that another order of adding them shows, even in float64.
Tensor uneven(const Shape& shape, DType dtype) {
  const NoFusion at_once;
  return (randn(shape, {float64}) * exp2(randint(-20, 20, shape).to(float64))).to(dtype).to(device());
}

// It leaves a residue of the float64 additions, which rounding to float32 would otherwise hide.
Tensor cancelling(const Shape& shape, int64_t axis, DType dtype) {
  const NoFusion at_once;
  Tensor x = uneven(shape, dtype);
  const int64_t half = x.size(axis) / 2;
  x.narrow(axis, half, half).copy_(-x.narrow(axis, 0, half));
  if (x.size(axis) % 2 != 0) x.select(axis, -1).zero_();
  return x;
}

}  // namespace

TEST_CASE("fused sums: rows of every length of tail keep the order of their additions") {
  manual_seed(1);
  const bool is_cpu = device() == Device();
  for (const DType dtype : {float32, float64}) {
    for (int64_t length = 31; length < 100; length += is_cpu ? 1 : 23) {
      CAPTURE(dtype, length);
      const Tensor rows = cancelling({19, length}, 1, dtype);
      const Tensor columns = cancelling({19, length}, 0, dtype);
      const Tensor wide = ones({length}, on(float64));
      CHECK_SAME_FUSED((rows * 3).sum(1));
      CHECK_SAME_FUSED((columns * 3).sum(0));
      CHECK_SAME_FUSED((rows * wide).to(dtype).sum(1));
      CHECK_SAME_FUSED((columns * wide).to(dtype).sum(0));
      CHECK_SAME_FUSED((rows > columns).sum(1));
      CHECK_SAME_FUSED((rows <= 0).sum());
      CHECK_SAME_FUSED((rows - columns).norm(2, 1));
      CHECK_SAME_FUSED((rows - columns).norm(2, 0));
    }
  }
}

TEST_CASE("fused sums: inputs that are sliced, broadcast or reversed") {
  manual_seed(2);
  const Tensor a = cancelling({3, 21, 70}, 2, float32);
  const Tensor larger = uneven({4, 23, 75}, float32);
  larger[{1, 5, 9}] = NAN;
  larger[{2, 6, 40}] = INFINITY;
  for (const Tensor& b : std::vector<Tensor>{
           larger[{":3", "1:-1", "2:72"}], larger[{":3", "20::-1", ":70"}], larger[{1, 5, ":70"}],
           larger[{0, ":21", ":1"}], larger[{":3", ":1", ":70"}], larger[{":3", ":21", "69::-1"}], larger[{0, 0, 0}]}) {
    for (const Shape& axes : {Shape{0}, {1}, {2}, {0, 1}, {1, 2}, {0, 2}, {0, 1, 2}}) {
      CAPTURE(b.shape(), b.strides(), axes);
      CHECK_SAME_FUSED((a * b).sum(axes));
      CHECK_SAME_FUSED((a < b).sum(axes));
    }
  }
}

TEST_CASE("fused sums: one that overflows on the way is done again") {
  const Threshold threshold(0);
  const Tensor x = cat({full({64}, 1e308, on(float64)), full({63}, -1e308, on(float64))});
  CHECK_VALUES((x * 0.5).sum(), {5e307}, 1e-12);
}

TEST_CASE("fused sums: on the CPU, a mask keeps its terms in one order, however they are reached") {
  manual_seed(3);
  const Threshold threshold(0);
  for (const DType dtype : {float32, float64, int32, int64}) {
    for (const int64_t length : {5, 16, 2047, 9001}) {
      CAPTURE(dtype, length);
      const Tensor x = is_integer(dtype) ? randint(-999, 999, {length}, {dtype}) : uneven({length}, dtype).to("cpu");
      const Tensor m = (rand({length}) < 0.6).clone();
      if (length > 5000) m["2000:4200"] = false;
      if (is_floating_point(dtype)) x[~m] = NAN;
      // No emitted loop takes an input with a step of 2.
      const Tensor stepped = stack({x, x}, 1).select(1, 0);
      CHECK((bits_of((x[m] * 3).sum()) == bits_of((stepped[m] * 3).sum())));
      CHECK((bits_of(x[x > 0].sum()) == bits_of(stepped[stepped > 0].sum())));
      CHECK_VALUES(abs(x[m]).sum(), values(abs(x[m]).clone().sum()), 1e-6);
    }
  }
}

TEST_CASE("fused sums: inputs too large for the cache", "[.][large]") {
  const Tensor x = cancelling({1030, 4100}, 0, float32);
  CHECK_SAME_FUSED((x * 3).sum(0));
  CHECK_SAME_FUSED((x * 3).sum(1));
  CHECK_SAME_FUSED((x > 0).sum());
}

TEST_CASE("fused sums: each ending is emitted where that can be done") {
  using namespace kernels;
  using cpu::Ending;
  const Step steps[] = {
      {.kind = Step::Kind::input, .dtype = float32},
      {.kind = Step::Kind::map, .dtype = float32, .arity = 2, .from = {0, 0}, .compute = float32, .op = op_of<op::Mul>},
      {.kind = Step::Kind::map, .dtype = bool_, .arity = 2, .from = {0, 1}, .compute = float32, .op = op_of<op::Less>}};
  const kernels::Program program = {.values = {}, .inputs = {}, .steps = steps, .value = 1};
  const auto is_emitted = [&](int value, Ending ending, int mask = kernels::Program::no_mask) {
    return cpu::Plan::of(program, {.value = value, .is_one_loop = true, .mask = mask, .ending = ending})->fits;
  };
  const bool emits = cpu::instruction_set() != cpu::InstructionSet::none;
  CHECK(is_emitted(1, Ending::add_along) == emits);
  CHECK(is_emitted(1, Ending::add_across) == emits);
  CHECK(is_emitted(2, Ending::count) == emits);
  if (cpu::instruction_set() == cpu::InstructionSet::avx512) CHECK(is_emitted(1, Ending::keep_set, 2));
}
