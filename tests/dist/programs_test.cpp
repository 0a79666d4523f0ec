// Seeded random programs, each run on sharded tensors and on whole ones. INLAY_PROGRAMS sets how many.
#include <random>

#include "dist/ranks.h"

using namespace inlay;
using namespace testing;
using dist::Sharded;

namespace {

// One tensor, as one process has it and as the ranks do.
struct Pair {
  Tensor whole;
  Sharded spread;
};

class Program {
 public:
  explicit Program(uint64_t seed) : random_(seed) {}

  void run() {
    live_.push_back(fresh(shape()));
    for (int step = 0; step < 8; ++step) take_step();
    Tensor whole_loss = make(0.0, float64);
    Tensor spread_loss = whole_loss;
    for (const Pair& pair : live_) {
      CHECK_SAME(pair.spread.full(), pair.whole, tolerance);
      const Tensor weights = numbers(pair.whole.shape(), random_());
      whole_loss = whole_loss + (sin(pair.whole) * weights).sum();
      spread_loss = spread_loss + Tensor((sin(pair.spread) * weights).sum());
    }
    compare_gradients(whole_loss, spread_loss, below(4) == 0 ? 2 : 1);
  }

  const std::string& log() const { return log_; }

 private:
  static constexpr double tolerance = 1e-9;

  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }
  int64_t length() { return below(12) == 0 ? 0 : 1 + below(6); }
  Shape shape() {
    Shape sizes;
    for (int64_t axes = 1 + below(3); axes > 0; --axes) sizes.push_back(length());
    return sizes;
  }
  // A shape that broadcasts to this one.
  Shape smaller(const Shape& full) {
    Shape sizes;
    for (int64_t axis = below(2) == 0 ? 0 : below(std::ssize(full) + 1); axis < std::ssize(full); ++axis)
      sizes.push_back(below(5) == 0 ? 1 : full[axis]);
    return sizes;
  }
  // Even parts, or any.
  std::vector<int64_t> sizes_of(int64_t total) {
    if (below(2) == 0) return {};
    std::vector<int64_t> sizes(ranks());
    for (int64_t element = 0; element < total; ++element) ++sizes[below(ranks())];
    return sizes;
  }
  Sharded shard_somehow(const Tensor& whole) {
    const int64_t axis = below(whole.dim());
    return dist::shard(whole, axis, sizes_of(whole.size(axis)));
  }

  // Its two sides come from two leaves, whose gradients are compared.
  std::pair<Tensor, Tensor> plain(const Shape& sizes) {
    const uint64_t seed = random_();
    whole_leaves_.push_back(numbers(sizes, seed).requires_grad_());
    spread_leaves_.push_back(numbers(sizes, seed).requires_grad_());
    return {whole_leaves_.back(), spread_leaves_.back()};
  }
  Pair fresh(const Shape& sizes) {
    const auto [whole, other] = plain(sizes);
    return {whole.clone(), shard_somehow(other)};
  }

  // Calls use(for the whole, for the ranks) with a number, a plain tensor or a sharded one.
  template <class Use>
  void with_value(const Shape& sizes, bool may_be_sharded, const Use& use) {
    const int64_t kind = below(may_be_sharded && !sizes.empty() ? 5 : 3);
    note("value", sizes, kind);
    if (kind == 0) {
      use(0.5, 0.5);
    } else if (kind < 3) {
      const auto [whole, other] = plain(sizes);
      use(whole, other);
    } else {
      const Pair value = fresh(sizes);
      use(value.whole, value.spread);
    }
  }

  Index basic_index(int64_t size) {
    const auto bound = [&] { return below(2) == 0 ? Bound() : Bound(below(2 * size + 3) - size - 1); };
    if (size > 0 && below(4) == 0) return below(2 * size) - size;
    if (below(2) == 0) return Slice();
    constexpr int64_t steps[] = {1, 2, 3, -1, -2};
    const Bound start = bound();
    const Bound stop = bound();
    return Slice(start, stop, steps[below(5)]);
  }
  std::vector<Index> basic_key(const Shape& sizes) {
    std::vector<Index> key;
    for (const int64_t size : sizes) {
      if (below(10) == 0) key.emplace_back(None);
      key.push_back(basic_index(size));
    }
    return key;
  }

