// Random chains of ops: wherever one works, what infer_shape says of it is its real shape.
#include <inlay/all.h>

#include <random>

#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

// A step draws the same arguments whenever it runs, and reads no size.
class Draws {
 public:
  explicit Draws(uint32_t seed) : engine_(seed) {}

  int64_t from(int64_t low, int64_t high) { return low + static_cast<int64_t>(engine_() % (high - low + 1)); }
  bool coin() { return from(0, 1) == 1; }
  int64_t axis(const Tensor& x) { return from(-x.dim(), std::max<int64_t>(x.dim() - 1, -x.dim())); }
  Slice slice() {
    const int64_t reach = from(0, 5) == 0 ? 2000 : 9;
    const auto bound = [&] { return coin() ? Bound() : Bound(from(-reach, reach)); };
    constexpr int steps[] = {1, 1, 1, 2, 3, -1, -2};
    return Slice{bound(), bound(), steps[from(0, 6)]};
  }

 private:
  std::minstd_rand engine_;
};

Tensor sliced(const Tensor& x, Draws& d) {
  if (d.coin()) return x[{Ellipsis, d.slice()}];
  return x[d.slice()];
}

Tensor as_image(const Tensor& x) { return (x.dim() < 2 ? x[None] : x.flatten(0, -2))[None]; }

using Step = Tensor (*)(const Tensor& x, Draws& d);
const Step chain_steps[] = {
    sliced,
    sliced,
    sliced,
    [](const Tensor& x, Draws& d) -> Tensor {
      return x[{d.slice(), None, d.from(-2, 1)}];
    },
    [](const Tensor& x, Draws& d) -> Tensor {
      return x[{zeros_like(x, {int64}).sum(-1), Ellipsis, d.from(-1, 0)}];
    },
    [](const Tensor& x, Draws& d) -> Tensor {
      return x[{d.slice(), {0, 0, -1}}];
    },
    [](const Tensor& x, Draws& d) { return x + sliced(x, d); },
    [](const Tensor& x, Draws& d) { return x * x.sum(d.axis(x), true).unsqueeze(0); },
    [](const Tensor& x, Draws& d) { return x[":1"].masked_fill(x.flip(d.axis(x)) > 0, 0); },
    [](const Tensor& x, Draws& d) { return x.masked_scatter(x.unsqueeze(d.axis(x)) > 0, x); },
    [](const Tensor& x, Draws& d) { return x.flatten(d.axis(x)); },
    [](const Tensor& x, Draws& d) {
      return x.reshape({-1, d.from(1, 3)});
    },
    [](const Tensor& x, Draws& d) {
      return cat({x, x}).unflatten(0, d.coin() ? Shape{2, -1} : Shape{-1, 2});
    },
    [](const Tensor& x, Draws& d) { return x.transpose(d.axis(x), -1); },
    [](const Tensor& x, Draws& d) {
      return x.movedim({0, -1}, {d.axis(x), 1});
    },
    [](const Tensor& x, Draws& d) { return x.squeeze(d.axis(x)); },
    [](const Tensor& x, Draws& d) {
      return x[{Ellipsis, None}].expand_as(stack({x, x}, -1)).select(d.axis(x), 0);
    },
    [](const Tensor& x, Draws& d) { return x.diagonal(d.from(-3, 3)); },
    [](const Tensor& x, Draws& d) { return x.narrow(d.axis(x), -2, 2); },
    [](const Tensor& x, Draws& d) { return x.chunk(2, d.axis(x)).back(); },
    [](const Tensor& x, Draws& d) { return x.unfold(-1, 3, d.from(1, 3)); },
    [](const Tensor& x, Draws& d) {
      return cat({x, x[d.slice()], empty_like(x).flatten()[":0"]});
    },
    [](const Tensor& x, Draws& d) {
      return stack({x, x, x}, d.axis(x));
    },
    [](const Tensor& x, Draws& d) {
      return x.tile({d.from(0, 3), 2});
    },
    [](const Tensor& x, Draws& d) { return x.repeat_interleave(2, d.axis(x)); },
    [](const Tensor& x, Draws& d) { return x.mean(d.axis(x)); },
    [](const Tensor& x, Draws& d) { return x.var(d.axis(x), {.keepdim = d.coin()}); },
    [](const Tensor& x, Draws& d) { return x.diff(d.from(0, 3)); },
    [](const Tensor& x, Draws& d) { return x.index_select(d.axis(x), zeros_like(x, {int64}).flatten()["::5"]); },
    [](const Tensor& x, Draws& d) { return d.coin() ? x.matmul(x.transpose()) : x.transpose().matmul(x); },
    [](const Tensor& x, Draws& d) { return einsum(d.coin() ? "...i,...j->j...i" : "i...,j...", x, sliced(x, d)); },
    [](const Tensor& x, Draws& d) { return tensordot(x, x[None], Axes(0), Axes(d.from(1, 2))); },
    [](const Tensor& x, Draws& d) {
      return nn::scaled_dot_product_attention(x[{Ellipsis, d.slice(), ":"}], x, x);
    },
    [](const Tensor& x, Draws& d) {
      return nn::pad(x, {d.from(-2, 3), d.from(-2, 3)});
    },
    [](const Tensor& x, Draws& d) {
      const Tensor weight = ones({2, 1, 3, d.from(1, 4)}, {.device = "meta"});
      return nn::conv2d(as_image(x), weight, {}, {d.from(1, 3), {d.from(0, 2)}, d.from(1, 2)});
    },
    [](const Tensor& x, Draws& d) {
      const Tensor weight = ones({1, 2, 3, d.from(1, 4)}, {.device = "meta"});
      return nn::conv_transpose2d(as_image(x), weight, {}, {d.from(2, 3), d.from(0, 2), d.from(0, 1)});
    },
    [](const Tensor& x, Draws& d) {
      return nn::max_pool2d(as_image(x), {2, 3}, {d.from(1, 4), d.from(0, 1), 1, d.coin()});
    },
    [](const Tensor& x, Draws& d) {
      return nn::interpolate(as_image(x)[None], {}, {static_cast<double>(d.from(1, 8)) / 4});
    }};

}  // namespace

