// What the random programs do not show: making sharded tensors, other dtypes, views, errors and memory.
#include "dist/ranks.h"

using namespace inlay;
using namespace testing;
using dist::Sharded;

TEST_CASE("a tensor is sharded evenly, by sizes, or from its parts", "[dist]") {
  const Tensor whole = numbers({2, 7}, 1);
  const Sharded even = dist::shard(whole, -1);
  const int64_t longer = 7 % ranks();
  CHECK(even.axis() == 1);
  CHECK(even.shape() == whole.shape());
  CHECK(even.local().size(1) == 7 / ranks() + (rank() < longer ? 1 : 0));
  CHECK_SAME(even.local(), whole.narrow(1, even.offset(), even.local().size(1)));

  std::vector<int64_t> sizes(ranks());
  sizes.back() = 7;
  CHECK(dist::shard(whole, 1, sizes).local().size(1) == (is_last_rank() ? 7 : 0));

  const Tensor part = full({rank(), 2}, rank(), on(int32));
  const Sharded joined = dist::from_local(part);
  CHECK_SAME(joined.full(), dist::all_gather(part));
  joined[Ellipsis] = -1;
  CHECK_SAME(part, full_like(part, -1));
}

TEST_CASE("masked reads and writes take every dtype", "[dist]") {
  const Tensor mask = numbers({5, 4}, 2) > 0;
  for (const DType dtype : all_dtypes()) {
    for (const int axis : {0, 1}) {
      INFO(dtype_name(dtype) << " along " << axis);
      const Tensor whole = abs(numbers({5, 4}, 3) * 2).to(dtype);
      const Sharded t = dist::shard(whole, axis);
      CHECK_SAME(t[mask].full(), whole[mask]);
      t[mask] = t[mask]["::-1"];
      whole[mask] = whole[mask].flip(0);
      CHECK_SAME(t.full(), whole);
    }
  }
}

TEST_CASE("reductions and products have the dtypes and special values of one process", "[dist]") {
  for (const DType dtype : {bool_, int8, int64, float16, bfloat16, float32, complex128}) {
    INFO(dtype_name(dtype));
    const Tensor whole = round(numbers({4, 3}, 4) * 2).to(dtype);
    const Sharded t = dist::shard(whole);
    CHECK_SAME(t.sum(0), whole.sum(0));
    CHECK_SAME(t.prod(0), whole.prod(0));
    CHECK_SAME(t.any(0), whole.any(0));
    CHECK_SAME(t.all(), whole.all());
    CHECK_SAME(t.count_nonzero(), whole.count_nonzero());
    if (dtype != bool_) CHECK_SAME(matmul(t.transpose(), t), matmul(whole.t(), whole));
    if (!is_complex(dtype)) CHECK_SAME(t.min(), whole.min());
    if (is_floating_point(dtype) || is_complex(dtype)) CHECK_SAME(t.std(0), whole.std(0), 1e-6);
  }
  const double inf = INFINITY;
  const Tensor odd = make({{1.0, -inf, inf, 2.0}, {NAN, -inf, 3.0, 2.0}, {NAN, -inf, inf, 2.0}}, float64);
  const Sharded t = dist::shard(odd);
  CHECK_SAME(t.amax(0), odd.amax(0));
  CHECK_SAME(t.argmax(0), odd.argmax(0));
  CHECK_SAME(t.argmin(), odd.argmin());
  CHECK_SAME(t.logsumexp(0), odd.logsumexp(0), 1e-15);
  for (const double p : {0.0, 1.0, inf, -inf}) CHECK_SAME(t.norm(p, 0), odd.norm(p, 0), 1e-15);
  CHECK_ERROR(t[":0"].amax(0), "amax");
}

