// infer_shape gives the right formula or says "unknown", and leaves real tensors alone.
#include <inlay/all.h>

#include "op_table.h"
#include "scratch.h"

using namespace inlay;
using namespace testing;

namespace {

using OfOne = std::function<Tensor(Tensor)>;

std::string inferred(const OfOne& f, const char* shape = "[n]") { return to_string(infer_shape(f, {{shape}})); }

Tensor on_meta(const Shape& shape) { return empty(shape, {.device = "meta"}); }

}  // namespace

TEST_CASE("named sizes: shapes are formulas") {
  const auto fill = [](Tensor x, Tensor mask) { return x.masked_fill(mask, 0); };
  const NamedShapes filled = infer_shape(fill, {{"[batch, 1, 8]", float16}, {"[seq, 1]", bool_}});
  CHECK(to_string(filled) == "[batch, seq, 8]");
  CHECK((filled.is_known() && filled.dtype() == float16 && filled.notes().empty()));
  CHECK(filled.at({{"batch", 0}, {"seq", 5'000'000'000}}) == Shape{0, 5'000'000'000, 8});

  CHECK(inferred([](Tensor x) { return x.flatten(); }, "[a, 3, b]") == "[3 * a * b]");
  CHECK(inferred([](Tensor x) { return cat({x, x["1:"]}); }) == "[2 * n - 1]");
  CHECK(inferred([](Tensor x) { return outer(x, x).flatten(); }) == "[n * n]");
  CHECK(inferred([](Tensor x) { return x.unflatten(0, {4, -1}); }, "[4 * d]") == "[4, d]");
  CHECK(inferred([](Tensor x) { return x.diagonal(); }, "[n, m]") == "[min(n, m)]");
  CHECK(inferred([](Tensor x) { return x; }, "[n * (n + 1) / 2, -(2 - m) / n]") == "[(n * n + n) / 2, -(2 - m) / n]");
  CHECK(inferred([](Tensor x) { return cat({x[":1"], x["1:"]}) + x; }) == "[n]");
  CHECK(inferred([](Tensor x) { return x.chunk(3, 1)[2]; }, "[n, 8]") == "[n, 2]");
  CHECK(inferred([](Tensor x) { return x.sum(); }, "[2, 3]") == "[]");
  CHECK(to_string(infer_shape(matmul, {{"[b, m, k]"}, {"[k, n]"}})) == "[b, m, n]");
}

TEST_CASE("named sizes: several results, and inputs in a vector") {
  const auto largest = [](const std::vector<Tensor>& x) {
    const auto [values, indices] = cat(x).max(1);
    return std::vector{values, indices[None]};
  };
  const NamedShapes shapes = infer_shape(largest, std::vector<NamedInput>{{"[n, d]"}, {"[m, d]"}});
  CHECK(to_string(shapes) == "[n + m], [1, n + m]");
  CHECK((shapes.count() == 2U && shapes[0].dtype() == float32 && shapes[-1].dtype() == int64));
  CHECK(shapes[1].sizes() == std::vector<std::string>{"1", "n + m"});
  CHECK_ERROR(shapes.at({}), "2 results");
  CHECK_ERROR(shapes[2], "no result 2");
  CHECK(to_string(infer_shape([](Tensor x) { return x.unbind(); }, {{"[n]"}})) == "unknown");
}

TEST_CASE("named sizes: slices clamp") {
  CHECK(inferred([](Tensor x) { return x[":10"]; }) == "[min(n, 10)]");
  CHECK(inferred([](Tensor x) { return x[":5000000"]; }) == "[min(n, 5000000)]");
  CHECK(inferred([](Tensor x) { return x["5:"]; }) == "[max(n - 5, 0)]");
  CHECK(inferred([](Tensor x) { return x["70001:70011"]; }) == "[max(min(n - 70001, 10), 0)]");
  CHECK(inferred([](Tensor x) { return x["::3"]; }) == "[(n + 2) / 3]");
  CHECK(inferred([](Tensor x) { return x["100:"].flatten(); }, "[n, m]") == "[max(n - 100, 0) * m]");
  CHECK(inferred([](Tensor x) { return x["-3:"]; }) == "[min(n, 3)]");
  CHECK(inferred([](Tensor x) { return x["::-1"]; }) == "[n]");
  CHECK(infer_shape([](Tensor x) -> Tensor { return x["402:"]["-7:2"]; }, {{"[n]"}}).at({{"n", 403}}) == Shape{1});
}

TEST_CASE("named sizes: a size of 0 gets the right shape, or none") {
  const NamedShapes rest = infer_shape([](Tensor x) -> Tensor { return x["1:"]; }, {{"[n]"}});
  CHECK((to_string(rest) == "[n - 1]" && rest.at({{"n", 0}}) == Shape{0}));
  const NamedShapes first = infer_shape([](Tensor x) { return x[":1"].squeeze(0); }, {{"[n, m]"}});
  CHECK((to_string(first) == "[m]" && first.at({{"n", 4}, {"m", 0}}) == Shape{0}));
  CHECK_ERROR(first.at({{"n", 0}, {"m", 2}}), "unknown");
}

TEST_CASE("named sizes: convolution divides, and rounds down") {
  const nn::Conv2d strided(3, 8, 3, {.stride = 2, .padding = 1});
  CHECK(to_string(infer_shape(strided, {{"[b, 3, h, w]"}})) == "[b, 8, (h + 1) / 2, (w + 1) / 2]");
  const nn::Conv2d plain(8, 4, 5);
  const NamedShapes flat = infer_shape([&](Tensor x) { return plain(strided(x)).flatten(1); }, {{"[b, 3, h, w]"}});
  CHECK(to_string(flat) == "[b, 4 * ((h - 7) / 2) * ((w - 7) / 2)]");
  CHECK(missing(flat.notes(), {"it fails where (h + 1) / 2 is less than 5"}) == "");
  CHECK_ERROR(flat.at({{"b", 1}, {"h", 8}, {"w", 9}}), "unknown where (h - 9) / 2 is negative");

  const auto named_kernel = [](Tensor x, Tensor weight) { return nn::conv1d(x, weight, {}, 2); };
  CHECK(to_string(infer_shape(named_kernel, {{"[b, c, n]"}, {"[o, c, k]"}})) == "[b, o, (n + 2 - k) / 2]");
  CHECK(inferred([](Tensor x) { return x.unfold(0, 400, 160); }) == "[(n - 240) / 160, 400]");
}

TEST_CASE("named sizes: a function that reads a size, or an element, is unknown") {
  const OfOne readers[] = {
      [](const Tensor& x) { return x.size(0) == 777 ? x[0] : x; },
      [](const Tensor& x) { return zeros(x.shape()); },
      [](const Tensor& x) { return x.numel() > 999'999 ? x.to(float16) : x; },
      [](const Tensor& x) { return x.t().is_contiguous() ? x[0] : x; },
      [](const Tensor& x) { return x.squeeze().dim() == 1 ? x[0] : x; },
      [](const Tensor& x) {
        return equal(x, ones({3, 2})) ? x[0] : x;
      },
      [](const Tensor& x) { return x[x > 0].size(0) > 0 ? x[0] : x; },
      [](const Tensor& x) { return stack(x.unbind()); },
      [](const Tensor& x) { return x.chunk(3).back(); },
      [](const Tensor& x) { return x.split(4).front(); },
      [](const Tensor& x) { return error_of([&] { return x.size(0); }).empty() ? x[0] : x; },
      [](const Tensor& x) {
        return error_of([&] { x.reshape({4, -1}); }).empty() ? x[0] : x;
      },
      [](const Tensor& x) { return nn::recompute([](const Tensor& y) { return zeros({y.size(0)}); }, x); }};
  for (const OfOne& f : readers) {
    CAPTURE(&f - readers);
    const NamedShapes shapes = infer_shape(f, {{"[n, 2]"}});
    CHECK((to_string(shapes) == "unknown" && !shapes.is_known() && !shapes.count() && !shapes.dtype()));
    CHECK_ERROR(shapes.at({{"n", 5}}), "unknown", "anything may depend");
  }
  CHECK(missing(infer_shape(readers[0], {{"[n]"}}).notes(), {"size()", "infer_test.cpp"}) == "");
  CHECK(inferred([](Tensor x) { return x.reshape({-1, x.size(1) / 2, x.dim()}); }, "[n, 6]") == "[n, 3, 2]");

  const NamedShapes by_data = infer_shape([](Tensor x) { return x.sum().item<bool>() ? x : x[0]; }, {{"[n]"}});
  CHECK(to_string(by_data) == "unknown");
  CHECK(missing(by_data.notes(), {"reads an element", "infer_test.cpp"}) == "");
}

TEST_CASE("named sizes: an op with no rule leaves only its own results unknown") {
  const auto f = [](Tensor x) { return std::vector{linalg::svdvals(x) + 1, x.mul_(x.squeeze()).t()}; };
  const NamedShapes shapes = infer_shape(f, {{"[n, 4]"}});
  CHECK((to_string(shapes) == "unknown, [4, n]" && !shapes.is_known() && shapes[1].is_known()));
  CHECK(missing(shapes.notes(), {"svdvals", "no rule", "infer_test.cpp"}) == "");
  CHECK(inferred([](Tensor x) { return linalg::svdvals(x); }, "[5, 4]") == "[4]");
  CHECK(inferred([](Tensor x) { return jacobian([](Tensor y) { return y.sum(); }, x); }) == "unknown");
}

TEST_CASE("named sizes: formulas pass through autograd and layers") {
  const OfOne gradient = [](const Tensor& x) {
    x.requires_grad_();
    x.square().sum().backward({.retain_graph = true});
    return cat({x.grad(), grad(x.exp().sum(), x), x.detach()});
  };
  CHECK(inferred(gradient) == "[3 * n]");
  const CustomFunction tail(
      "tail", [](const Tensors& x) -> Tensor { return x[0]["1:"]; },
      [](const Tensor& g, const Tensors&, const Tensor&) {
        return Tensors{nn::pad(g, {1, 0})};
      });
  CHECK(inferred([&](Tensor x) { return tail(x); }) == "[n - 1]");
  CHECK(inferred([](Tensor x) { return nn::recompute([](const Tensor& y) { return y.t(); }, x); }, "[n, 2]") ==
        "[2, n]");
  CHECK(inferred([](Tensor x) { return nn::Linear(8, 4)(x)[{":", {0, 2}}]; }, "[n, 8]") == "[n, 2]");

  CHECK(inferred([](Tensor x) { return nn::BatchNorm2d(3)(x); }, "[n, 3, h, w]") == "[n, 3, h, w]");
  const Scratch scratch;
  save_npy(scratch / "row.npy", ones({3}));
  CHECK(inferred([&](Tensor x) { return x * load_npy(scratch / "row.npy"); }, "[n, 1]") == "[n, 3]");

  const nn::MultiheadAttention attention(8, 2);
  const auto across = [&](Tensor x, Tensor memory, Tensor padding) {
    return attention(x, memory, memory, {.key_padding_mask = padding});
  };
  CHECK(to_string(infer_shape(across, {{"[n, b, 8]"}, {"[m, b, 8]"}, {"[b, m]", bool_}})) == "[n, b, 8]");
  CHECK_ERROR(inferred([&](Tensor x) { return attention(x, {.is_causal = true}) + ones({3}); }, "[n, b, 8]"),
              "[n, b, 8]");
}

TEST_CASE("named sizes: data decides a fresh size") {
  CHECK(inferred([](Tensor x) { return x[x.sum(1) > 0] * 2; }, "[rows, 3]") == "[count1, 3]");
  CHECK(inferred([](Tensor x) { return x.nonzero(); }, "[count1, 3]") == "[count2, 2]");
  CHECK(inferred([](Tensor x) { return cat({x[x > 0], x[x < 0], x}); }) == "[n + count1 + count2]");
  const NamedShapes tied = infer_shape([](Tensor x) { return x[x > 0] + exp(x)[x > 0]; }, {{"[n]"}});
  CHECK((to_string(tied) == "[count1]" && tied.at({{"count1", 3}}) == Shape{3}));
  CHECK(missing(tied.notes(), {"count1 and count2"}) == "");
  CHECK_ERROR(tied.at({{"count1", 1}, {"count2", 3}}), "unknown");
  CHECK(inferred([](Tensor x) { return x[x > 0]["1:"]; }) == "[max(count1 - 1, 0)]");
  const OfOne twice = [](const Tensor& x) {
    const Tensor mask = x > 0;
    const Tensor before = cat({x[mask], x[mask]});
    const Tensor kept = x[mask];
    mask[0] = true;
    return cat({before, kept, x[mask]});
  };
  CHECK(inferred(twice) == "[3 * count1 + count2]");
  const OfOne written_back = [](const Tensor& x) {
    x[x > 0] = x[x > 0] * 2;
    x[x > 0] += x[x > 0];
    return x;
  };
  CHECK(inferred(written_back) == "[n]");
  CHECK(inferred([](Tensor x) { return x[{Ellipsis, true}]; }) == "[n, count1]");
  CHECK(inferred([](Tensor x) { return x.unique().values; }) == "[count1]");
  CHECK(infer_shape([](Tensor x) { return x[x > 0]; }, {{"[n]"}}).at({{"count1", 0}}) == Shape{0});
}

TEST_CASE("named sizes: a mismatch is told in names") {
  const auto add = [](Tensor a, Tensor b) { return a + b; };
  CHECK_ERROR(infer_shape(add, {{"[batch, width]"}, {"[width, batch]"}}), "[batch, width] and [width, batch]",
              "infer_test.cpp:" + std::to_string(__LINE__ - 2));
  for (const char* fixed : {"[2]", "[3]", "[23]", "[1009]"}) CHECK_ERROR(infer_shape(add, {{"[n]"}, {fixed}}), "[n]");
  CHECK_ERROR(inferred([](Tensor x) { return x + x["1:"]; }), "[n] and [n - 1]");
  CHECK_ERROR(inferred([](Tensor x) { return x.reshape({-1, 2}); }), "[n]", "[-1, 2]");
  CHECK_THROWS_AS(inferred([](Tensor x) { return x[{0, 0}]; }), IndexError);
  CHECK_THROWS_AS(inferred([](Tensor) -> Tensor { throw std::logic_error("the user's own"); }), std::logic_error);

  const OfOne same = [](const Tensor& x) { return x; };
  CHECK_ERROR(inferred(same, "n, m"), "expected '['", "infer_test.cpp");
  CHECK_ERROR(inferred(same, "[n,]"), "a name or a number");
  CHECK_ERROR(inferred(same, "[n] x"), "nothing more");
  CHECK_ERROR(inferred(same, "[-1, 2]"), "negative");
  CHECK_ERROR(inferred(same, "[n / 0]"), "out of range");
  CHECK_ERROR(inferred([](Tensor) { return Tensor(); }), "undefined");
  const NamedShapes shapes = infer_shape(same, {{"[n, m]"}});
  CHECK_ERROR(shapes.at({{"n", -1}, {"m", 1}}), "negative");
  CHECK_ERROR(infer_shape(same, {{"[n * m]"}}).at({{"n", INT64_MAX}, {"m", 2}}), "too large");
  CHECK_ERROR(inferred(same, ("[" + std::string(100'000, '(')).c_str()), "1000 characters");
  CHECK_ERROR(shapes.at({{"n", 1}}), "needs a value for m");
  CHECK_ERROR(shapes.at({{"n", 1}, {"m", 1}, {"k", 1}}), "no size is named k");
}

TEST_CASE("named sizes: modules and captured tensors are neither read nor changed") {
  nn::Sequential model = {nn::Conv2d(3, 4, 3), nn::BatchNorm2d(4), nn::Dropout(0.5),
                          [](const Tensor& x) {
                            return x.mean({2, 3});
                          },
                          nn::Linear(4, 10)};
  model.to(device());
  const nn::State before = nn::clone(model).state_dict();
  const Generator drawn = random_state();
  const Tensor total = zeros({10}, on());
  const Tensor picked = total[total == 0];
  const auto step = [&](Tensor x) {
    const Tensor out = model(x) + arange(10) + tensor({1.0}) + picked + randn({10}, {.device = "cuda"});
    out.sum().backward();
    total += out.detach().sum(0);
    return out.to("cpu");
  };
  CHECK(to_string(infer_shape(step, {{"[b, 3, h, w]"}})) == "[b, 10]");
  for (const auto& [name, values] : model.state_dict())
    CHECK((equal(values, before.at(name)) && !values.grad().defined()));
  CHECK(random_state() == drawn);
  CHECK_VALUES(total + picked, Values(10, 0));

  const nn::Embedding places(64, 8);
  const nn::MultiheadAttention attention(8, 2, {.batch_first = true});
  const auto limited = [&](Tensor x) {
    return attention(x + places(ones_like(x[{0, ":", 0}], {int64}).cumsum(0) - 1), {.is_causal = true});
  };
  CHECK(to_string(infer_shape(limited, {{"[batch, seq, 8]"}})) == "[batch, seq, 8]");
}

TEST_CASE("named sizes: every op of the table") {
  int named = 0;
  for (const OpCase& row : op_table()) {
    INFO(row.name);
    Tensors real;
    std::vector<NamedInput> fixed;
    std::vector<NamedInput> with_name;
    for (const Literal& literal : row.inputs) {
      real.push_back(tensor(literal));
      const std::string shape = to_string(real.back().shape());
      fixed.push_back({shape, real.back().dtype()});
      const bool leads = real.back().dim() > 0 && real.back().size(0) == real[0].size(0);
      with_name.push_back(
          {leads ? std::string("[n").append(shape, shape.find_first_of(",]")) : shape, real.back().dtype()});
    }
    const int64_t n = real[0].size(0);
    const Tensor out = row.run(real);

    const NamedShapes shapes = infer_shape(row.run, fixed);
    INFO(shapes << ": " << shapes.notes());
    if (row.shape_needs_data) continue;
    CHECK(shapes.dtype() == out.dtype());
    CHECK(shapes.is_known());
    if (!shapes.is_known()) continue;
    CHECK(shapes.at({}) == out.shape());

    // Many rows work at their own sizes alone, and a few drop an axis of size 1.
    NamedShapes general;
    if (!error_of([&] { general = infer_shape(row.run, with_name); }).empty() || !general.is_known()) continue;
    ++named;
    CHECK(general.at({{"n", n}}) == out.shape());
    for (const int64_t other : {0, 1, 2, 7}) {
      Tensors resized;
      for (size_t i = 0; i < real.size(); ++i) {
        Shape shape = real[i].shape();
        if (with_name[i].shape.starts_with("[n")) shape[0] = other;
        resized.push_back(on_meta(shape).to(real[i].dtype()));
      }
      Shape actual;
      if (error_of([&] { actual = row.run(resized).shape(); }).empty()) CHECK(general.at({{"n", other}}) == actual);
    }
  }
  CHECK(named > std::ssize(op_table()) * 3 / 4);
}

TEST_CASE("a function that needs large sizes has a formula") {
  CHECK(inferred([](Tensor x) { return x.topk(2000).values; }) == "[2000]");
  CHECK(inferred([](Tensor x) { return x[100000]; }) == "[]");
  const NamedShapes frames = infer_shape([](Tensor x) { return x.unfold(0, 1024, 256); }, {{"[n]"}});
  CHECK(frames.at({{"n", 16000}}) == Shape{59, 1024});
}

TEST_CASE("attention over a product of names is not run in parts") {
  const auto attend = [](Tensor x) {
    const Tensor tokens = x.flatten(0, 2);
    return nn::scaled_dot_product_attention(tokens, tokens, tokens);
  };
  CHECK(inferred(attend, "[d, h, w, 8]") == "[d * h * w, 8]");
}

TEST_CASE("a layer's mismatch has the line that asked") {
  const nn::Linear layer(8, 4);
  CHECK_ERROR(infer_shape(layer, {{"[b, d]"}}), "[b, d]", "infer_test.cpp");
}
