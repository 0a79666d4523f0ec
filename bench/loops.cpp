// Statements on float32 grids of 64^2 to 4096^2, each beside the loop that an expert would write for it, which has
// threads wherever they help. usage: loops inlay|hand [SUBSTRING]. Prints `name microseconds`.
#include <inlay/all.h>

#include <cmath>
#include <cstdio>
#include <string>

#include "measure.h"

using namespace inlay;

namespace {

bool times_inlay = true;
std::string only;

// What a hand-written loop sees of one row.
struct Row {
  float* __restrict t;
  const float* a;
  const float* b;
  const float* c;
  const uint8_t* m;
  int64_t side;
  bool is_inner;
};

template <class Element>
auto each(Element element) {
  return [element](const Row r) {
#pragma omp simd
    for (int64_t i = 0; i < r.side; ++i) r.t[i] = element(r, i);
  };
}

template <class Element>
auto inside(Element element) {
  return [element](const Row r) {
    if (!r.is_inner) return;
#pragma omp simd
    for (int64_t i = 1; i < r.side - 1; ++i) r.t[i] = element(r, i);
  };
}

template <class Element>
auto row_sum(Element element) {
  return [element](const Row r) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < r.side; ++i) sum += element(r, i);
    r.t[0] = sum;
  };
}

class Grids {
 public:
  explicit Grids(int64_t side) : side_(side) {}

  void race_all() {
    const Tensor a = a_, b = b_, c = c_, m = m_;
    Tensor& t = t_;
    // clang-format off
    race("clip", [&] { t[t > 0] = 0; }, each([](Row r, int64_t i) { return r.t[i] > 0 ? 0 : r.t[i]; }));
    race("band", [&] { t[(t > -0.5) & (t < 0.5)] = 2; }, each([](Row r, int64_t i) { return std::abs(r.t[i]) < 0.5F ? 2 : r.t[i]; }));
    race("flip", [&] { t[abs(t) < 0.5] *= -1; }, each([](Row r, int64_t i) { return std::abs(r.t[i]) < 0.5F ? -r.t[i] : r.t[i]; }));
    race("axpy", [&] { t[m] += 0.1 * a[m]; }, each([](Row r, int64_t i) { return r.m[i] != 0 ? r.t[i] + 0.1F * r.a[i] : r.t[i]; }));
    race("leaky", [&] { t.copy_(where(a > 0, a, 0.01 * a)); }, each([](Row r, int64_t i) { return r.a[i] > 0 ? r.a[i] : 0.01F * r.a[i]; }));
    race("polynomial", [&] { t.copy_(2 * a * a + 3 * a + 1); }, each([](Row r, int64_t i) { return 2 * r.a[i] * r.a[i] + 3 * r.a[i] + 1; }));
    race("three_inputs", [&] { t.copy_(a * b + c); }, each([](Row r, int64_t i) { return r.a[i] * r.b[i] + r.c[i]; }));
    race("update", [&] { t -= 0.01 * b; }, each([](Row r, int64_t i) { return r.t[i] - 0.01F * r.b[i]; }));
    race("distances", [&] { t[{":", 0}] = pow(a - b, 2).sum(1); }, row_sum([](Row r, int64_t i) { return (r.a[i] - r.b[i]) * (r.a[i] - r.b[i]); }));
    race("counts", [&] { t[{":", 0}] = (a > 0).sum(1); }, row_sum([](Row r, int64_t i) { return r.a[i] > 0 ? 1.F : 0.F; }));
    // clang-format on

    const auto two_lines = [&] {
      const Tensor speed = a * a + b * b;
      t.copy_(where(speed > 1, c * speed, c));
    };
    race("two_lines", two_lines, each([](Row r, int64_t i) {
           const float speed = r.a[i] * r.a[i] + r.b[i] * r.b[i];
           return speed > 1 ? r.c[i] * speed : r.c[i];
         }));

    const auto wave = [&] {
      const Tensor u = a[{"1:-1", "1:-1"}];
      t[{"1:-1", "1:-1"}] = 2 * u - b[{"1:-1", "1:-1"}] +
                            c[{"1:-1", "1:-1"}] * (a[{":-2", "1:-1"}] + a[{"2:", "1:-1"}] + a[{"1:-1", ":-2"}] +
                                                   a[{"1:-1", "2:"}] - 4 * u);
    };
    race("wave", wave, inside([](Row r, int64_t i) {
           const float* u = r.a + i;
           return 2 * u[0] - r.b[i] + r.c[i] * (u[-r.side] + u[r.side] + u[-1] + u[1] - 4 * u[0]);
         }));
  }

 private:
  template <class Statement, class Loop>
  void race(std::string name, const Statement& statement, const Loop& loop) {
    name += "/" + std::to_string(side_);
    if (name.find(only) == std::string::npos) return;
    t_ = randn({side_, side_});
    const Tensor theirs = t_.clone();
    const Row first = {theirs.data<float>(),
                       a_.data<const float>(),
                       b_.data<const float>(),
                       c_.data<const float>(),
                       static_cast<const uint8_t*>(m_.data<const void>()),
                       side_,
                       false};
    const auto run_row = [&](int64_t row) {
      const int64_t at = row * side_;
      loop({first.t + at, first.a + at, first.b + at, first.c + at, first.m + at, side_, row > 0 && row + 1 < side_});
    };
    const auto alone = [&] {
      for (int64_t row = 0; row < side_; ++row) run_row(row);
      asm volatile("" ::: "memory");
    };
    const auto shared = [&] {
#pragma omp parallel for
      for (int64_t row = 0; row < side_; ++row) run_row(row);
    };
    const auto ours = [&] {
      statement();
      synchronize();
    };
    ours();
    alone();
    if (!allclose(t_, theirs, {.rtol = 1e-4, .atol = 1e-4})) throw Error(name + " gives a wrong result");
    const auto timed = [](const auto& run) { return median_us(run, [] {}); };
    std::printf("%s %.3f\n", name.c_str(), times_inlay ? timed(ours) : std::min(timed(alone), timed(shared)));
  }

  int64_t side_;
  Tensor a_ = randn({side_, side_});
  Tensor b_ = randn({side_, side_});
  Tensor c_ = randn({side_, side_});
  Tensor m_ = (randn({side_, side_}) > 0).clone();
  Tensor t_;
};

}  // namespace

int main(int argc, char** argv) try {
  times_inlay = argc < 2 || std::string(argv[1]) != "hand";
  only = argc > 2 ? argv[2] : "";
  for (const int64_t side : {64, 256, 512, 1024, 4096}) Grids(side).race_all();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
