// Copies, maps and reductions on layouts and sizes that reach every path of their kernels, against plain loops.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

// Small whole numbers in no order, which every dtype holds and sums exactly.
Tensor digits(const Shape& shape, DType dtype = float32) { return randint(0, 8, shape, on(int64)).to(dtype); }

// The elements by the definition of strides, with no kernel between them and the storage but a flat copy.
Values elements(const Tensor& t, const Tensor& root) {
  const Values stored = values(root);
  const auto start =
      (static_cast<const char*>(t.data<const void>()) - static_cast<const char*>(root.data<const void>()));
  const Shape shape = t.shape(), strides = t.strides();
  Values all(t.numel());
  for (size_t i = 0; i < all.size(); ++i) {
    int64_t offset = start / element_size(t.dtype()), rest = static_cast<int64_t>(i);
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) offset += rest % shape[axis] * strides[axis];
    all[i] = stored[offset];
  }
  return all;
}

struct Strided {
  Tensor root, view;
};

// One shape of three axes, laid out in several ways. The last ones repeat elements.
std::vector<Strided> layouts(const Shape& s, DType dtype) {
  std::vector<Strided> all;
  const auto add = [&](const Shape& stored, const std::function<Tensor(const Tensor&)>& view) {
    const Tensor root = digits(stored, dtype);
    all.push_back({root, view(root)});
  };
  add(s, [](const Tensor& t) { return t; });
  add({s[0], s[2], s[1]}, [](const Tensor& t) { return t.transpose(); });
  add({s[2], s[0], s[1]}, [](const Tensor& t) { return t.permute({1, 2, 0})["::-1"]; });
  add({s[0], s[1], s[2] + 1}, [](const Tensor& t) { return t[{Ellipsis, ":0:-1"}]; });
  add({s[0], s[1], 2 * s[2]}, [](const Tensor& t) { return t[{Ellipsis, "1::2"}]; });
  add({s[2]}, [&](const Tensor& t) { return t.expand(s); });
  add({s[0], s[1], 1}, [&](const Tensor& t) { return t.expand(s); });
  return all;
}

const Shape shapes[] = {{2, 3, 5}, {2, 70, 37}, {1, 2100, 3}, {900, 2, 2}, {1, 2, 2100}};

// Gives `check` each line of elements along one axis, and the place of its result.
void for_each_line(const Values& all, const Shape& s, int axis,
                   const std::function<void(const Values&, size_t)>& check) {
  const int64_t inner = axis == 0 ? s[1] * s[2] : axis == 1 ? s[2] : 1;
  Values line(s[axis]);
  for (int64_t k = 0; k < std::ssize(all) / s[axis]; ++k) {
    for (int64_t i = 0; i < s[axis]; ++i) line[i] = all[(k / inner * s[axis] + i) * inner + k % inner];
    check(line, k);
  }
}

}  // namespace

TEST_CASE("copies and maps agree with the strides in every layout") {
  const auto [from, to] = GENERATE(std::pair{float32, float32}, std::pair{int8, float16}, std::pair{int64, complex128});
  for (const Shape& shape : shapes) {
    const std::vector<Strided> inputs = layouts(shape, from), outputs = layouts(shape, to);
    for (size_t k = 0; k < inputs.size(); ++k) {
      INFO(shape[0] << " x " << shape[1] << " x " << shape[2] << " in layout " << k);
      const auto& [root, x] = inputs[k];
      const Strided& out = outputs[(k + shape[1]) % 5];
      Values expected = elements(x, root);
      CHECK((values(x.clone()) == expected));
      out.view.copy_(x);
      CHECK((elements(out.view, out.root) == expected));
      const Strided& other = inputs[(k + 3) % inputs.size()];
      std::ranges::transform(expected, elements(other.view, other.root), expected.begin(), std::minus());
      CHECK((values(x - other.view) == expected));
      out.view.sub_(other.view);
      CHECK((elements(out.view, out.root) == expected));
    }
  }
}

TEST_CASE("reductions and running sums agree with plain loops in every layout") {
  const DType dtype = GENERATE(float32, int16);
  for (const Shape& shape : shapes) {
    for (const auto& [root, x] : layouts(shape, dtype)) {
      const Values all = elements(x, root);
      CHECK(x.sum().item<double>() == std::accumulate(all.begin(), all.end(), 0.0));
      CHECK(x.argmin().item<int64_t>() == std::ranges::min_element(all) - all.begin());
      for (int axis = 0; axis < 3; ++axis) {
        const Values sums = values(x.sum(axis)), least = values(x.amin(axis)), places = values(x.argmax(axis));
        const Values halfway = values(x.cumsum(axis).unbind(axis)[shape[axis] / 2]);
        int wrong = 0;
        for_each_line(all, shape, axis, [&](const Values& line, size_t k) {
          wrong += sums[k] != std::accumulate(line.begin(), line.end(), 0.0) || least[k] != std::ranges::min(line) ||
                   places[k] != static_cast<double>(std::ranges::max_element(line) - line.begin()) ||
                   halfway[k] != std::accumulate(line.begin(), line.begin() + shape[axis] / 2 + 1, 0.0);
        });
        CHECK(wrong == 0);
      }
    }
  }
}

