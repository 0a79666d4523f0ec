// What a pointer into a tensor costs, and that a write through one never reaches a saved value or a pending read.
#include "testing.h"

using namespace inlay;
using namespace testing;

TEST_CASE("with_data lends a pointer, and the tensor costs nothing afterwards") {
  const Tensor t = zeros({1 << 16});
  const Tensor w = ones({1 << 16}, {.requires_grad = true});
  const Tensor before = (t * w).sum();
  Tensor during;
  const int result = t.with_data<float>([&](float* elements) {
    elements[0] = 1;
    during = (t * w).sum();
    elements[0] = 2;
    return 7;
  });
  CHECK(result == 7);
  CHECK_VALUES(grad(before, {w})[0][0], {0});
  CHECK_VALUES(grad(during, {w})[0][0], {1});

  CHECK_THROWS_AS(t.with_data<float>([](float*) { throw std::logic_error("the user's own"); }), std::logic_error);
  const int64_t held = memory_stats().current_bytes;
  const Tensor after = matmul(t, w);
  CHECK(memory_stats().current_bytes - held < 1000);
  CHECK_ERROR(t.with_data<double>([](double*) {}), "with_data", "float64", "float32");
}

TEST_CASE("with_data refuses a write that would make a gradient wrong") {
  const Tensor x = ones({2}, {.requires_grad = true});
  const Tensor y = x * 2;
  const auto write = [](const Tensor& t) { t.with_data<float>([](float* first) { *first = 5; }); };
  CHECK_ERROR(write(y), "with_data", "detach()");
  CHECK_ERROR(write(y[1]), "with_data", "detach()");
  CHECK_VALUES(y, {2, 2});
  write(x[1]);
  write(y.detach());
  CHECK_VALUES(cat({x, y}), {1, 5, 5, 2});
}

TEST_CASE("an assignment to memory that was handed out gathers nothing") {
  const Tensor t = ones({1 << 16}, on());
  const Tensor mask = ones({1 << 16}, on(bool_));
  const Tensor ids = zeros({1 << 10}, on(int64));
  t.data<float>();
  mask.data<bool>();
  CHECK(extra_bytes([&] { t[mask] = 2; }) == 0);
  CHECK(extra_bytes([&] { t[mask] += 1; }) == 0);
  CHECK_VALUES(t[-1], {3});
}

TEST_CASE("the uses of memory that was handed out share a copy until it changes") {
  const Tensor weight = eye(256);
  auto* elements = weight.data<float>();
  const Tensor x = ones({1, 256}, {.requires_grad = true});
  const int64_t held = memory_stats().current_bytes;
  Tensor h = x;
  for (int use = 0; use < 20; ++use) {
    if (use == 15) elements[0] = 2;
    h = matmul(h, use % 2 == 0 ? weight : weight.transpose());
  }
  const int64_t copies = (memory_stats().current_bytes - held) / (weight.numel() * 4);
  CHECK(copies == 2);
  elements[0] = 100;
  CHECK_VALUES(grad(h.sum(), {x})[0][{0, ":2"}], {32, 1});
}