  template <class Whole, class Spread>
  void read_or_write(const Pair& x, const Whole& whole_key, const Spread& spread_key) {
    const Shape picked = x.whole[whole_key].shape();
    if (below(3) == 0) {
      live_.push_back({x.whole[whole_key], x.spread[spread_key]});
      return;
    }
    const int64_t how = below(5);
    note("write", picked, how);
    with_value(smaller(picked), x.spread.axis().has_value(), [&](const auto& whole, const auto& spread) {
      if (how == 0) x.whole[whole_key] += whole;
      if (how == 1) x.whole[whole_key] *= whole;
      if (how > 1) x.whole[whole_key] = whole;
      if (how == 0) x.spread[spread_key] += spread;
      if (how == 1) x.spread[spread_key] *= spread;
      if (how > 1) x.spread[spread_key] = spread;
    });
  }

  void masked_step(const Pair& x) {
    const Shape sizes = x.whole.shape();
    const int64_t first = below(2) == 0 ? 0 : below(std::ssize(sizes));
    const int64_t end = below(2) == 0 ? std::ssize(sizes) : first + 1 + below(std::ssize(sizes) - first);
    const Tensor mask =
        numbers(Shape(sizes.begin() + first, sizes.begin() + end), random_()) > 0.8 * static_cast<double>(below(3) - 1);
    note("mask", mask.shape(), first);
    if (first == 0 && x.spread.axis() && below(2) == 0) {
      read_or_write(x, mask, shard_somehow(mask));
      return;
    }
    std::vector<Index> key;
    for (int64_t axis = 0; axis < first; ++axis) key.push_back(basic_index(sizes[axis]));
    key.emplace_back(mask);
    for (int64_t axis = end; axis < std::ssize(sizes); ++axis) key.push_back(basic_index(sizes[axis]));
    read_or_write(x, key, key);
  }

  void elementwise_step(const Pair& x) {
    const int64_t op = below(4);
    const Shape other = below(4) == 0 ? joined(length(), x.whole.shape()) : smaller(x.whole.shape());
    with_value(other, true, [&](const auto& whole, const auto& spread) {
      if (op == 0) live_.push_back({tanh(x.whole * whole), tanh(x.spread * spread)});
      if (op == 1) live_.push_back({whole - x.whole, spread - x.spread});
      if (op == 2) live_.push_back({where(x.whole > 0.1, x.whole, whole), where(x.spread > 0.1, x.spread, spread)});
      if (op == 3)
        live_.push_back({x.whole.masked_fill(x.whole < -0.1, whole), x.spread.masked_fill(x.spread < -0.1, spread)});
    });
  }
  static Shape joined(int64_t first, const Shape& rest) {
    Shape sizes = {first};
    for (const int64_t size : rest) sizes.push_back(size);
    return sizes;
  }

  template <class T>
  static T reduction(int64_t op, const T& x, const Axes& axes, bool keepdim) {
    switch (op) {
      case 0: return x.sum(axes, keepdim);
      case 1: return tanh(x).prod(axes, keepdim);
      case 2: return x.mean(axes, keepdim);
      case 3: return x.logsumexp(axes, keepdim);
      case 4: return x.var(axes, {.correction = 0, .keepdim = keepdim});
      case 5: return (x * x + 1).norm(2, axes, keepdim);
      // Rounding makes ties, which are exact on both sides.
      case 6: return (x - x.detach() + round(x.detach() + 0.123)).amax(axes, keepdim);
      default: return round(x + 0.123).argmin(axes, keepdim).to(float64);
    }
  }
  void reduction_step(const Pair& x) {
    Axes axes;
    for (int64_t axis = 0; axis < x.whole.dim(); ++axis) {
      if (below(2) == 0) axes.push_back(axis);
    }
    const int64_t op = below(x.whole.numel() == 0 ? 2 : 8);
    const bool keepdim = below(2) == 0;
    note("reduce", axes, op);
    live_.push_back({reduction(op, x.whole, axes, keepdim), reduction(op, x.spread, axes, keepdim)});
  }

