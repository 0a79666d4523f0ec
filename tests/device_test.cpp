// The device under test, on awkward sizes and layouts, against the CPU on plain ones. The sizes are chosen to reach
// every variant of the CUDA kernels. Values are small integers, so that most results must agree exactly.
#include <algorithm>

#include "testing.h"

using namespace inlay;

namespace {

using Tensors = std::vector<Tensor>;
using Program = std::function<Tensors(const Tensors&)>;

enum class Layout { plain, unaligned, padded, ragged, transposed, reversed, stepped };
constexpr Layout layouts[] = {Layout::plain,      Layout::unaligned, Layout::padded, Layout::ragged,
                              Layout::transposed, Layout::reversed,  Layout::stepped};
constexpr DType one_of_each_width[] = {uint8, bfloat16, float32, float64, complex64, complex128};
constexpr DType floating[] = {float16, bfloat16, float32, float64};

struct Input {
  Input(Tensor cpu_values, Layout memory_layout = Layout::plain)
      : values(std::move(cpu_values)), layout(values.dim() == 0 ? Layout::plain : memory_layout) {}

  static constexpr int64_t guard = 32;  // elements around the view, which nothing may change
  int64_t row() const { return values.dim() == 0 ? 1 : values.size(-1); }
  int64_t pitch() const {
    if (layout == Layout::padded) return row() + 16 + (16 - row() % 16) % 16;
    if (layout == Layout::ragged) return row() + 1;
    return layout == Layout::stepped ? 2 * row() : row();
  }
  int64_t span() const { return values.numel() / row() * pitch(); }
  Tensor new_buffer() const { return ones({span() + 2 * guard}, {.dtype = values.dtype()}); }

  Tensor view_of(const Tensor& buffer) const {
    const int64_t start = guard + (layout == Layout::unaligned ? 1 : 0);
    const Tensor flat = buffer[Slice(start, start + span())];
    if (layout == Layout::transposed) return flat.reshape({row(), -1}).transpose().reshape(values.shape());
    const Tensor rows = flat.reshape({-1, pitch()});
    if (layout == Layout::reversed) return rows[{"::-1", "::-1"}].reshape(values.shape());
    return (layout == Layout::stepped ? rows[{":", "::2"}] : rows[{":", Slice(0, row())}]).reshape(values.shape());
  }

  Tensor values;
  Layout layout;
};

bool matches(const Tensor& found, const Tensor& expected, double tolerance) {
  if (found.shape() != expected.shape() || found.dtype() != expected.dtype()) return false;
  if (tolerance == 0 && found.dtype() == int64) return equal(found.to("cpu"), expected);
  const DType wide = is_complex(found.dtype()) ? complex128 : float64;
  return allclose(found.detach().to("cpu").to(wide), expected.detach().to(wide), {tolerance, tolerance, true});
}

// Compares what the program returns, and all the memory in and around its inputs. If both sides would be the CPU on
// row-major inputs, the expected side has gaps between its elements instead.
void agree(const std::vector<Input>& inputs, const Program& program, double tolerance = 0) {
  const auto is_plain = [](const Input& input) { return input.layout == Layout::plain; };
  const bool sides_are_alike = testing::device() == Device() && std::ranges::all_of(inputs, is_plain);
  Tensors buffers, views, plain;
  for (const Input& input : inputs) {
    const Tensor buffer = input.new_buffer();
    input.view_of(buffer).copy_(input.values);
    buffers.push_back(buffer.to(testing::device()));
    views.push_back(input.view_of(buffers.back()));
    const Input expected_side(input.values, sides_are_alike ? Layout::stepped : Layout::plain);
    plain.push_back(expected_side.view_of(expected_side.new_buffer()).copy_(input.values));
  }
  const Tensors found = program(views), expected = program(plain);
  for (size_t result = 0; result < expected.size(); ++result) {
    CAPTURE(result);
    CHECK(matches(found[result], expected[result], tolerance));
  }
  for (size_t input = 0; input < inputs.size(); ++input) {
    CAPTURE(input);
    const Tensor buffer = inputs[input].new_buffer();
    inputs[input].view_of(buffer).copy_(plain[input]);
    CHECK(matches(buffers[input], buffer, tolerance));
  }
}

Tensor numbers(const Shape& shape, DType dtype) {
  const Tensor parts = randint(0, dtype == bool_ ? 2 : 8, shape);
  if (!is_complex(dtype)) return parts.to(dtype);
  return (parts + randint(-3, 4, shape) * std::complex<double>(0, 1)).to(dtype);
}

// Has ranges that are clear, sparse, mixed and full.
Tensor patchy_mask(const Shape& shape) {
  const Tensor draws = rand(shape), densities = tensor({0.5, 0.02, 1.0, 0.0, 0.9});
  const Tensor range = (arange(draws.numel()) / 1500).to(int64);
  return draws < densities[range - (range / 5).to(int64) * 5].reshape(shape);
}

Tensor trained(const Tensor& t) { return t.detach().requires_grad_(); }
double rounding_of(DType dtype) {
  if (dtype == bfloat16) return 0x1p-7;
  if (dtype == float16) return 0x1p-10;
  return dtype == float64 || dtype == complex128 ? 1e-12 : 1e-5;
}

}  // namespace