TEST_CASE("reductions overflow, vanish and cancel no more than those of one process", "[dist]") {
  const auto check_close = [](const Tensor& found, const Tensor& wanted) {
    INFO(to_string(found) << " against " << to_string(wanted));
    const double tolerance = wanted.dtype() == float64 ? 1e-12 : 1e-6;
    CHECK(found.dtype() == wanted.dtype());
    CHECK(allclose(found, wanted, {.rtol = tolerance, .atol = 0}));
  };
  const std::vector<Tensor> cases = {
      full({100}, 1.7e9, on()),
      full({100}, 1e15 + 0.125, on(float64)),
      make({1e9, 1e9 + 64, 1e9 + 192}),
      make({1e17, 1e17 + 16, 1e17 + 48}, float64),
      make({3e38, 3e38, 3e38, 3e38}),
      make({3e38, 3e38, -3e38}),
      make({1e8, 1.0, -1e8}),
      make({1e19, -1e19, 1e19, -1e19, 1e19, -1e19}),
      make({1e-30, 3e-30, 5e-30}),
      make({1.5e308, 1.5e308, -1.5e308}, float64),
      make({1e154, -1e154, 1e154, -1e154}, float64),
      make({1e-200, 3e-200, 5e-200}, float64),
      make({5e-324, 1e-323, 1.5e-323}, float64),
      make({3e38, 3e38, -3e38}).to(complex64),
      make({6e4, 6e4, -6e4}, float16),
  };
  for (const Tensor& whole : cases) {
    INFO(to_string(whole));
    const Sharded t = dist::shard(whole);
    check_close(t.sum(), whole.sum());
    check_close(t.mean(), whole.mean());
    check_close(t.var(), whole.var());
    check_close(t.std(), whole.std());
    check_close(t.norm(), whole.norm());
    check_close(t.norm(3), whole.norm(3));
  }
  check_close(dist::shard(make({1e30, 1e30, 1e-30, -1e-30})).prod(), make(-1.0));
  const Tensor factors = make({{1e-200, 2.0}, {1e-200, 0.0}, {-1e200, 3.0}, {1e200, 4.0}}, float64);
  const Sharded split = dist::shard(factors).requires_grad_();
  check_close(split.prod(0), make({-1.0, 0.0}, float64));
  check_close(grad(split.prod(0).sum(), {split})[0].full(),
              make({{-1e200, 0.0}, {-1e200, 24.0}, {1e-200, 0.0}, {-1e-200, 0.0}}, float64));

  const Sharded large = dist::shard(full({3}, 1e8, on())).requires_grad_();
  check_close(grad(large.logsumexp(), {large})[0].full(), full({3}, 1.0 / 3, on()));
  const Tensor whole = make({0.0, 0.0, 3.0, 4.0}, float64).requires_grad_();
  const auto curvature = [](const auto& x) {
    return grad(grad(x.norm(), {x}, {.create_graph = true})[0].sum(), {x})[0];
  };
  check_close(curvature(dist::shard(whole.detach()).requires_grad_()).full(), curvature(whole));
}

TEST_CASE("each part draws numbers of its own, and the ranks' generators stay in step", "[dist]") {
  const Sharded t = dist::shard(ones({ranks(), 128}, on()));
  manual_seed(3);
  for (const auto draw :
       {+[](const Tensor& x) { return dropout(x); }, +[](const Tensor& x) { return randn_like(x); }}) {
    const Tensor all = dist::elementwise(draw, t).full();
    for (int other = 0; other < ranks(); ++other) CHECK(equal(all[other], all[rank()]) == (other == rank()));
    const Tensor replicated = dist::elementwise(draw, t.sum(0));
    CHECK_SAME(replicated, dist::broadcast(replicated));
  }
  const Tensor scaled = dist::elementwise([](const Tensor& x) { return x * rand({}); }, t).full();
  CHECK_SAME(scaled.min(), scaled.max());
  CHECK(random_state() == Generator{3, 5});
}

TEST_CASE("each elementwise function is that of the parts", "[dist]") {
  const Tensor whole = numbers({5, 2}, 5);
  const Sharded t = dist::shard(whole);
  const auto same = [&](const auto& f) { return mismatch(f(t).full(), f(whole)); };
  CHECK(same([](const auto& x) { return neg(x) + abs(x) * sign(x) - floor(x) / (2 + round(x).abs()); }) == "");
  CHECK(same([](const auto& x) { return log(exp(x)) + log1p(sqrt(x.relu())) + rsqrt(x.sigmoid()); }) == "");
  CHECK(same([](const auto& x) { return sin(x) * cos(x) - tanh(erf(-x)) + gelu(x) + x.pow(2); }) == "");
  CHECK(same([](const auto& x) { return pow(2, x) + minimum(x, 0) * maximum(0.5, x) + clamp(x, -1, {}); }) == "");
  CHECK(same([](const auto& x) { return ((x > 0) & ~(x >= 1)) | ((x < -1) ^ (x <= 0)) | (x == 0) | (x != x); }) == "");
  CHECK(same([](const auto& x) { return (isnan(log(x)) | isinf(x)) & isfinite(x); }) == "");
  CHECK(same([](const auto& x) { return real(conj(x.to(complex128))) + imag(x.to(complex128)); }) == "");
  CHECK(same([](const auto& x) { return x.unsqueeze(1).permute({2, 0, 1})[{Ellipsis, None}]; }) == "");
  CHECK(same([](const auto& x) {
          return atan2(tan(x), 2) + x % 2 + nn::softplus(x, {.beta = 2}) + x.where(x > 0, 1);
        }) == "");
  CHECK(same([](const auto& x) { return x.clone().clamp_min_(0).square_().lerp_(x, 0.5); }) == "");
  CHECK(same([](const auto& x) { return sum(x, 1, {.keepdim = true}) + x.var({.correction = 0}); }) == "");
  CHECK_ERROR((0 < t) < 1, "chain");
  CHECK_ERROR(t[t > 0].exp_(), "lost");
  CHECK_ERROR(t.to(complex64).conj()[0] = 1, "lost");
  CHECK_ERROR(t.to(int32).exp_(), "cannot be stored in int32");
  CHECK_SAME(dist::elementwise([](const Tensor& a, const Tensor& b) { return a.hypot(b); }, t, whole[0]).full(),
             whole.hypot(whole[0]));
  CHECK_ERROR(dist::elementwise([](const Tensor& a) { return a.sum(); }, t), "does not work on each element");
}