  void product_step(const Pair& x) {
    const Shape own = x.whole.shape();
    const bool is_left = below(2) == 0;
    const int64_t inner = is_left || own.size() == 1 ? own[-1] : own[-2];
    Shape other = is_left ? Shape{inner, length()} : Shape{length(), inner};
    if (below(3) == 0) other = joined(own.size() > 2 && own[-3] != 1 ? own[-3] : 3, other);
    if (below(5) == 0) other = {inner};
    note("product", other, is_left ? 0 : 1);
    const Pair y = fresh(other);
    const Pair& a = is_left ? x : y;
    const Pair& b = is_left ? y : x;
    const int64_t gathered = below(4);
    const Sharded product = gathered == 0   ? matmul(a.spread.full(), b.spread)
                            : gathered == 1 ? matmul(a.spread, b.spread.full())
                                            : matmul(a.spread, b.spread);
    live_.push_back({matmul(a.whole, b.whole), product});
  }

  void take_step() {
    const Pair x = live_[below(2) == 0 ? live_.size() - 1 : below(std::ssize(live_))];
    const int64_t kind = below(x.whole.dim() == 0 ? 2 : 10);
    note("\nstep", x.whole.shape(), kind);
    note("split", {}, x.spread.axis().value_or(-1));
    if (kind == 0) {
      elementwise_step(x);
    } else if (kind < 3) {
      const std::vector<Index> key = basic_key(x.whole.shape());
      read_or_write(x, key, key);
    } else if (kind < 6) {
      masked_step(x);
    } else if (kind == 6) {
      reduction_step(x);
    } else if (kind == 7) {
      product_step(x);
    } else if (kind == 8) {
      const int64_t axis = below(x.whole.dim());
      live_.push_back({x.whole.clone(), x.spread.reshard(axis, sizes_of(x.whole.size(axis)))});
    } else {
      live_.push_back({x.whole.transpose(0, -1), x.spread.transpose(0, -1)});
    }
  }

  void compare_gradients(const Tensor& whole_loss, const Tensor& spread_loss, int orders) {
    const GradOptions options = {.create_graph = orders > 1, .materialize_grads = true};
    const std::vector<Tensor> wanted = grad(whole_loss, whole_leaves_, options);
    const std::vector<Tensor> found = grad(spread_loss, spread_leaves_, options);
    Tensor whole_next = whole_loss;
    Tensor spread_next = spread_loss;
    for (size_t i = 0; i < wanted.size(); ++i) {
      CHECK_SAME(found[i], wanted[i], tolerance);
      whole_next = whole_next + sin(wanted[i]).sum();
      spread_next = spread_next + sin(found[i]).sum();
    }
    if (orders > 1) compare_gradients(whole_next, spread_next, orders - 1);
  }

  void note(const char* what, const Shape& sizes, int64_t choice) {
    log_.append(what).append(" ").append(to_string(sizes)).append(" ").append(std::to_string(choice)).append("; ");
  }

  std::mt19937_64 random_;
  std::vector<Pair> live_;
  std::vector<Tensor> whole_leaves_, spread_leaves_;
  std::string log_;
};

}  // namespace

TEST_CASE("random programs on sharded tensors give the values and gradients of one process", "[dist]") {
  const char* wanted = std::getenv("INLAY_PROGRAMS");
  const int count = wanted != nullptr ? std::stoi(wanted) : 100;
  for (int seed = 0; seed < count; ++seed) {
    Program program(seed * 100 + ranks());
    INFO("seed " << seed);
    const std::string error = error_of([&] { program.run(); });
    INFO(program.log());
    CHECK(error == "");
  }
}