TEST_CASE("a device fills under a mask as the CPU does", "[device]") {
  manual_seed(1);
  const std::vector<std::pair<Shape, Shape>> shapes = {{{2, 2304}, {2, 2304}},   {{3, 1, 2048}, {2048}},
                                                       {{3, 5, 48}, {3, 1, 48}}, {{9, 1040}, {9, 1}},
                                                       {{150, 3}, {150, 1}},     {{7, 37}, {7, 37}}};
  for (const DType dtype : one_of_each_width) {
    for (const auto& [shape, mask_shape] : shapes) {
      for (const Layout layout : layouts) {
        CAPTURE(dtype, shape, mask_shape, layout);
        const Input x(numbers(shape, dtype), layout), mask(patchy_mask(mask_shape), layout);
        agree({x, mask, numbers({shape[shape.size() - 1]}, dtype), numbers({}, dtype)},
              [](const Tensors& t) -> Tensors {
                Tensors copies = {t[0].masked_fill(t[1], 9), where(t[1], t[0], t[2]), where(t[1], t[2], t[3]),
                                  t[0].masked_fill_(t[1], t[2]).clone(), t[0].masked_fill_(t[1], t[3]).clone()};
                t[0].masked_fill_(t[1], 11);
                return copies;
              });
      }
    }
  }
}

TEST_CASE("a device updates under a mask as the CPU does", "[device]") {
  manual_seed(2);
  for (const DType dtype : {uint8, int16, int32, int64, float16, bfloat16, float32, float64, complex64, complex128}) {
    for (const Layout layout : {Layout::plain, Layout::padded, Layout::reversed}) {
      for (const Shape& mask_shape : {Shape{5, 528}, Shape{5}}) {
        CAPTURE(dtype, layout, mask_shape);
        agree({{numbers({5, 528}, dtype), layout}, patchy_mask(mask_shape)}, [&](const Tensors& t) -> Tensors {
          t[0][t[1]] += 5, t[0][t[1]] *= 3, t[0][t[1]] -= 2;
          if (!is_integer(dtype)) t[0][t[1]] /= 4;
          return {};
        });
      }
    }
  }
}

TEST_CASE("a device gives the CPU's gradients of a fill", "[device]") {
  manual_seed(3);
  for (const DType dtype : {float16, bfloat16, float32, float64, complex64, complex128}) {
    for (const Layout layout : {Layout::plain, Layout::padded, Layout::stepped}) {
      for (const Shape& mask_shape : {Shape{3, 2048}, Shape{2048}, Shape{3, 1}}) {
        CAPTURE(dtype, layout, mask_shape);
        agree({{numbers({3, 2048}, dtype), layout}, {patchy_mask(mask_shape), layout}},
              [](const Tensors& t) -> Tensors {
                const Tensor x = trained(zeros_like(t[0])), value = trained(t[0][{0, 0}].clone());
                x.masked_fill(t[1], value).backward(t[0]);        // the gradient is the caller's,
                (x.masked_fill(t[1], value) * 2).backward(t[0]);  // the engine's,
                t[0].masked_fill(t[1], value).backward(t[0]);     // wanted for the value alone,
                x.masked_fill(t[1], value).backward(t[0][{":", ":1"}].expand(x.shape()));  // or one element a row
                return {x.grad(), value.grad()};
              });
      }
    }
  }
}

