// Seeded random programs of views, overlapping writes and masks, under each transform.
#include <random>

#include "oracles.h"

using namespace inlay;
using namespace oracles;

namespace {

// Each run of one seed makes the same choices. All of its tensors are [4, 4], and some are views of others.
class RandomProgram {
 public:
  RandomProgram(uint64_t seed, const Tensor& x, const Tensor& shared) : random_(seed) {
    tensors_ = {x.clone(), x * 0.5, shared.clone(), zeros({4, 4}, testing::on(float64))};
  }

  Tensor run() {
    for (int statement = 0; statement < 8; ++statement) step();
    Tensor total = tensors_[0];
    for (size_t i = 1; i < tensors_.size(); ++i) total = total + sin(tensors_[i] + i);
    return total;
  }

 private:
  int64_t below(size_t count) { return static_cast<int64_t>(random_() % count); }
  Tensor any() { return tensors_[below(tensors_.size())]; }

  Tensor view_of(const Tensor& t) {
    switch (below(4)) {
      case 0: return t.transpose();
      case 1: return t["::-1"];
      case 2: return t[{":", "::-1"}];
      default: return t;
    }
  }
  Tensor line_of(const Tensor& t) { return below(4) == 0 ? t.diagonal() : view_of(t)[below(4)]; }
  Tensor formula(const Tensor& a, const Tensor& b) {
    switch (below(5)) {
      case 0: return sin(a) * b;
      case 1: return a - 0.5 * b;
      case 2: return tanh(a + b);
      case 3: return a / (2 + b * b);
      default: return exp(-a * a) + 0.25;
    }
  }
  // The thresholds are not values that a program can make, so that rounding flips no mask.
  Tensor mask() {
    const Tensor t = view_of(any());
    return t > 0.137 * static_cast<double>(below(5)) - 0.211;
  }
  Tensor index() {
    const Tensor is_set = mask();
    return below(3) == 0 ? testing::make({3, 0, 0, 2}) : is_set.sum(0) % 4;
  }

  void step() {
    const Tensor target = view_of(any());
    const Tensor a = view_of(any());
    const Tensor b = any();
    const Tensor m = mask();
    const Tensor rows = m[0];
    const Tensor picks = index();
    const Tensor line = line_of(a);
    switch (below(18)) {
      case 0: tensors_.push_back(target); break;
      case 1: tensors_.push_back(formula(a, b)); break;
      case 2: target["1:"] = a[":-1"]; break;
      case 3: target[{":", "::2"}] *= cos(a[{":", "1:3"}]); break;
      case 4: line_of(target) += line; break;
      case 5: target[m] = 0.75; break;
      case 6: target[m] = a.mean(); break;
      case 7: target[m] = formula(a[m], b[m]); break;
      case 8: target[m] += formula(target[m], a[m]); break;
      case 9: target[m] *= -0.5; break;
      case 10: target[rows] = line; break;
      case 11: target[{":", rows}] -= formula(a[{":", rows}], b[{":", rows}]); break;
      case 12: target[picks] = a; break;
      case 13: target[{picks, testing::make({0, 1, 1, 3})}] += line; break;
      case 14: target[{1, 2}] = sin(a[m]).sum(); break;
      case 15: tensors_.push_back(softmax(matmul(a[picks], b))); break;
      case 16: target[rows] = tanh(linear(a[rows], b)); break;
      default: target.tanh_();
    }
  }

  std::mt19937_64 random_;
  Tensors tensors_;
};

void for_each_program(int count, const std::function<void(const Function&, const Tensor& shared)>& check) {
  for (int seed = 0; seed < count; ++seed) {
    INFO("seed " << seed);
    manual_seed(seed);
    const Tensor shared = draw({4, 4}).requires_grad_(seed % 2 == 0);
    const Function f = [&](const Tensor& x) { return RandomProgram(seed, x, shared).run(); };
    CHECK(testing::error_of([&] { check(f, shared); }) == "");
  }
}

}  // namespace

TEST_CASE("transforms of random programs: jvp and jacobian agree with backward") {
  for_each_program(60, [](const Function& f, const Tensor& /*shared*/) {
    const Tensor x = draw({4, 4}), dx = draw({4, 4});
    const Tensor expected = jacobian_by_rows(f, x);
    const auto [y, dy] = jvp(f, x, dx);
    CHECK_AGREE(y, f(x));
    CHECK_AGREE(dy.flatten(), expected.mv(dx.flatten()));
    CHECK_AGREE(jacobian(f, x).reshape({16, 16}), expected);
    const Function of_step = [&](const Tensor& step) { return f(x + step * dx); };
    CHECK_AGREE(jacobian(of_step, testing::make(0.0, float64)), dy);
  });
}

TEST_CASE("transforms of random programs: vmap agrees with a loop, and so do its gradients") {
  for_each_program(100, [](const Function& f, const Tensor& shared) {
    const Tensor xs = draw({3, 4, 4}).requires_grad_(), weights = draw({3, 4, 4});
    Tensor batch;
    CHECK(!runs_a_loop([&] { batch = vmap(f)(xs); }));
    const Tensor loop = looped(f, xs);
    CHECK_AGREE(batch, loop);
    const Tensors inputs = shared.requires_grad() ? Tensors{xs, shared} : Tensors{xs};
    const Tensors got = grad({batch}, inputs, {weights}), want = grad({loop}, inputs, {weights});
    for (size_t i = 0; i < got.size(); ++i) CHECK_AGREE(got[i], want[i]);
  });
}

TEST_CASE("transforms of random programs: every nesting of two") {
  for_each_program(30, [](const Function& f, const Tensor& /*shared*/) {
    const Tensor xs = draw({2, 4, 4}), dxs = draw({2, 4, 4}), x = xs[0], dx = dxs[0];
    const Function loss = [&](const Tensor& t) { return sin(f(t)).sum(); };
    const Function along = [&](const Tensor& t) { return jvp(f, t, dx).tangent; };
    const Function by_direction = [&](const Tensor& d) { return jvp(grad(loss), x, d).tangent; };
    CHECK_AGREE(vmap(grad(loss))(xs), looped(grad(loss), xs));
    CHECK_AGREE(vmap(along)(xs), looped(along, xs));
    CHECK_AGREE(vmap(by_direction)(dxs), looped(by_direction, dxs));
    CHECK_AGREE(vmap(vmap(f))(stack({xs, dxs})), stack({looped(f, xs), looped(f, dxs)}));
    CHECK_AGREE(jvp(vmap(f), xs, stack({dx, dx})).tangent, looped(along, xs));
    CHECK_AGREE(grad([&](const Tensor& t) { return vmap(loss)(t).sum(); })(xs), looped(grad(loss), xs));

    const Function slope = [&](const Tensor& t) { return jvp(loss, t, dx).tangent; };
    const Tensor expected = tangent_by_backward(grad(loss), x, dx);
    CHECK_AGREE(by_direction(dx), expected);
    CHECK_AGREE(grad(slope)(x), expected);
    CHECK_AGREE(jvp(slope, x, dx).tangent, (expected * dx).sum());
    CHECK_AGREE((hessian(loss, x) * dx).sum({2, 3}), expected);
  });
}
