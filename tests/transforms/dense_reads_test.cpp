// Large reads under a mask within jvp, which are not gathered, and large writes, which are lazy.
#include <inlay/fusion.h>

#include "oracles.h"

using namespace inlay;
using namespace oracles;

namespace {

using Statement = std::function<Tensor(Tensor x, const Tensor& m, const Tensor& c)>;

Function applied(const Statement& statement, const Tensor& constants) {
  return [=](const Tensor& x) { return statement(x, x > 0, constants); };
}

}  // namespace

TEST_CASE("jvp: a large statement under a mask gives what it gives when it is gathered") {
  using T = const Tensor&;
  const std::vector<Statement> statements = {
      [](Tensor x, T m, T) { return x[m] += sqrt(x[m]) * x[m], x; },
      [](Tensor x, T, T) { return x[x > 0] = log(x[x > 0]), x; },
      [](Tensor x, T m, T c) { return x[m] *= 0.5 * c[m] * x[m], x; },
      [](Tensor x, T m, T c) { return x[m] /= exp(c[m]), x; },
      [](Tensor x, T m, T) { return x[m] -= where(x[m] > 1, x[m], x.mean()), x; },
      [](Tensor x, T m, T) { return x.t()[m.t()] += sin(x.t()[m.t()]), x; },
      [](Tensor x, T m, T) { return x["::-1"][m] = x[m], x; },
      [](Tensor x, T m, T) { return x[m.flip(0)] = x[m], x; },
      [](T x, T m, T c) {
        Tensor y = c.clone();
        y[m] += sqrt(x[m]);
        return y;
      },
      [](T x, T m, T) {
        Tensor y = x * 2;
        const Tensor row = y[3], alias = y.detach(), before = y + 1;
        y[m] += x[m];
        return row + alias + before;
      },
      [](Tensor x, T m, T) {
        Tensor read = x[m];
        x += 1;
        m.zero_();
        return read;
      },
      [](T x, T m, T) {
        Tensor read = exp(x[m]);
        read[":3"] = 0;
        return read.cumsum(0) / read.numel();
      },
      [](T x, T m, T) { return log(x[m]).mean() + sqrt(x[m]).sum(0, true); },
      [](T x, T m, T c) { return x[m].var() + (c[m] * x[m].detach()).amax() + c[m].sum(); },
      [](T x, T m, T) { return x[m][x[m] > 1]; },
      [](T x, T m, T) { return x[m] * x[m.flip(1)] + x[m].to(float32); },
      [](T x, T m, T) { return vmap([&](T scale) { return (x[m] * scale).sum(); })(x[0]); },
      [](T x, T m, T) {
        return grad([&](T scale) { return (sqrt(x[m]) * scale * scale).sum(); })(x[{0, 0}]);
      },
      [](T x, T m, T) {
        return jvp([&](T scale) { return (sqrt(x[m]) * scale).sum(); }, x[{0, 0}], x[{0, 1}]).tangent;
      }};
  const Tensor x = draw({64, 64}), dx = draw({64, 64}), c = draw({64, 64});
  for (size_t i = 0; i < statements.size(); ++i) {
    INFO("statement " << i);
    const Function f = applied(statements[i], c);
    const auto [y, dy] = jvp(f, x, dx);
    const NoFusion gathered;
    const auto [expected, expected_tangent] = jvp(f, x, dx);
    CHECK_AGREE(y, expected);
    CHECK_AGREE(dy, expected_tangent);
  }
}

TEST_CASE("jvp: a large statement under a mask is fused, and is refused as a small one is") {
  const Tensor x = draw({4096}), c = draw({4096});
  const Trace trace;
  jvp([&](Tensor t) { return t[t > 0] += sqrt(t[t > 0]) * (2 * c[t > 0]), t; }, x, x).value.sum();
  const auto is_whole_statement = [](const TraceEvent& event) {
    return event.kind == TraceEvent::Kind::fused && testing::missing(event.name, {"mul", "index_put_"}).empty();
  };
  CHECK(std::ranges::any_of(trace.events(), is_whole_statement));

  const Tensor before = c.clone();
  CHECK_ERROR(jvp([&](const Tensor& t) { return c[t > 0] += t[t > 0], t; }, x, x), "jvp", "outside its function");
  CHECK_AGREE(c, before);
  CHECK_ERROR(jvp([&](const Tensor& t) { return t[t > 0].sum(1); }, x, x), "sum", "axis");
  CHECK_ERROR(jvp([&](const Tensor& t) { return t[t > 0] + t; }, x, x), "add", "[4096]");
  CHECK_ERROR(jvp([&](const Tensor& t) { return t[t > 0].add_(1); }, x, x), "lost");

  Tensor of_constants, of_proxy;
  jvp([&](const Tensor& t) { return of_constants = 2 * c[t > 0], of_proxy = t[t > 0], t; }, x, x);
  CHECK_AGREE(of_constants, 2 * c[x > 0]);
  CHECK_ERROR(of_proxy + 1, "escaped");
}