TEST_CASE("named sizes: random chains of ops have their real shapes") {
  const std::pair<const char*, Shape (*)(int64_t, int64_t)> inputs[] = {{"[n, m]",
                                                                         [](int64_t n, int64_t m) {
                                                                           return Shape{n, m};
                                                                         }},
                                                                        {"[n, 4]",
                                                                         [](int64_t n, int64_t) {
                                                                           return Shape{n, 4};
                                                                         }},
                                                                        {"[m, 2, 2 * n + 1]", [](int64_t n, int64_t m) {
                                                                           return Shape{m, 2, 2 * n + 1};
                                                                         }}};
  constexpr int chains = 300;
  int known = 0;
  int compared = 0;
  for (int seed = 1; seed <= chains; ++seed) {
    const auto chain = [seed](Tensor x) {
      Draws d(seed * 7919);
      for (int64_t left = d.from(1, 5); left > 0; --left) x = chain_steps[d.from(0, std::ssize(chain_steps) - 1)](x, d);
      return x;
    };
    const auto [text, shape_at] = inputs[seed % std::size(inputs)];
    NamedShapes shapes;
    const std::vector<NamedInput> named = {{text}, {"[n, m]"}};
    const auto of_first = [&](const std::vector<Tensor>& x) { return chain(x[0]); };
    if (!error_of([&] { shapes = infer_shape(of_first, named); }).empty() || !shapes.is_known()) continue;
    ++known;
    const std::string printed = to_string(shapes);
    const NamedShapes as_printed = infer_shape([](Tensor x, Tensor) { return x; }, {{printed}, {"[n, m]"}});
    for (const int64_t n : {0, 1, 2, 3, 5, 8, 13, 1500}) {
      for (const int64_t m : {0, 1, 2, 6, 11}) {
        CAPTURE(seed, printed, n, m);
        Shape real;
        const Tensor x = empty(shape_at(n, m), {.device = "meta"});
        if (!error_of([&] { real = chain(x).shape(); }).empty()) continue;
        Shape said;
        const std::string error = error_of([&] { said = shapes.at({{"n", n}, {"m", m}}); });
        const bool has_zero = n == 0 || m == 0;
        if (has_zero && error.find("unknown where") != std::string::npos) continue;
        CHECK(said == real);
        if (!has_zero) CHECK(as_printed.at({{"n", n}, {"m", m}}) == real);
        ++compared;
      }
    }
  }
  CHECK(known > chains / 2);
  CHECK(compared > chains * 10);
}
