// The masked and indexed kernels against plain loops, at sizes around their vectors, words, chunks and threads.
#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

using Bytes = std::vector<uint8_t>;
const std::vector<DType> each_width = {int8, bfloat16, float32, float64, complex128};

// The bytes of the elements, which are faster to compare than the values.
std::string bytes_of(const Tensor& t) {
  const Tensor host = t.to("cpu").contiguous();
  return {static_cast<const char*>(host.data<const void>()), static_cast<size_t>(t.numel() * element_size(t.dtype()))};
}

Tensor data(const Shape& shape, DType dtype) {
  const Tensor t = randint(-100, 100, shape, on(dtype == complex128 ? float64 : dtype));
  return dtype == complex128 ? t + std::complex(0., 1.) * (t - 1) : t;
}

// Every kernel on this tensor under this mask, which covers the axes from `first`.
void check_kernels(const Tensor& t, const Tensor& mask, int first = 0) {
  std::vector<Index> key(first, Slice());
  key.emplace_back(mask);
  Tensor lined_up = mask;
  while (first + lined_up.dim() < t.dim()) lined_up = lined_up.unsqueeze(-1);
  const Bytes set = lined_up.expand(t.shape()).to_vector<uint8_t>();
  const auto width = static_cast<size_t>(element_size(t.dtype()));
  const auto mixed = [&](const std::string& where_set, bool is_compact, std::string elsewhere) {
    for (size_t i = 0, next = 0; i < set.size(); ++i)
      if (set[i] != 0) where_set.copy(&elsewhere[i * width], width, (is_compact ? next++ : i) * width);
    return elsewhere;
  };
  const Tensor original = t.clone();
  const std::string before = bytes_of(t), sevens = bytes_of(full_like(t, 7)), zeros = bytes_of(zeros_like(t));
  std::string picked;
  for (size_t i = 0; i < set.size(); ++i)
    if (set[i] != 0) picked.append(before, i * width, width);
  const auto after = [&](const std::function<void()>& write) {
    write();
    std::string result = bytes_of(t);
    t.copy_(original);
    return result;
  };

  const Tensor fresh = data(t[key].shape(), t.dtype());
  CHECK((bytes_of(t[key]) == picked));
  CHECK((bytes_of(t.masked_fill(lined_up, 7)) == mixed(sevens, false, before)));
  CHECK((bytes_of(where(lined_up, t, 0)) == mixed(before, false, zeros)));
  CHECK((after([&] { t[key] = 7; }) == mixed(sevens, false, before)));
  CHECK((after([&] { t[key] = fresh; }) == mixed(bytes_of(fresh), true, before)));
  CHECK((after([&] { t[key] += 7; }) == mixed(bytes_of(t + 7), false, before)));
  if (is_integer(t.dtype())) return;

  // `t` serves as the incoming gradient, both as the caller's and, scaled by 1, as one that the engine owns.
  const Tensor x = original.clone().requires_grad_(), many = fresh.clone().requires_grad_(), one = leaf(1.0);
  CHECK((bytes_of(grad({x[key]}, {x}, {fresh})[0]) == mixed(bytes_of(fresh), true, zeros)));
  for (const Tensor& value : {many, one}) {
    for (const bool owned : {false, true}) {
      const Tensor y = x.clone();
      y[key] = value;
      const auto gradients = grad({owned ? y * 1 : y}, {x, value}, {t});
      CHECK((bytes_of(gradients[0]) == mixed(zeros, false, before)));
      if (value.dim() > 0) CHECK((bytes_of(gradients[1] + 0) == bytes_of(t[key] + 0)));
      if (value.dim() == 0) CHECK(equal(gradients[1], real(t[key]).to(float64).sum()));
    }
  }
}

Tensor random_mask(const Shape& shape, double density) { return rand(shape, on()) < density; }

}  // namespace

TEST_CASE("masked kernels at awkward sizes") {
  manual_seed(1);
  for (const DType dtype : each_width) {
    for (const int64_t size : {1, 31, 64, 65, 111, 2047, 2049, 6001}) {
      for (const double density : {0.0, 0.01, 0.5, 0.99, 1.0}) {
        INFO(dtype << " " << size << " " << density);
        check_kernels(data({size}, dtype), random_mask({size}, density));
      }
    }
  }
}

TEST_CASE("masked kernels on every kind of layout") {
  manual_seed(2);
  for (const DType dtype : each_width) {
    for (const double density : {0.02, 0.6}) {
      INFO(dtype << " " << density);
      check_kernels(data({3001}, dtype)["1:"], random_mask({3003}, density)["3:"]);
      check_kernels(data({5000}, dtype)["::-2"], random_mask({2500}, density)["::-1"]);
      check_kernels(data({70, 90}, dtype).transpose(), random_mask({90, 70}, density));
      check_kernels(data({70, 90}, dtype), random_mask({90, 70}, density).transpose());
      check_kernels(data({40, 200}, dtype)[{":", "3:133"}], random_mask({40, 130}, density));
      check_kernels(data({2100, 3}, dtype), random_mask({2100}, density));
      check_kernels(data({50, 130}, dtype), random_mask({50}, density));
      check_kernels(data({900, 3}, dtype), make({true, false, true}), 1);
      check_kernels(data({3, 2100}, dtype), random_mask({2100}, density), 1);
      check_kernels(data({3, 40, 41}, dtype), ones({40, 41}, on(bool_)).triu(1), 1);
      check_kernels(data({4, 30, 5, 6}, dtype).transpose(), random_mask({30}, density), 1);
    }
  }
}