TEST_CASE("views of a sharded tensor share its elements, and mask reads do not", "[dist]") {
  const Tensor whole = numbers({6, 3}, 6);
  const Sharded t = dist::shard(whole);
  const auto program = [](const auto& x) {
    const auto row = x[4];
    const auto backwards = x["::-1"];
    const auto positive = x[x > 0];
    x *= 2;
    row += 1;
    backwards[1][row < 1] = 7;
    x["1:"] = x[":-1"];
    x.masked_fill_(x[0] > 0, x[-1]);
    x[{2, x[2] > 0}] /= 4;
    x[x < 0] -= x[x < 0] * 3;
    return std::pair(row, positive);
  };
  const auto [row, positive] = program(t);
  const auto [whole_row, whole_positive] = program(whole);
  CHECK_SAME(t.full(), whole);
  CHECK_SAME(row, whole_row);
  CHECK_SAME(positive.full(), whole_positive);
  CHECK(t[{5, 2}].item<double>() == whole[{5, 2}].item<double>());
}

TEST_CASE("a read on the left of an assignment keeps the values that it had", "[dist]") {
  const Tensor whole = numbers({6}, 7);
  const Sharded t = dist::shard(whole);
  Sharded kept;
  const auto mask = [&] {
    const Sharded positive = t[t > 0];
    t.fill_(1);
    kept = positive;
    return t > 0;
  };
  t[mask()] = 2;
  CHECK_SAME(kept.full(), whole[whole > 0]);
  CHECK_SAME(t.full(), full_like(whole, 2));
}

TEST_CASE("a sharded leaf collects its gradient", "[dist]") {
  const Tensor whole = numbers({2, 3}, 8);
  const Sharded t = dist::shard(whole).requires_grad_();
  CHECK(!t.grad().defined());
  (t * t).backward(dist::shard(whole + 1, 1));
  CHECK_SAME(t.grad().full(), 2 * whole * (whole + 1));
  t.zero_grad();
  t[{1, 2}].backward();
  CHECK_VALUES(t.grad().full(), {0, 0, 0, 0, 0, 1});
  CHECK_ERROR(t[t > 0] = 1, "leaf");
  CHECK_ERROR(t[t > -9] = whole.flatten(), "leaf");
  CHECK_ERROR(t.backward(), "[2, 3]");
}

TEST_CASE("an infinite derivative on one rank alone keeps the ranks in step, and is not hidden", "[dist]") {
  const Tensor whole = arange(ranks(), on(float64));
  const auto slopes = [&](const auto& loss) {
    const Sharded t = dist::shard(whole).requires_grad_();
    loss(t).backward();
    return t.grad().full();
  };
  const auto check = [&](const auto& loss) {
    CHECK_SAME(slopes(loss), slope([&](const Tensor& t) { return loss(t); }, whole), 1e-12);
  };
  check([](const auto& t) { return cos(sqrt(t)).sum(); });
  check([](const auto& t) { return (exp(log(t) * 2) * t.sum()).sum(); });
  check([](const auto& t) { return log(t)[t > 0].sum(); });
  const Tensor zero = leaf(0.0);
  check([&](const auto& t) { return sqrt(t).sum() * zero; });
  // Nor is a function that communicates run once more on that rank.
  const Tensor own = full({}, rank(), on(float64)).requires_grad_();
  nn::recompute([](const Tensor& t) { return dist::all_reduce(cos(t)); }, sqrt(own)).backward();
  CHECK_SAME(own.grad(), ranks() * -sin(sqrt(own)) / (2 * sqrt(own)), 1e-12);
}