TEST_CASE("jvp: DetectAnomaly does not see the cells that an earlier read left out") {
  const Tensor x = draw({4096});
  const auto root = [](const Tensor& t) {
    const Tensor read = t[t > 0];
    const DetectAnomaly watching;
    return sqrt(read);
  };
  CHECK_AGREE(jvp(root, x, x).tangent, sqrt(x[x > 0]) / 2);
}

TEST_CASE("jvp: a large write gives what it gives in place") {
  using T = const Tensor&;
  const std::vector<Statement> writes = {[](Tensor x, T m, T) { return x[m] = 0, sqrt(x * x); },
                                         [](Tensor x, T m, T) { return x.masked_fill_(m[0], x.t()), m.zero_(), x; },
                                         [](Tensor x, T m, T) { return x.masked_fill_(m, (x[1] * 2).to(float32)); },
                                         [](Tensor x, T, T c) { return x += c, x -= x.t(), x *= x[0], x += 1, x; },
                                         [](Tensor x, T, T) { return x.copy_(x.flip(0)).relu_(); },
                                         [](Tensor x, T, T) { return x.copy_(x[2]); },
                                         [](Tensor x, T, T c) { return x.copy_(c); },
                                         [](T x, T, T) { return (x * 2).to(float32).add_(x * x).to(float64); },
                                         [](T x, T m, T) {
                                           Tensor y = x * 2;
                                           const Tensor row = y[3], before = y + 1, read = y[m];
                                           y += sin(x);
                                           const Tensor alias = y.detach();
                                           y -= x * x;
                                           return row + before + alias + read.sum();
                                         },
                                         [](T x, T, T) {
                                           const Tensor source = exp(x);
                                           Tensor y = (x * 2).clone();
                                           y.copy_(source);
                                           source[0] = 0;
                                           y[1] = 0;
                                           return y + source;
                                         }};
  const Tensor x = draw({64, 64}), dx = draw({64, 64}), c = draw({64, 64});
  const Tensor given = stack({x, dx});
  for (size_t i = 0; i < writes.size(); ++i) {
    INFO("write " << i);
    const Function f = applied(writes[i], c);
    const auto [y, dy] = jvp(f, x, dx);
    const NoFusion in_place;
    CHECK_AGREE(y, f(x.clone()));
    CHECK_AGREE(dy, jvp(f, x, dx).tangent);
    CHECK_AGREE(stack({x, dx}), given);
  }
  CHECK_ERROR(jvp([](const Tensor& t) { return t.add_(t[None]); }, x, dx), "add_", "[1, 64, 64]");
  CHECK_ERROR(jvp([](const Tensor& t) { return t.add_(t.to(complex128)); }, x, dx), "add_", "complex128");
  CHECK_ERROR(jvp([](const Tensor& t) { return t.masked_fill_(t, 0); }, x, dx), "masked_fill_", "bool");
  CHECK_ERROR(jvp([](const Tensor& t) { return t.to(float16).masked_fill_(t > 0, -1e9); }, x, dx), "float16");
}

TEST_CASE("jvp: lazy writes do not grow with the steps") {
  const Tensor start = draw({20000});
  const auto simulate = [](Tensor x) {
    for (int step = 0; step < 300; ++step) {
      x += 0.1 * randn_like(x) * x;
      x[x > 2] = 0;
      x[x < 0] -= 0.1 * x[x < 0];
    }
    return x;
  };
  CHECK(testing::extra_bytes([&] { jvp(simulate, start, start).tangent.sum(); }) < 30 * start.numel() * 8);
}
