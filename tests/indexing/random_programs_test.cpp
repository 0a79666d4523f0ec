// Seeded random programs of views, subscripts and overlapping writes, some of them invalid.
#include <algorithm>
#include <numeric>
#include <random>

#include "reference.h"
#include "testing.h"

using namespace inlay;
using namespace reference;
using namespace testing;

namespace {

using Kind = Item::Kind;

class Dice {
 public:
  explicit Dice(uint64_t seed) : random_(seed) {}
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }
  bool one_in(int64_t n) { return between(1, n) == 1; }
  template <class T>
  T any_of(const std::vector<T>& items) {
    return items[between(0, std::ssize(items) - 1)];
  }

  Sizes shape(int64_t max_rank) {
    Sizes sizes(between(0, max_rank));
    for (int64_t& size : sizes) size = one_in(30) ? 0 : between(1, 4);
    return sizes;
  }
  // A shape that broadcasts to this one.
  Sizes shrunk(Sizes sizes) {
    if (one_in(3)) sizes.erase(sizes.begin(), sizes.begin() + between(0, std::ssize(sizes)));
    for (int64_t& size : sizes) size = one_in(4) ? 1 : size;
    return sizes;
  }
  Sizes permutation(size_t rank) {
    Sizes axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    for (int64_t i = 1; i < std::ssize(axes); ++i) std::swap(axes[i], axes[between(0, i)]);
    return axes;
  }
  Grid<double> grid(const Sizes& sizes, int64_t low, int64_t high) {
    Grid<double> out{sizes, std::vector<double>(count(sizes))};
    for (double& item : out.items) item = static_cast<double>(between(low, high));
    return out;
  }

  // Valid more often than not.
  std::vector<Item> key(const Sizes& sizes, bool basic) {
    std::vector<Item> items;
    const Sizes picks = shape(2);
    for (size_t axis = 0; (axis < sizes.size() && !one_in(5)) || one_in(30);) {
      const int64_t size = (axis < sizes.size() ? sizes[axis] : 1) + (one_in(40) ? 1 : 0),
                    last = std::max<int64_t>(size - 1, 0);
      const auto bound = [&] { return one_in(2) ? std::nullopt : std::optional(between(-size - 2, size + 2)); };
      Item item{any_of<Kind>({Kind::integer, Kind::slice, Kind::slice, Kind::new_axis})};
      if (!basic && one_in(2)) item.kind = one_in(2) ? Kind::integers : Kind::mask;
      if (one_in(10)) item.kind = Kind::ellipsis;
      item.integer = between(-size, last), item.start = bound(), item.stop = bound();
      item.step = one_in(100) ? 0 : any_of<int64_t>({1, 1, 2, -1, -2});
      if (item.kind == Kind::integers) item.array = grid(shrunk(picks), -size, last);
      if (item.kind == Kind::mask) {
        const Sizes spans[] = {{size}, {size}, {size, axis + 1 < sizes.size() ? sizes[axis + 1] : 1}, {}};
        item.array = grid(spans[between(0, 3)], 0, 1);
      }
      axis += item.kind == Kind::mask ? item.array.shape.size() : item.kind == Kind::new_axis ? 0 : 1;
      items.push_back(item);
    }
    return items;
  }

 private:
  std::mt19937_64 random_;
};

Tensor tensor_of(const Grid<double>& grid, DType dtype) {
  return tensor(grid.items).reshape(grid.shape).to(dtype).to(device());
}

Sizes sizes_of(const Tensor& t) {
  const Shape shape = t.shape();
  return {shape.begin(), shape.end()};
}

std::vector<Index> indices_of(const std::vector<Item>& key, DType integers) {
  const auto bound = [](std::optional<int64_t> n) { return n ? Bound(*n) : Bound(); };
  std::vector<Index> indices;
  for (const Item& item : key) {
    switch (item.kind) {
      case Kind::integer: indices.emplace_back(item.integer); break;
      case Kind::slice: indices.emplace_back(Slice(bound(item.start), bound(item.stop), bound(item.step))); break;
      case Kind::new_axis: indices.emplace_back(None); break;
      case Kind::ellipsis: indices.emplace_back(Ellipsis); break;
      default: indices.emplace_back(tensor_of(item.array, item.kind == Kind::mask ? bool_ : integers));
    }
  }
  return indices;
}

struct Pair {
  Tensor real;
  Model model;
};

// Runs each step on inlay and on the model. Every value stays a small integer, which every dtype holds exactly.
class Program {
 public:
  explicit Program(uint64_t seed) : dice_(seed), dtype_(dice_.any_of(all_dtypes())) {
    live_ = {fresh(dice_.shape(4), dtype_)};
  }

  void step() {
    const Pair target = dice_.any_of(live_);
    const int64_t choice = dice_.between(0, 9);
    INFO("choice " << choice << " on " << target.real);
    if (choice == 0) {
      permute_axes(target);
    } else if (choice < 4) {
      read(target);
    } else if (choice < 8) {
      write(target);
    } else {
      masked_op(target);
    }
    for (const auto& [real, model] : live_) {
      REQUIRE(real.shape() == Shape(model.cells.shape));
      REQUIRE(values(real) == model.values().items);
    }
  }
  int accepted = 0, refused = 0;