TEST_CASE("a sharded norm at the origin has a gradient of 0, and no finite second derivative", "[dist]") {
  std::vector<std::function<Tensor(const Sharded&)>> sizes = {[](const Sharded& t) { return t.std().full(); }};
  for (const double p : Values{2, 3, 1, INFINITY})
    sizes.emplace_back([p](const Sharded& t) { return t.norm(p).full(); });
  for (const auto& size : sizes) {
    const Tensor origin = zeros({3}, on(float64));
    CHECK_VALUES(slope([&](const Tensor& x) { return size(dist::shard(x)); }, origin), {0, 0, 0});
    for (const double power : {1, 2})
      CHECK(!hessian([&](Tensor x) { return pow(size(dist::shard(x)), power); }, origin).isfinite().any().item<bool>());
  }
}

TEST_CASE("a tall Jacobian crosses ranks, though some have empty parts", "[dist]") {
  const Tensor x = numbers({2}, 3).abs() + 1;
  const auto spread = [](const Tensor& t) { return cat({t, t * t, t * 3, t + 1}); };
  const Tensor found = jacobian([&](Tensor t) { return spread(sqrt(dist::shard(t)).full()); }, x);
  CHECK_SAME(found, jacobian([&](Tensor t) { return spread(sqrt(t)); }, x), 1e-12);
}

TEST_CASE("a tensor that all ranks have gets its whole gradient beside local parts, or is refused", "[dist]") {
  const Tensor whole = numbers({6}, 11);
  const Tensor w = leaf(2.0);
  const Sharded z = dist::shard(whole) * w;
  dist::from_local(z.local() * dist::for_local(z.mean())).sum().backward();
  CHECK_SAME(w.grad(), grad((whole * w * (whole * w).mean()).sum(), {w})[0], 1e-14);
  CHECK_ERROR(dist::elementwise([&](const Tensor& a) { return a * w; }, z), "captures");

  const Sharded x = dist::shard(whole).requires_grad_();
  const Sharded y =
      dist::elementwise([](const Tensor& a, const Tensor& b) { return a.unsqueeze(0)[0] * b; }, x["::-1"], w);
  CHECK_SAME(grad(y.sum(), {x})[0].full(), full_like(whole, 2));
  x.square().backward(whole);
  CHECK_SAME(x.grad().full(), 2 * whole * whole);
}

TEST_CASE("a part may depend on a rank's own tensors, but not directly on one that all ranks have", "[.][dist]") {
  REQUIRE(ranks() > 1);
  const Tensor w = leaf(2.0);
  const Sharded x = dist::shard(ones({ranks()}, on(float64))).requires_grad_();
  CHECK_ERROR(dist::from_local(x.local() * w), "for_local", "float64 []");
  CHECK_ERROR(dist::from_local(x.local() * dist::for_local(w) + w.exp()), "for_local");
  CHECK_ERROR(dist::from_local(x.local() - x.mean().full()), "for_local", "replicated");
  CHECK_ERROR(dist::from_local(x.local() - x.max().full()), "for_local", "replicated");
  const Sharded written = x * 1;
  written.local().mul_(w);
  CHECK_ERROR(written.sum(), "for_local");

  const Tensor differs = full({1}, rank(), on(float64)).requires_grad_();
  const Tensor declared = dist::from_local(ones({1}, on(float64))).local().requires_grad_();
  dist::from_local(x.local() * differs * declared).sum().backward();
  CHECK_VALUES(differs.grad(), {1});
  CHECK_VALUES(declared.grad(), {static_cast<double>(rank())});
}

TEST_CASE("methods that work in place, and writes to one element or a replicated tensor, are as in one process",
          "[dist]") {
  const auto program = [](const auto& x) {
    x[0] -= make(1 + 1e-9, float64);
    x["1:"].add_(3).mul_(x["1:"].contiguous()).sub_(1).div_(2);
    x[2].zero_();
    auto total = x.clamp(0, 5).minimum(4).maximum(x).sum();
    total[total > 0] *= 2;
    return total.template to_vector<double>();
  };
  const Tensor whole = make({1.0, 2.0, 3.0});
  const Sharded t = dist::shard(whole);
  CHECK(program(t) == program(whole));
  CHECK_SAME(t.full(), whole);
  CHECK_ERROR(t.to_vector<float>(), "to_vector", "full()");
}