TEST_CASE("the first NaN or extreme wins, in whichever chunk it lies") {
  for (const DType dtype : {float16, float32, float64}) {
    const Tensor x = full({40000}, -INFINITY, on(dtype));
    CHECK(x.argmax().item<int>() == 0);
    x[{{17001, 39999}}] = 3;
    CHECK(x.argmax().item<int>() == 17001);
    CHECK(x.reshape({2000, 20}).argmax(0)[1].item<int>() == 850);
    x[{{35001, 35021}}] = NAN;
    CHECK(x.argmin().item<int>() == 35001);
    CHECK(x.reshape({2000, 20}).argmax(0)[1].item<int>() == 1750);
    CHECK(std::isnan(x.max().item<double>()));
    CHECK(isnan(x.reshape({2000, 20}).amin(0)).sum().item<int>() == 1);
  }
}

TEST_CASE("float32 sums do not drift or stall") {
  constexpr int64_t count = 100'000'000;
  const Tensor tenth = full({1000}, 0.1, on());
  const auto exact = [](int64_t terms) { return Approx(static_cast<double>(terms) * 0.1F).epsilon(2e-7); };
  CHECK(tenth.expand({count / 1000, 1000}).sum().item<double>() == exact(count));
  CHECK(tenth[":8"].expand({500'000, 8}).sum(0)[7].item<double>() == exact(500'000));
  CHECK(tenth[0].expand({1'000'000}).cumsum(0)[-1].item<double>() == exact(1'000'000));
}

TEST_CASE("large copies and fills are exact at both unaligned ends") {
  const int64_t count = GENERATE(1001, 3'200'001);
  const Tensor t = zeros({count + 2}, on(int64));
  t["1:-1"] = 0x0102030405;
  CHECK(t.sum().item<int64_t>() == count * 0x0102030405);
  t["1:-1"] = arange(count, on(int64));
  CHECK(t.sum().item<int64_t>() == count * (count - 1) / 2);
  CHECK(values(t[{{0, 2, -2, -1}}]) == Values{0, 1, static_cast<double>(count - 1), 0});
}

TEST_CASE("a map large enough to bypass the cache is exact, with tensors and with numbers") {
  constexpr int64_t n = 2'200'003;
  const Tensor x = arange(n, on(int64));
  CHECK(equal(x + x, arange(0, 2 * n, 2, on(int64))));
  CHECK(equal(5 - x["1:"], arange(4, 5 - n, -1, on(int64))));
}

TEST_CASE("float16 casts agree between long runs and single elements") {
  const Tensor x = make({0.0, -0.0, 2.9e-8, 3.1e-8, 6.1e-5, 1.00048828125, 1.00146484375, 65519.0, 65520.0, -INFINITY});
  const Values each = {0, 0, 0, 0x1p-24, 0x1p-14 - 0x1p-24, 1, 1 + 0x1p-9, 65504, INFINITY, -INFINITY};
  const Tensor rounded = x.expand({5, 10}).contiguous().to(float16).to(float32);
  for (const Tensor& row : rounded.unbind()) CHECK(values(row) == each);
}

TEST_CASE("the thread count changes no bit") {
  const Tensor x = randn({300, 701}, on()).requires_grad_(), scale = randn({701}, on()).requires_grad_();
  const auto results = [&](int threads) {
    set_num_threads(threads);
    manual_seed(5);
    const Tensor y = layer_norm(gelu(x), {701}, scale) + softmax(x, 0) + randn_like(x);
    std::vector<Tensor> all = grad(cross_entropy(y, randint(0, 701, {300}, on(int64))), {x, scale});
    all.insert(all.end(), {y, y.sum(), y.sum(0), y.var(1), y.cumsum(0), y.transpose().argmax()});
    return all;
  };
  const int before = num_threads();
  const std::vector<Tensor> one = results(1), three = results(3);
  set_num_threads(before);
  for (size_t k = 0; k < one.size(); ++k) CHECK(equal(one[k], three[k]));
}