 private:
  Pair fresh(const Sizes& shape, DType dtype) {
    const Grid<double> grid = dice_.grid(shape, 0, dtype == bool_ ? 1 : 3);
    return {tensor_of(grid, dtype), Model::of(grid)};
  }
  // Often a tensor of the program, so that it overlaps the target.
  Pair operand(const Sizes& shape, DType dtype) {
    Pair old = dice_.any_of(live_);
    if (dtype == dtype_ && (old.model.cells.shape == shape || dice_.one_in(6))) return old;
    return fresh(dice_.one_in(15) ? dice_.shape(3) : dice_.shrunk(shape), dtype);
  }
  // The model must throw before it changes anything.
  void both(const std::function<void()>& model, const std::function<void()>& real) {
    bool is_valid = true;
    try {
      model();
    } catch (const Refused&) {
      is_valid = false;
    }
    ++(is_valid ? accepted : refused);
    const std::string error = error_of(real);
    INFO(error);
    REQUIRE(error.empty() == is_valid);
  }

  void permute_axes(const Pair& of) {
    const Sizes axes = dice_.permutation(of.model.cells.shape.size());
    live_.push_back({of.real.permute(axes), {of.model.storage, permute(of.model.cells, axes)}});
  }

  void read(const Pair& from) {
    const auto key = dice_.key(from.model.cells.shape, dice_.one_in(2));
    const auto indices = indices_of(key, dice_.any_of<DType>({int8, int16, int32, int64}));
    const bool is_copy = std::ranges::any_of(key, [](const Item& item) { return item.kind >= Kind::integers; });
    Model model;
    both([&] { model = {from.model.storage, subscript(from.model.cells, key)}; }, [&] { (void)from.real[indices]; });
    if (!model.storage || model.cells.shape.size() > 6) return;
    const Tensor real = from.real[indices];
    if (is_copy) model = Model::of(model.values());
    if (is_copy && dice_.one_in(2)) write(from);  // while the read is still lazy
    live_.push_back({real, model});
  }

  void write(const Pair& target) {
    const auto key = dice_.key(target.model.cells.shape, dice_.one_in(3));
    const auto indices = indices_of(key, int64);
    Grid<int64_t> cells;
    try {
      cells = subscript(target.model.cells, key);
    } catch (const Refused&) {
      return both([] { throw Refused(); }, [&] { target.real[indices] = 1; });
    }
    std::vector<double>& storage = *target.model.storage;
    const bool is_number = dice_.one_in(3);
    const Pair value = is_number ? fresh({}, dtype_) : operand(cells.shape, dtype_);
    const Operand given = is_number ? Operand(value.real.item<int>()) : Operand(value.real);
    const auto is_small = [](const std::vector<double>& items) {
      return std::ranges::all_of(items, [](double x) { return x < 4; });
    };
    const bool can_add =
        dtype_ > DType::int4 && is_small(storage) && is_small(*value.model.storage) && cells.items.size() < 40;
    enum How { assign, compound, accumulate };
    const How how = !can_add || dice_.one_in(2) ? assign : dice_.one_in(2) ? compound : accumulate;
    both(
        [&] {
          Grid<double> items = value.model.values();
          while (how != compound && items.shape.size() > cells.shape.size() && items.shape[0] == 1)
            items.shape.erase(items.shape.begin());
          items = broadcast(items, cells.shape);
          const std::vector<double> before = storage;
          for (size_t i = 0; i < items.items.size(); ++i) {
            const int64_t cell = cells.items[i];
            storage[cell] = items.items[i] + (how == compound ? before[cell] : how == accumulate ? storage[cell] : 0);
          }
        },
        [&] {
          if (how == assign) target.real[indices] = given;
          if (how == compound) target.real[indices] += given;
          if (how == accumulate) target.real.index_put_(indices, given, true);
        });
  }

  void masked_op(const Pair& target) {
    const Grid<int64_t>& cells = target.model.cells;
    const bool scatters = dice_.one_in(2);
    const Pair mask = operand(cells.shape, bool_);
    const Pair value = scatters && dice_.one_in(2) ? fresh({count(cells.shape)}, dtype_) : operand(cells.shape, dtype_);
    both(
        [&] {
          const auto set = broadcast(mask.model.values(), cells.shape).items;
          const auto items = scatters ? value.model.values().items : broadcast(value.model.values(), cells.shape).items;
          if (std::ranges::count(set, 1.0) > std::ssize(items)) throw Refused();
          for (size_t i = 0, next = 0; i < set.size(); ++i)
            if (set[i] != 0) target.model.storage->at(cells.items[i]) = items[scatters ? next++ : i];
        },
        [&] {
          if (scatters) target.real.masked_scatter_(mask.real, value.real);
          if (!scatters) target.real.masked_fill_(mask.real, value.real);
        });
  }

  Dice dice_;
  DType dtype_;
  std::vector<Pair> live_;
};