TEST_CASE("what a sharded tensor lacks is an error that names the remedy", "[dist]") {
  const Sharded t = dist::shard(numbers({4, 3}, 9));
  CHECK_ERROR(t[make({0, 1})], "full()", "local()", "sharded_test.cpp");
  CHECK_ERROR((t[{t[{":", 0}] > 0, t[0] > 0}]), "one mask");
  CHECK_ERROR(softmax(t), "split along axis 0", "full()");
  CHECK_ERROR(t.sum(0) += t.reshard(1).sum(0), "replicated", "full()");
  CHECK_ERROR(t[t > 0][0] = 1, "lost");
  CHECK_ERROR(t[t > 0].add_(1), "add_", "lost");
  CHECK_ERROR(t[t > 0]["1:"].zero_(), "lost");
  CHECK_ERROR(t[t > 0].unsqueeze(0).transpose().fill_(1), "lost");
  const Sharded named = t[t > 0];
  named.unsqueeze(0).zero_();
  CHECK(!named.any().item<bool>());
  CHECK_ERROR(exp(t) = 1, "lost");
  CHECK_ERROR(t.item<double>(), "[4, 3]");
  CHECK_ERROR(Sharded().sum(), "undefined");
  CHECK_ERROR(dist::shard(make(1.0)), "0-d");
  CHECK_ERROR(t.reshard(0, std::vector<int64_t>(ranks(), 5)), "add up to 4");
}

TEST_CASE("a write that fails on any rank changes nothing on all", "[dist]") {
  const Tensor whole = numbers({4, 3}, 10);
  for (const int axis : {0, 1}) {
    const Sharded t = dist::shard(whole, axis);
    CHECK_ERROR(t[t > -9] = make({1.0, 2.0}), "[2]", "[12]", "sharded_test.cpp");
    CHECK_ERROR(t[t > -9] += dist::shard(ones({11}, on())), "[11]", "[12]");
    CHECK_ERROR(t[ones({4}, on(bool_))] = ones({3, 3}, on()), "[3, 3]", "[4, 3]");
    CHECK_ERROR(t[ones({3}, on(bool_))] = 1, "does not match");
    CHECK_ERROR(t[4] = 1, "out of range");
    CHECK_ERROR(t[1] = ones({2, 3}, on()), "[2, 3]", "[3]");
    CHECK_ERROR(t[t > -9] = (is_last_rank() ? Tensor() : make(1.0)), "undefined");
    CHECK_ERROR(t.to(int8)[t > 0] = 300, "127");
    if (ranks() > 1) {
      CHECK_ERROR(t[t > -9] = ones({is_last_rank() ? 11 : 12}, on()), "disagree", "[11]");
      CHECK_ERROR(t[t > -9] = ones({12}, on(is_last_rank() ? float32 : float64)), "disagree", "float32");
      CHECK_ERROR(t += ones({is_last_rank() ? 1 : 3}, on()), "disagree");
      CHECK_ERROR(dist::shard(whole, is_last_rank() ? 1 : 0), "disagree", "axis 1");
      CHECK_ERROR(dist::from_local(ones({1}, on()).expand({rank() + 1})), "read-only or expanded");
      CHECK_ERROR(dist::from_local(is_last_rank() ? whole.t() : whole), "disagree");
    }
    CHECK_SAME(t.full(), whole);
  }
}

TEST_CASE("a rank holds only its part, and a masked fill takes no more", "[dist]") {
  constexpr int64_t count = 3 << 19;
  const int64_t before = memory_stats(device()).current_bytes;
  const Sharded t = dist::shard(ones({count}, on()));
  const int64_t part_bytes = t.local().numel() * 4;
  CHECK(memory_stats(device()).current_bytes - before <= count * 4 / ranks() + 4096);
  CHECK(extra_bytes([&] { t[abs(t) > 0.5] = 0; }) < part_bytes / 8);
  CHECK(t.sum().item<float>() == 0);
}

TEST_CASE("printing shows this rank's part, and sends nothing", "[dist]") {
  const Sharded t = dist::shard(arange(ranks(), on(int64)));
  std::ostringstream text;
  CHECK(traffic_of([&] { text << t; }) == dist::Traffic{});
  CHECK(missing(text.str(), {"sharded", std::string("rank ").append(std::to_string(rank())), to_string(t.local())}) ==
        "");
}
