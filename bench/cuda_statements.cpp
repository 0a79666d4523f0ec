// Runs twelve everyday statements once each on a GPU, for cuda_instructions.py. Each is announced with its elements.
// usage: bench_cuda_statements SIDE
#include <inlay/all.h>

#include <cstdio>
#include <cstdlib>
#include <functional>

using namespace inlay;

int main(int argc, char** argv) {
  const int64_t side = argc > 1 ? std::atoll(argv[1]) : 1024;
  const auto grid = [&](DType dtype) { return empty({side, side}, {.dtype = dtype, .device = "cuda"}); };
  const Tensor a = grid(float32), b = grid(float32), c = grid(float32), m = grid(bool_), t = grid(float32);
  const auto run = [](const char* name, int64_t rows, const std::function<void()>& statement) {
    std::printf("statement\t%s\t%ld\n", name, rows * rows);
    statement();
    synchronize();
  };

  run("clip", side, [&] { t[t > 0] = 0; });
  run("band", side, [&] { t[(t > -0.5) & (t < 0.5)] = 2; });
  run("flip", side, [&] { t[abs(t) < 0.5] *= -1; });
  run("axpy", side, [&] { t[m] += 0.1 * a[m]; });
  run("leaky", side, [&] { t.copy_(where(a > 0, a, 0.01 * a)); });
  run("polynomial", side, [&] { t.copy_(2 * a * a + 3 * a + 1); });
  run("three_inputs", side, [&] { t.copy_(a * b + c); });
  run("update", side, [&] { t -= 0.01 * b; });
  run("two_lines", side, [&] {
    const Tensor speed = a * a + b * b;
    t.copy_(where(speed > 1, c * speed, c));
  });
  run("wave", side - 2, [&] {
    const Tensor u = a[{"1:-1", "1:-1"}];
    t[{"1:-1", "1:-1"}] =
        2 * u - b[{"1:-1", "1:-1"}] +
        c[{"1:-1", "1:-1"}] * (a[{":-2", "1:-1"}] + a[{"2:", "1:-1"}] + a[{"1:-1", ":-2"}] + a[{"1:-1", "2:"}] - 4 * u);
  });
  run("distances", side, [&] { t[{":", 0}] = pow(a - b, 2).sum(1); });
  run("counts", side, [&] { t[{":", 0}] = (a > 0).sum(1); });
}
