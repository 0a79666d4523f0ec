// Trains a small classifier by differentially private gradient descent: the gradient of each sample is clipped, so that
// no one sample can move the weights far, and noise is added to their sum. vmap(grad(f)) gives all those gradients at
// once. The noise here comes from inlay's seeded generator, so this shows the method, and protects no real data.
//   usage: private_descent
#include <inlay/inlay.h>

#include <cmath>

using namespace inlay;

constexpr int64_t samples = 512, hidden = 16, steps = 200;
constexpr double rate = 0.5, clip = 1, noise = 1;

// All weights are in one vector: [hidden, 2], [hidden] and [2, hidden]. A point is [2].
Tensor logits(const Tensor& weights, const Tensor& point) {
  const auto parts = weights.split({2 * hidden, hidden, 2 * hidden});
  Tensor h = linear(point, parts[0].reshape({hidden, 2}), parts[1]);
  h[h < 0] *= 0.1;  // the mask differs from sample to sample
  return linear(h, parts[2].reshape({2, hidden}));
}

Tensor loss(const Tensor& weights, const Tensor& point, const Tensor& label) {
  return cross_entropy(logits(weights, point), label);
}

int main() {
  manual_seed(0);
  const Tensor points = randn({samples, 2});
  const Tensor labels = (points.norm(2, 1) > 1.2).to(int64);  // whether it lies outside a circle
  Tensor weights = randn({5 * hidden}) / 2;

  const auto gradients_of =
      vmap([&](const Tensor& point, const Tensor& label) { return grad(loss)(weights, point, label); });
  for (int step = 0; step < steps; ++step) {
    const Tensor gradients = gradients_of(points, labels);  // [samples, weights]
    const Tensor lengths = gradients.norm(2, 1, true);
    const Tensor total = (gradients / clamp_min(lengths / clip, 1)).sum(0) + noise * clip * randn_like(weights);
    weights -= rate * total / samples;
    if (step % 50 == 0) print("step", step, "clipped", (lengths > clip).sum().item<int64_t>(), "of", samples);
  }

  const Tensor guesses = vmap([&](const Tensor& point) { return logits(weights, point).argmax(); })(points);
  print("right:", std::lround(100 * (guesses == labels).to(float32).mean().item()), "percent");
}