TEST_CASE("masked kernels where cells are gathered through tiles, or visited one by one") {
  manual_seed(5);
  for (const DType dtype : {int8, float32, complex128}) {
    for (const double density : {0.0, 0.05, 0.5}) {
      INFO(dtype << " " << density);
      check_kernels(data({3, 1100}, dtype).transpose(), random_mask({1100, 3}, density));
      check_kernels(data({5, 20, 37}, dtype).permute({2, 1, 0}), random_mask({37, 20, 5}, density));
      check_kernels(data({2, 67, 35}, dtype).transpose(), random_mask({35, 67}, density), 1);
      check_kernels(data({300, 70}, dtype).transpose(), random_mask({300}, density), 1);
      check_kernels(data({300, 70}, dtype).transpose(), random_mask({70}, density));
      check_kernels(data({90, 30}, dtype)["::-1"], random_mask({30}, density), 1);
      check_kernels(data({2, 4500}, dtype), random_mask({9000}, density)["::2"], 1);
      check_kernels(data({3, 8, 5, 70}, dtype), random_mask({5, 8}, density).transpose(), 1);
    }
  }
}

TEST_CASE("masked kernels on rows of every short length") {
  manual_seed(6);
  for (const int64_t bytes : {2, 3, 4, 5, 8, 9, 16, 17, 32, 33, 63, 64, 65, 255, 256, 511, 513}) {
    for (const double density : {0.05, 0.6}) {
      INFO(bytes << " " << density);
      check_kernels(data({20 + 3000 / bytes, bytes}, int8), random_mask({20 + 3000 / bytes}, density));
    }
  }
  check_kernels(data({9, 301}, float64)[{":", "1:"}], random_mask({9}, 0.5));
  check_kernels(data({40'000, 2}, int8), random_mask({40'000}, 0.01));
}

TEST_CASE("a fill in place agrees with where, however its mask and value broadcast") {
  manual_seed(7);
  const std::vector<Shape> shapes = {{}, {70}, {9, 1}, {6, 1, 1}, {6, 1, 70}, {6, 9, 1}, {9, 70}, {6, 9, 70}};
  for (const Shape& mask_shape : shapes) {
    for (const Shape& value_shape : shapes) {
      for (const double density : {0.1, 0.7}) {
        const Tensor t = data({6, 9, 70}, float32), mask = random_mask(mask_shape, density);
        const Tensor value = data(value_shape, float32), expected = where(mask, value, t);
        CHECK(equal(t.masked_fill_(mask, value), expected));
      }
    }
  }
}

TEST_CASE("nonzero gives every coordinate, at any density and rank") {
  manual_seed(8);
  for (const Shape& shape : std::vector<Shape>{{5001}, {3, 2100}, {2100, 3}, {4500, 1}, {7, 1, 30, 25}}) {
    for (const double density : {0.01, 0.5, 1.0}) {
      const Tensor mask = random_mask(shape, density);
      const Bytes set = mask.to_vector<uint8_t>();
      std::vector<int64_t> expected;
      for (int64_t i = 0; i < mask.numel(); ++i)
        for (int64_t axis = 0, span = mask.numel(); set[i] != 0 && axis < mask.dim(); ++axis)
          expected.push_back(i / (span /= shape[axis]) % shape[axis]);
      CHECK((mask.nonzero().to_vector<int64_t>() == expected));
    }
  }
}