// Which steps of the program below must be refused, worked out from shapes by the model.
class Predictor {
 public:
  Predictor(const Tensor& target, const std::vector<Item>& key, const Tensor& other)
      : shape_(sizes_of(target)),
        other_(sizes_of(other)),
        loses_imaginary_part_(is_complex(other.dtype()) && !is_complex(target.dtype())) {
    const Shape strides = target.strides();
    for (size_t axis = 0; axis < shape_.size(); ++axis)
      is_expanded_ |= strides[axis] == 0 && shape_[axis] > 1 && count(shape_) > 0;
    try {
      picked_ = subscript(Grid<int64_t>{shape_, Sizes(count(shape_))}, key).shape;
    } catch (const Refused&) {
      picked_.reset();
    }
  }

  bool can_combine() const { return common(shape_, other_).has_value(); }
  bool can_expand(const Sizes& to) const { return common(shape_, to) == to; }
  bool can_read() const { return picked_.has_value(); }
  bool can_write() const { return can_read() && !is_expanded_; }
  bool can_update() const { return can_write() && !loses_imaginary_part_ && common(other_, *picked_) == picked_; }
  bool can_assign() const {
    if (!can_write()) return false;
    Sizes value = other_;
    while (value.size() > picked_->size() && value[0] == 1) value.erase(value.begin());
    return common(value, *picked_) == picked_;
  }

 private:
  static std::optional<Sizes> common(const Sizes& a, const Sizes& b) try {
    return common_shape(a, b);
  } catch (const Refused&) {
    return std::nullopt;
  }

  Sizes shape_;
  Sizes other_;
  bool loses_imaginary_part_;
  bool is_expanded_ = false;
  std::optional<Sizes> picked_;
};

// The same program for the same seed, whatever the values. Each step must be refused if and only if the model says so.
std::vector<Tensor> differentiable_program(uint64_t seed, const Tensor& x, const Tensor& w) {
  Dice dice(seed);
  // The second is a root whose strides are not row-major, so its views have windows that differ from their layouts.
  const Tensor unusual = zeros_like(x.transpose()).transpose().detach();
  std::vector<Tensor> live = {x, unusual.copy_(x * w)};
  for (int step = 0; step < 7; ++step) {
    const Tensor t = dice.any_of(live);
    const Tensor other = dice.one_in(2) ? w : dice.any_of(live);
    const std::vector<Item> items = dice.key(sizes_of(t), dice.one_in(2));
    const auto key = indices_of(items, int64);
    const Sizes axes = dice.permutation(t.dim());
    const Predictor model(t, items, other);
    const bool complex = is_complex(t.dtype());
    const std::pair<bool, std::function<void()>> steps[] = {
        {true, [&] { live.push_back(t.permute(axes)); }},
        {true, [&] { live.push_back(t.permute(axes).reshape({-1})); }},
        {model.can_combine(), [&] { live.push_back(sin(t) * other); }},
        {complex || model.can_expand({2, 2, 3}),
         [&] {
           live.push_back(complex ? imag(t) : t.expand({2, 2, 3}));
         }},
        {model.can_assign(), [&] { t[key] = other; }},
        {model.can_update(), [&] { t[key] *= other; }},
        {model.can_write(), [&] { t[key] = exp(t[key] / 4); }},
        {model.can_assign(), [&] { t.index_put_(key, other, true); }},
        {model.can_read(), [&] { live.push_back(t[key]); }},
        {model.can_read(), [&] { live.push_back(t[key]); }}};
    const int64_t choice = dice.between(0, 9);
    const std::string error = error_of(steps[choice].second);
    INFO("step " << step << ", choice " << choice << ": " << error);
    REQUIRE(error.empty() == steps[choice].first);
  }
  return live;
}

}  // namespace

TEST_CASE("random programs give the reference's answer, or throw and change nothing") {
  int accepted = 0, refused = 0;
  for (uint64_t seed = 0; seed < 400; ++seed) {
    INFO("seed " << seed);
    Program program(seed);
    for (int step = 0; step < 10; ++step) program.step();
    accepted += program.accepted, refused += program.refused;
  }
  CHECK(accepted > 2000);
  CHECK(refused > 200);
}

TEST_CASE("random programs of views and writes have right gradients at both orders") {
  // A GPU reports a bad index late, and leaves that op's graph unusable, unless it is made to wait.
  const bool is_gpu = device().type() == Device::Type::cuda;
  if (is_gpu) set_cuda_blocking(true);
  for (uint64_t seed = 0; seed < (is_gpu ? 20 : 100); ++seed) {
    INFO("seed " << seed);
    const Tensor real_x = make({{0.3, -0.7, 0.2}, {0.9, 0.5, -0.4}}), w = make(0.6);
    const Tensor x = seed % 2 == 0 ? real_x : real_x * std::complex(0.8, 0.3);
    const auto program = [&](Tensor a, Tensor b) { return differentiable_program(seed, a, b); };
    CHECK(gradcheck(program, {x, w}, {.order = 2, .fast = true}).message == "");
  }
  if (is_gpu) set_cuda_blocking(false);
}