TEST_CASE("a device finishes a long odd tensor with a second kernel", "[device]") {
  manual_seed(4);
  const Shape shape = {(1 << 18) + 3};
  agree({numbers(shape, float32), patchy_mask(shape)}, [](const Tensors& t) -> Tensors {
    const Tensor value = trained(t[0][0].clone());
    t[0].masked_fill(t[1], value).backward(t[0]);
    t[0][t[1]] += 1;
    return {value.grad(), t[0].masked_fill(t[1], 9), t[0] + t[0], t[0].clone(), t[0][t[1]]};
  });
}

TEST_CASE("a device selects and scatters as the CPU does", "[device]") {
  manual_seed(5);
  struct Case {
    Shape shape, mask_shape;
    bool has_outer_axis;
  };
  const Case cases[] = {{{3, 2311}, {3, 2311}, false}, {{2, 4112}, {2, 4112}, false}, {{2, 1100}, {1100}, true},
                        {{90, 5}, {5}, true},          {{40, 32}, {40}, false},       {{2, 9, 3, 16}, {9}, true},
                        {{70, 3}, {70}, false}};
  for (const DType dtype : one_of_each_width) {
    for (const Case& given : cases) {
      for (const Layout layout : {Layout::plain, Layout::unaligned, Layout::padded, Layout::transposed}) {
        CAPTURE(dtype, given.shape, layout);
        const Input x(numbers(given.shape, dtype), layout), mask(patchy_mask(given.mask_shape), layout);
        agree({x, mask}, [&](const Tensors& t) -> Tensors {
          const auto key = [&] { return given.has_outer_axis ? Key{":", t[1]} : Key{t[1]}; };
          Tensors results = {t[0][key()].clone(), t[1].nonzero()};
          const Tensor values = results[0] + 1;
          if (dtype != uint8) {
            const Tensor leaf = trained(t[0].clone()), source = trained(values);
            leaf[key()].backward(values);
            leaf.index_put(key(), source).backward(t[0]);
            (leaf.index_put(key(), source) * 2).backward(t[0]);
            t[0].index_put(key(), source).backward(t[0]);
            results.insert(results.end(), {leaf.grad(), source.grad()});
          }
          t[0][key()] = values;
          return results;
        });
      }
    }
  }
}

TEST_CASE("a device counts a mask of many groups, and clears an unused source's gradient", "[device]") {
  manual_seed(6);
  agree({numbers({3, 24000}, float32), patchy_mask({24000})}, [](const Tensors& t) -> Tensors {
    const Tensor source = trained(t[0].flatten().clone()), leaf = trained(t[0].clone());
    const Tensor scattered = t[0].masked_scatter(t[1], source);
    scattered.backward(t[0]);
    leaf.masked_select(t[1]).sum().backward();
    return {t[0].masked_select(t[1]), scattered, source.grad(), leaf.grad()};
  });
}

TEST_CASE("a device packs a mask that ends anywhere in a vector, a chunk or a group", "[device]") {
  manual_seed(13);
  for (const int64_t length : {1, 15, 16, 17, 33, 1023, 1025, 4095, 4096, 4097, 4111, 32767, 32769}) {
    for (const Layout layout : {Layout::plain, Layout::unaligned}) {
      CAPTURE(length, layout);
      agree({{rand({length}) < 0.7, layout}}, [](const Tensors& t) -> Tensors { return {t[0].nonzero()}; });
    }
  }
}

TEST_CASE("a device reads, writes and accumulates through repeated indices as the CPU does", "[device]") {
  manual_seed(7);
  struct Case {
    Shape shape;
    int64_t count, distinct;
  };
  const Case cases[] = {{{50}, 200, 50},   {{50}, 2500, 2},    {{5000}, 600, 5000}, {{5000}, 300, 40},
                        {{9, 32}, 100, 2}, {{9, 2, 8}, 70, 9}, {{20, 3}, 40, 20}};
  for (const DType dtype :
       {bool_, uint8, int16, int32, int64, float16, bfloat16, float32, float64, complex64, complex128}) {
    for (const Case& given : cases) {
      for (const Layout layout : {Layout::plain, Layout::padded, Layout::reversed}) {
        CAPTURE(dtype, given.shape, given.count, layout);
        const Tensor x = numbers(given.shape, dtype), index = randint(-given.distinct, given.distinct, {given.count});
        agree({{x, layout}, {index, layout}, {numbers(x[index].shape(), dtype), layout}},
              [](const Tensors& t) -> Tensors {
                return {t[0][t[1]].clone(), t[0].index_put(t[1], t[2]), t[0].index_put(t[1], 3),
                        t[0].index_put(t[1], 1, true), t[0].index_put_(t[1], t[2], true)};
              });
      }
    }
  }
  const Tensors indices = {randint(0, 3, {40, 1}).to(uint8), randint(-3, 3, {9}).to(int16),
                           randint(-3, 3, {40, 9}).to(int32), randint(0, 3, {})};
  agree({numbers({2, 3, 3, 3, 3}, float32), indices[0], indices[1], {indices[2], Layout::transposed}, indices[3]},
        [](const Tensors& t) -> Tensors {
          return {t[0][{":", t[1], t[2]}], t[0][{":", t[1], t[2], t[3], t[4]}],
                  t[0].index_put({":", t[1], t[2]}, 1, true)};
        });
}

