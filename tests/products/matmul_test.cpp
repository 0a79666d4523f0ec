// Matrix products in every layout, and what their gradients cost.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "kernels/cpu/products/few_rows.h"
#include "kernels/cpu/products/onednn.h"
#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

// Whole numbers, so that every order of summation gives the same product.
Tensor whole(const Shape& shape, DType dtype = float32) {
  const Tensor real = randint(-2, 3, shape, on(int8)).to(dtype);
  return is_complex(dtype) ? real + randint(-2, 3, shape, on(int8)) * std::complex(0.0, 1.0) : real;
}

Tensor by_definition(const Tensor& a, const Tensor& b) {
  return (a.unsqueeze(-1) * b.unsqueeze(-3)).sum(-2).to(a.dtype());
}

// The same values transposed in memory, with padded rows, reversed, and with gaps.
std::vector<Tensor> layouts(const Tensor& t) {
  return {t, t.transpose().contiguous().transpose(), cat({t, t}, -1).split(t.size(-1), -1)[1],
          t.flip(-2)[{Ellipsis, "::-1", ":"}], stack({t, t}, -1)[{Ellipsis, 0}]};
}

}  // namespace

TEST_CASE("matmul agrees with its definition in every dtype and layout") {
  const std::pair<Shape, Shape> shapes[] = {{{3, 4}, {4, 5}},          {{1, 4}, {4, 5}},    {{3, 4}, {4, 1}},
                                            {{1, 4}, {4, 1}},          {{3, 1}, {1, 2}},    {{2, 3, 4}, {4, 2}},
                                            {{2, 1, 3, 4}, {3, 4, 2}}, {{3, 4}, {2, 4, 2}}, {{7, 9}, {9, 19}},
                                            {{3, 2, 2}, {3, 2, 2}},    {{4, 4}, {2, 4, 4}}};
  for (const DType dtype : {int16, float16, bfloat16, float32, float64, complex64, complex128}) {
    for (const auto& [left, right] : shapes) {
      const Tensor a = whole(left, dtype), b = whole(right, dtype), expected = by_definition(a, b);
      int wrong = 0;
      for (const Tensor& x : layouts(a))
        for (const Tensor& y : layouts(b)) wrong += equal(matmul(x, y), expected) ? 0 : 1;
      INFO(a << b);
      CHECK(wrong == 0);
    }
  }
}

TEST_CASE("products that are cut between threads are whole") {
  const int before = num_threads();
  set_num_threads(GENERATE(1, 4, 6));
  const std::pair<Shape, Shape> shapes[] = {{{131, 70}, {70, 101}},   {{3, 90, 50}, {3, 50, 77}},
                                            {{1, 900}, {900, 701}},   {{901, 700}, {700, 1}},
                                            {{17, 3000}, {3000, 33}}, {{700, 3, 3}, {700, 3, 3}}};
  for (const auto& [left, right] : shapes) {
    const Tensor a = whole(left), b = whole(right), expected = by_definition(a, b);
    CHECK(equal(matmul(a, b), expected));
    CHECK(equal(matmul(layouts(a)[1], layouts(b)[1]), expected));
  }
  set_num_threads(before);
}

TEST_CASE("a few rows or columns times a large matrix is right in every layout, and widens no weight") {
  const DType dtype = GENERATE(float16, bfloat16, float32);
  const bool has_kernel = device() == Device() && kernels::cpu::has_few_rows_kernel();
  const int64_t few = device() == Device() ? GENERATE(1, 2, 3, 8) : 3;
  const Tensor rows = whole({few, 131}, dtype), matrix = whole({131, few == 8 ? 1603 : 135}, dtype);
  const Tensor bias = whole({matrix.size(1)}, dtype), expected = by_definition(rows, matrix);
  for (const Tensor& weight : layouts(matrix)) {
    for (const Tensor& x : {rows, layouts(rows)[1]}) {
      CHECK(equal(matmul(x, weight), expected));
      CHECK(equal(matmul(weight.transpose(), x.transpose()), expected.transpose()));
      CHECK(equal(linear(x, weight.transpose(), bias), expected + bias));
    }
  }
  CHECK(equal(matmul(stack({rows, -rows}), stack({matrix, matrix}))[1], -expected));
  if (has_kernel) CHECK(extra_bytes([&] { matmul(rows, matrix); }) < matrix.numel());
}