TEST_CASE("any and all find one deciding element wherever it is", "[threads]") {
  constexpr int64_t n = 700'001;
  const Tensor mask = zeros({n}, on(bool_));
  CHECK(!mask.any().item<bool>());
  CHECK((~mask).all().item<bool>());
  for (const int64_t at : {int64_t{0}, int64_t{16'384}, n / 2, n - 1}) {
    mask[at] = true;
    CHECK(mask.any().item<bool>());
    CHECK(!(~mask).all().item<bool>());
    mask[at] = false;
  }
}

TEST_CASE("masked kernels across threads", "[threads]") {
  manual_seed(3);
  const int before = num_threads();
  set_num_threads(3);
  check_kernels(data({200'003}, float32), random_mask({200'003}, 0.5));
  check_kernels(data({700, 300}, float32), random_mask({700}, 0.5));
  check_kernels(data({600, 700}, int8).transpose(), random_mask({700, 600}, 0.5));
  check_kernels(data({3, 140'001}, float64), make({false, true, false}));
  check_kernels(data({2000, 200}, int8), random_mask({200}, 0.1), 1);
  set_num_threads(before);
}

TEST_CASE("masked kernels large enough to bypass the cache") {
  constexpr int64_t n = (int64_t{1} << 22) + 5;
  const Tensor x = arange(n, on(float64)).requires_grad_(), mask = (arange(n, on(int64)) & 2) == 0;
  const Tensor picked = x[mask], expected = x.detach() * mask;
  CHECK(equal(picked["::2"], x["::4"]));
  CHECK(equal(grad({picked}, {x}, {picked.detach()})[0], expected));
  CHECK(equal(x.masked_fill(~mask, 0), expected));
  for (const Tensor& value : {leaf(1.0), picked.detach().requires_grad_()}) {
    const Tensor y = x.clone();
    y[mask] = value;
    const auto gradients = grad({y}, {x, value}, {x.detach()});
    CHECK(equal(gradients[0], x - expected));
    CHECK(equal(gradients[1].sum(), expected.sum()));
  }
}

TEST_CASE("lists and rows that bypass the cache may start anywhere in a line") {
  manual_seed(9);
  constexpr int64_t rows = 3300, columns = 1021;
  const Tensor x = arange(rows * columns, on(float64)), mask = random_mask(x.shape(), 0.5);
  CHECK(equal(x[mask], mask.nonzero().flatten().to(float64)));
  const Tensor matrix = x.reshape({rows, columns}), most = random_mask({rows}, 0.99),
               row = randn({columns}, on(float64));
  for (const Tensor& value : {row, row[0]}) {
    const Tensor expected = where(most.unsqueeze(1), value, matrix);
    matrix[most] = value;
    CHECK(equal(matrix, expected));
  }
}

TEST_CASE("a packed mask takes under 0.2 bytes an element, and a fill none") {
  constexpr int64_t n = 1 << 20;
  const Tensor t = zeros({n}, on()), mask = random_mask({n}, 0.5), source = ones({n}, on());
  const auto scratch = [&](const std::function<void()>& run) {
    reset_peak_memory(device());
    run();
    return memory_stats(device()).peak_bytes - memory_stats(device()).current_bytes;
  };
  CHECK(scratch([&] { t.masked_scatter_(mask, source); }) <= n / 5);
  CHECK(scratch([&] { t[mask] = 1; }) == 0);
  CHECK(scratch([&] { t[mask] *= 2; }) == 0);
  CHECK(scratch([&] { t.reshape({-1, 1024}).masked_fill_(mask[":1024"], 0); }) == 0);
}

TEST_CASE("duplicate indices: the last write wins, and sums do not depend on the threads", "[threads]") {
  manual_seed(4);
  const int before = num_threads();
  for (const auto& [entries, cells, width] :
       {std::tuple{50'000, 7, 1}, {50'000, 400'000, 1}, {50'000, 9, 3}, {600, 50, 200}}) {
    const Tensor index = randint(0, cells, {entries}, on(int64)), source = randn({entries, width}, on());
    const auto at = index.to_vector<size_t>();
    const auto from = source.to_vector<double>();
    Values last(static_cast<size_t>(cells) * width), sums = last;
    for (size_t i = 0; i < from.size(); ++i)
      sums[at[i / width] * width + i % width] += last[at[i / width] * width + i % width] = from[i];

    const Tensor t = zeros({cells, width}, on());
    set_num_threads(1);
    const Tensor serial = t.index_put(index, source, true);
    set_num_threads(3);
    CHECK((values(t.index_put(index, source)) == last));
    CHECK(equal(t.index_put(index, source, true), serial));
    CHECK(allclose(serial.flatten(), tensor(sums, on()), {.atol = 1e-2}));
    const Tensor trained = source.clone().requires_grad_();
    t.index_put(index, trained).sum().backward();
    CHECK(equal(trained.grad() != 0, t.index_put(index, source)[index] == source));
  }
  set_num_threads(before);
}

TEST_CASE("threads that share a long list of single elements keep duplicates in order", "[threads]") {
  manual_seed(10);
  const int before = num_threads();
  const Tensor index = randint(0, 5000, {40'000}, on(int64)), source = randn({40'000}, on(float64));
  const Tensor few = zeros({5000}, on(float64)), many = zeros({5000, 400}, on(float64)).flatten();
  set_num_threads(3);
  for (const bool accumulate : {false, true})
    CHECK(allclose(many.index_put(index * 400, source, accumulate)["::400"], few.index_put(index, source, accumulate)));
  set_num_threads(before);
}

TEST_CASE("half types accumulate in float32") {
  const Tensor index = zeros({5000}, on(int64));
  CHECK(values(zeros({2}, on(bfloat16)).index_put(index, 1, true)) == Values{4992, 0});
  const Tensor t = zeros({70'000}, on(float16)), value = make(1.0).requires_grad_();
  t[t == 0] = value;
  t.backward(ones_like(t));
  CHECK(values(value.grad()) == Values{70'000});
}
