// Random tensors and dropout.
#include <cmath>

#include "kernels/sequence.h"
#include "testing.h"

using namespace inlay;
using namespace testing;

TEST_CASE("Philox gives the test vectors of its authors' Random123") {
  const auto words = [](const kernels::RandomBlock& block) { return std::vector(block.word, block.word + 4); };
  CHECK(words(kernels::philox(0, 0, 0)) == std::vector<uint32_t>{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
  CHECK(words(kernels::philox(~0ULL, ~0ULL, ~0ULL)) ==
        std::vector<uint32_t>{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd});
}

TEST_CASE("every device and instruction set draws the shared sequence") {
  using Kind = kernels::Sequence::Kind;
  constexpr int64_t count = 1301;
  const auto largest_error = [](const Tensor& drawn, kernels::Sequence sequence, uint64_t stream) {
    sequence.seed = 42, sequence.stream = stream;
    const Values got = values(drawn);
    double expected[4], worst = 0;
    for (int64_t i = 0; i < count; ++i) {
      kernels::generated(sequence, i / 4, expected);
      worst = std::max(worst, std::fabs(got[i] - expected[i % 4]));
    }
    return worst;
  };
  manual_seed(42);
  CHECK(largest_error(rand({count}, on()), {.kind = Kind::uniform, .count = 24}, 0) == 0);
  CHECK(largest_error(rand({count}, on(bfloat16)), {.kind = Kind::uniform, .count = 8}, 1) == 0);
  CHECK(largest_error(rand({count}, on(float64)), {.kind = Kind::uniform, .count = 53}, 2) == 0);
  CHECK(largest_error(randn({count}, on()), {.kind = Kind::normal, .count = 24}, 3) < 2e-6);
  CHECK(largest_error(dropout(ones({count}, on()), 0.3) == 0, {.kind = Kind::bernoulli, .start = 1, .step = 0.3}, 4) ==
        0);
}

TEST_CASE("random tensors have their distribution's moments and range") {
  manual_seed(1);
  for (const DType dtype : {float16, bfloat16, float32, float64}) {
    const Tensor uniform = rand({40000}, on(dtype)).to(float64), normal = randn({40000}, on(dtype)).to(float64);
    CHECK(((uniform >= 0) & (uniform < 1)).all().item<bool>());
    CHECK(uniform.mean().item<double>() == Approx(0.5).margin(0.01));
    CHECK(normal.mean().item<double>() == Approx(0).margin(0.02));
    CHECK(normal.var().item<double>() == Approx(1).margin(0.03));
    CHECK(pow(normal, 4).mean().item<double>() == Approx(3).margin(0.2));
  }
  CHECK(imag(randn({40000}, on(complex64))).var().item<double>() == Approx(0.5).margin(0.02));
  const Tensor dice = randint(-2, 4, {60000}, on(int8));
  for (int face = -2; face < 4; ++face) CHECK((dice == face).sum().item<double>() == Approx(10000).margin(400));
  CHECK((randint(INT64_MIN, INT64_MAX, {1000}, on(int64)) < 0).sum().item<double>() == Approx(500).margin(70));
}

TEST_CASE("a seed repeats its draws, and each draw is new") {
  manual_seed(7);
  const Tensor first = rand({5}, on()), second = rand_like(first);
  manual_seed(7);
  CHECK(rand({5}, {.device = "meta"}).shape() == Shape{5});
  CHECK_ERROR(randint(3, 3, {2}), "randint", "3 and 3");
  CHECK(equal(rand({5}, on()), first));
  CHECK(!equal(first, second));
  CHECK(randint_like(first, 0, 2).dtype() == float32);
  CHECK(randn_like(first, {.requires_grad = true}).requires_grad());
}

TEST_CASE("random ops refuse what their dtype cannot hold") {
  CHECK_ERROR(rand({2}, on(int32)), "rand", "int32", "randint");
  CHECK_ERROR(randint(0, 300, {2}, on(uint8)), "299", "255");
  CHECK_ERROR(randint(0, 300, {2}, on(bfloat16)), "299", "256");
  CHECK_ERROR(randint(0, 2, {2}, {.requires_grad = true}), "int64");
  CHECK_ERROR(randn({-1}), "randn", "-1");
}

TEST_CASE("dropout scales what it keeps, and the gradient alike") {
  const Tensor x = ones({20000}, on()).requires_grad_(), y = dropout(x, 0.75);
  y.sum().backward();
  CHECK(((y == 0) | (y == 4)).all().item<bool>());
  CHECK(y.mean().item<double>() == Approx(1).margin(0.06));
  CHECK(equal(x.grad(), y));
  CHECK(equal(dropout(x, 0.75, false), x));
  CHECK(!dropout(x * NAN, 1).any().item<bool>());
  CHECK_ERROR(dropout(x, 1.5), "dropout", "1.5");
}