TEST_CASE("a device reports the first bad index of many, and writes nothing", "[device]") {
  const Tensor index = zeros({3000}, {.dtype = int64}), target = zeros({4}, testing::on());
  index[700] = 7, index[2900] = 9;
  CHECK_ERROR(target[index.to(testing::device())] = 1, "index 7 ");
  CHECK(testing::values(target) == testing::Values{0, 0, 0, 0});
  target[testing::make({1, 2})] = 1;
  CHECK(testing::values(target) == testing::Values{0, 1, 1, 0});
}

TEST_CASE("a device casts and maps as the CPU does", "[device]") {
  manual_seed(8);
  for (const DType dtype : testing::all_dtypes()) {
    for (const Layout layout : {Layout::plain, Layout::padded, Layout::transposed}) {
      CAPTURE(dtype, layout);
      const Input a(numbers({3, 80}, dtype), layout);
      agree({a}, [](const Tensors& t) {
        Tensors casts = {t[0].clone(), t[0][{":", ":1"}].expand({3, 80}).clone()};
        for (const DType to : testing::all_dtypes()) casts.push_back(t[0].to(to));
        return casts;
      });
      if (dtype == DType::int4) continue;
      const auto arithmetic = [&](const Tensors& t) {
        Tensors results = {t[0] + t[1], t[2] * t[0], t[0] * 3, t[0] == t[1], t[0] != 2, t[0] + t[3], t[0] / t[1]};
        if (dtype == bool_) return results;
        results.insert(results.end(), {-t[0], abs(t[0]), pow(t[0], 2), exp(t[0]), sqrt(t[0]), sigmoid(t[0])});
        if (!is_complex(dtype)) results.insert(results.end(), {t[0] < t[2], maximum(t[0], t[1]), sin(t[0])});
        if (dtype >= uint8 && is_integer(dtype)) results.insert(results.end(), {t[0] & t[1], t[0] | t[2], t[0] ^ t[1]});
        if (is_floating_point(dtype)) {
          const Tensor x = trained(t[0] / 4 + 0.25);
          for (const Tensor& y : {log(x), log1p(x), rsqrt(x), cos(x), tanh(x), erf(x), gelu(x), relu(x - 1), floor(x),
                                  round(x), sign(x), gelu(x, Approximate::tanh), minimum(x, 1), sigmoid(x)})
            results.insert(results.end(), {y, grad(y.sum(), {x})[0]});
          results.insert(results.end(), {isinf(1 / t[0]), isfinite(1 / t[0]), t[0] <= t[1]});
        }
        return results;
      };
      agree({a, numbers({80}, dtype), numbers({3, 1}, dtype), numbers({3, 80}, int16)}, arithmetic, rounding_of(dtype));
    }
  }
}

TEST_CASE("a device reduces and scans as the CPU does", "[device]") {
  manual_seed(9);
  for (const DType dtype : {bool_, int8, int32, int64, float16, bfloat16, float32, float64, complex64}) {
    for (const Shape& shape : {Shape{1, 1, 9000}, Shape{700, 1, 9}, Shape{3, 70, 45}}) {
      for (const Layout layout : {Layout::plain, Layout::ragged, Layout::reversed}) {
        CAPTURE(dtype, shape, layout);
        const Tensor x = numbers(shape, dtype);
        if (dtype == float32 && layout == Layout::ragged) x[{0, 0, Slice(5, 7)}] = NAN;
        agree({{x, layout}}, [&](const Tensors& t) {
          Tensors results = {t[0].cumsum(0), t[0].cumsum(2)};
          for (const Axes& axes : {Axes{}, Axes{0}, Axes{2}, Axes{0, 2}}) {
            results.push_back(t[0].sum(axes));
            if (!is_complex(dtype)) results.insert(results.end(), {t[0].amin(axes), t[0].argmax(axes)});
          }
          return results;
        });
      }
    }
  }
}