TEST_CASE("oneDNN multiplies bfloat16 in every layout") {
  const kernels::cpu::BFloat16Gemm gemm = kernels::cpu::load_bfloat16_gemm();
  if (gemm == nullptr) WARN("oneDNN is not installed, or needs AVX-512, so this checks the route without it");
  const kernels::cpu::BFloat16Gemm before = kernels::cpu::exchange_fast_bfloat16_gemm(gemm);
  const Tensor a = whole({2, 67, 40}, bfloat16).to("cpu"), b = whole({40, 133}, bfloat16).to("cpu");
  const Tensor bias = b[0], expected = by_definition(a, b);
  for (const Tensor& x : layouts(a)) {
    for (const Tensor& y : layouts(b)) CHECK(equal(linear(x, y.transpose(), bias), expected + bias));
  }
  CHECK(equal(matmul(a, b), expected));
  kernels::cpu::exchange_fast_bfloat16_gemm(before);
}

TEST_CASE("matmul drops the axis of a vector, and handles empty operands") {
  CHECK(equal(matmul(make({1.0, 2.0}), make({3.0, 4.0})), make(11.0)));
  CHECK(matmul(whole({3}), whole({2, 3, 4})).shape() == Shape{2, 4});
  CHECK(matmul(whole({2, 4, 3}), whole({3})).shape() == Shape{2, 4});
  CHECK(matmul(whole({0, 4, 3}), whole({3, 2})).shape() == Shape{0, 4, 2});
  CHECK(equal(matmul(whole({2, 0}), whole({0, 3})), zeros({2, 3}, on())));
  CHECK(values(linear(whole({2, 0}), whole({1, 0}), make({7.0}))) == Values{7, 7});
  const Tensor weight = whole({3, 2}).requires_grad_();
  matmul(whole({0, 4, 3}), weight).sum().backward();
  CHECK(equal(weight.grad(), zeros_like(weight)));
}

TEST_CASE("half products accumulate in float32") {
  const Tensor row = ones({2, 4096}, on(GENERATE(float16, bfloat16)));
  CHECK(values(matmul(row, row.transpose())) == Values(4, 4096));
}

TEST_CASE("a weight is not copied, and a batch gives it one gradient") {
  const Tensor weight = whole({300, 400}).requires_grad_(), x = whole({16, 2, 400}).requires_grad_();
  const int64_t weight_bytes = weight.numel() * 4;
  linear(x, weight);  // a GPU's BLAS may set itself up
  reset_peak_memory(device());
  const int64_t before = memory_stats(device()).current_bytes;
  const Tensor loss = (linear(x, weight) * 2).sum();
  CHECK(memory_stats(device()).peak_bytes - before < weight_bytes / 2);
  loss.backward();
  CHECK(memory_stats(device()).peak_bytes - before < weight_bytes * 3 / 2);
  CHECK(equal(weight.grad()[7], x.sum({0, 1}) * 2));
}

TEST_CASE("matmul and linear name what does not fit") {
  CHECK_ERROR(matmul(whole({2, 3}), whole({2, 3})), "matmul", "[2, 3] by [2, 3]", "3 and 2");
  CHECK_ERROR(matmul(whole({2, 1, 1}), whole({3, 1, 1})), "batch", "2 and 3");
  CHECK_ERROR(matmul(whole({2}), whole({})), "[2] by []");
  CHECK_ERROR(matmul(whole({2}), whole({2}, float64)), "float32", "float64", "to()");
  CHECK_ERROR(matmul(whole({2}), whole({2}).to("meta")), "meta");
  CHECK_ERROR(linear(whole({2, 3}), whole({3, 2})), "linear", "[2, 3]", "[out, in]");
  CHECK_ERROR(linear(whole({2, 3}), whole({4, 3}), whole({3})), "[4]", "[3]");
}

TEST_CASE("a product in a forked child does not hang") {
  const Tensor a = ones({200, 200});
  REQUIRE(matmul(a, a).sum().item<double>() == 8e6);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(matmul(a, a).sum().item<double>() == 8e6 ? 0 : 1);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
}

// Debian's OpenBLAS is built for 64.
TEST_CASE("products work with more threads than OpenBLAS was built for") {
  const Tensor a = ones({384, 384}, {.dtype = float64});
  const auto is_right = [&](const Tensor& left) { return (matmul(left, a) == 384).all().item<bool>(); };
  const int before = num_threads();
  set_num_threads(192);
  CHECK(is_right(a.expand({16, 384, 384})));

  set_num_threads(1);
  std::atomic<int> right = 0;
  std::vector<std::thread> callers(200);
  for (std::thread& caller : callers) caller = std::thread([&] { right += is_right(a) ? 1 : 0; });
  for (std::thread& caller : callers) caller.join();
  CHECK(right == 200);
  set_num_threads(before);
}