TEST_CASE("a device's fused row ops and their gradients are the CPU's", "[device]") {
  manual_seed(10);
  for (const DType dtype : floating) {
    for (const Shape& shape : {Shape{300, 2}, Shape{37, 11}, Shape{9, 150}, Shape{3, 1300}, Shape{70, 8}, Shape{5, 776},
                               Shape{3, 4096}, Shape{3, 4104}}) {
      CAPTURE(dtype, shape);
      const Options options = {.dtype = dtype};
      const Tensor incoming = randn(shape, options), mask = rand(shape) < 0.5,
                   targets = randint(0, shape[1], {shape[0]});
      incoming[1] = 0, mask[2] = true, targets[0] = -100;
      const auto program = [&](const Tensors& t) {
        const Tensor x = trained(t[0]), weight = trained(t[4]), bias = trained(t[4].clone());
        Tensors results;
        for (const Tensor& y : {softmax(x), log_softmax(x), masked_softmax(x, t[2]), masked_softmax(x, t[2][0]),
                                layer_norm(x, {shape[1]}, weight, bias, 0.1), cross_entropy(x, t[3])}) {
          x.zero_grad();
          y.backward(y.dim() == 0 ? ones_like(y) : t[1]);
          results.insert(results.end(), {y, x.grad()});
        }
        results.insert(results.end(), {weight.grad(), bias.grad()});
        return results;
      };
      agree({randn(shape, options),
             incoming,
             {mask, Layout::transposed},
             {targets, Layout::stepped},
             randn({shape[1]}, options)},
            program, 4 * rounding_of(dtype));
    }
  }
}

TEST_CASE("a device multiplies batches of matrices as the CPU does", "[device]") {
  manual_seed(11);
  const std::vector<std::pair<Shape, Shape>> shapes = {{{5, 7}, {7, 3}},          {{4, 5, 7}, {4, 7, 3}},
                                                       {{2, 1, 4, 8}, {3, 8, 4}}, {{2, 1, 3, 5}, {3, 5, 1}},
                                                       {{3, 1, 4, 8}, {3, 8, 4}},  // an odd number of pointers
                                                       {{1, 5}, {4, 5, 3}}};
  for (const DType dtype : {float16, bfloat16, float32, float64, complex64, complex128}) {
    for (const auto& [left, right] : shapes) {
      for (const Layout layout : {Layout::plain, Layout::unaligned, Layout::padded, Layout::transposed}) {
        CAPTURE(dtype, left, right, layout);
        agree({{numbers(left, dtype), layout}, numbers(right, dtype)}, [](const Tensors& t) -> Tensors {
          return {matmul(t[0], t[1]), matmul(t[1].transpose(), t[0].transpose()), matmul(t[0]["::-1"], t[1])};
        });
      }
    }
  }
  // 2049 takes 12 bits, and TF32 has 11.
  const Tensor odd = full({64, 64}, 2049, testing::on());
  CHECK(equal(matmul(odd, eye(64, testing::on())), odd));
}

// No layout matters to these, so there is nothing to compare without a GPU.
TEST_CASE("a device draws and optimises as the CPU does", "[.][gpu][device]") {
  for (const DType dtype : floating) {
    CAPTURE(dtype);
    const auto program = [](const Tensors& t) -> Tensors {
      manual_seed(12);
      const Tensor weight = trained(randn_like(t[0]));
      AdamW optimizer({weight}, {.lr = 0.1});
      weight.set_grad(rand_like(t[0]) + 1);
      SGD descent({weight}, {.lr = 0.1, .momentum = 0.5});
      for (int step = 0; step < 2; ++step) {
        optimizer.step();
        descent.step();
      }
      const Options here = {.device = t[0].device()};
      return {weight, randint(-5, 500, {1030}, here), arange(3, 1200, here),
              linspace(-1, 2, 77, here).to(t[0].dtype())};
    };
    agree({numbers({1101}, dtype)}, program, rounding_of(dtype));
  }
}
