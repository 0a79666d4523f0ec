// Memory of the program's own containers as tensors, and the other way round.
#include <inlay/all.h>

#include <span>

#include "testing.h"

using namespace inlay;
using namespace testing;

TEST_CASE("a vector and a span lend their memory, and borrow a tensor's") {
  std::vector<float> numbers = {1, -2, 3, -4, 5, -6};
  const Tensor t = from_blob(numbers.data(), {2, 3});
  t[t < 0] = 0;
  CHECK(numbers == std::vector<float>{1, 0, 3, 0, 5, 0});
  const std::span<const float> tail = std::span(numbers).subspan(4);
  CHECK_VALUES(from_blob(tail.data(), {tail.size()}), {5, 0});

  // A tensor can own a vector.
  auto owned = std::make_shared<std::vector<int32_t>>(3, 7);
  const std::weak_ptr<void> watched = owned;
  Tensor owner = from_blob(owned->data(), {3}, {.deleter = [owned] {}});
  owned.reset();
  CHECK_VALUES(owner, {7, 7, 7});
  owner = Tensor();
  CHECK(watched.expired());

  const Tensor mine = tensor({3.0, 1.0, 2.0});
  mine.with_data<float>([&](float* elements) { std::ranges::sort(std::span(elements, mine.numel())); });
  CHECK(std::ranges::equal(std::span(mine.data<const float>(), 3), std::vector{1, 2, 3}));
}

TEST_CASE("strides may be written in braces, and in every way that they could before") {
  int32_t numbers[] = {0, 1, 2, 3, 4, 5};
  const size_t rows = 2;
  const Values by_columns = {0, 2, 4, 1, 3, 5};
  CHECK_VALUES(from_blob(numbers, {2, 3}, {.strides = {1, rows}}), by_columns);
  CHECK_VALUES(from_blob(numbers, {2, 3}, {1, rows}), by_columns);
  CHECK_VALUES(from_blob(numbers + 4, {3}, {.strides = {-2}}), {4, 2, 0});
  CHECK_VALUES(from_blob(numbers + 1, {2}, {0}), {1, 1});
  CHECK_VALUES(from_blob(numbers, {2, 3}, {.strides = {{1, 2}}}), by_columns);
  CHECK_VALUES(from_blob(numbers, {2, 3}, {.strides = Shape{1, 2}}), by_columns);
  CHECK_VALUES(from_blob(numbers, {2, 3}, {.strides = {Shape{1, 2}}}), by_columns);
  CHECK_VALUES(from_blob(numbers, {2, 3}, {.strides = std::vector<int>{1, 2}}), by_columns);
  CHECK_VALUES(from_blob(numbers, {2}, {.strides = {}}), {0, 1});
  CHECK_VALUES(from_blob(numbers, {2}, {}), {0, 1});
  CHECK_VALUES(from_blob(static_cast<void*>(numbers), {2}, {int32}), {0, 1});
  CHECK_ERROR(from_blob(numbers, {2, 3}, {1}), "[1]", "[2, 3]");
}

TEST_CASE("read-only memory is never written") {
  static constexpr float constants[] = {1, 2, 3, 4};  // a write would be a segmentation fault
  static constexpr bool flags[] = {true, false};
  CHECK(from_blob(flags, {2}).dtype() == bool_);
  const Tensor t = from_blob(constants, {2, 2});
  const Tensor untyped = from_blob(static_cast<const void*>(constants), {2, 2}, {.dtype = float32});
  const Tensor pair = tensor({0, 1});

  for (const Tensor& whole :
       {t, untyped.detach(), t.t(), t["::-1"].reshape({2, 2}), t.flatten().unflatten(0, {2, 2})}) {
    if (whole.data<const float>() < constants || whole.data<const float>() >= std::end(constants)) continue;  // a copy
    const Tensor row = whole[0];
    const std::function<void()> writes[] = {[&] { whole[whole > 1] = 0; },
                                            [&] { whole[whole > 1] += 1; },
                                            [&] { whole[whole > 1] = whole[whole > 1] * 2; },
                                            [&] { whole[pair] = 0; },
                                            [&] { whole[0] = 0; },
                                            [&] { whole += exp(whole); },
                                            [&] { whole.clamp_(0, 1); },
                                            [&] { whole.sqrt_(); },
                                            [&] {
                                              whole.index_add_(0, pair, ones({2, 2}));
                                            },
                                            [&] { row.scatter_reduce_(0, pair, ones({2}), "amax"); },
                                            [&] { whole.data<float>(); },
                                            [&] { whole.with_data<float>([](float*) {}); },
                                            [&] {
                                              nn::batch_norm(ones({3, 2}), row, ones({2}), {}, {}, true);
                                            },
                                            [&] {
                                              const Tensor parameter = whole.detach().requires_grad_();
                                              parameter.sum().backward();
                                              SGD({parameter}, {.lr = 1}).step();
                                            },
                                            [&] {
                                              nn::Linear layer(2, 2);
                                              layer.weight = whole;
                                              layer.load_state_dict(nn::Linear(2, 2).state_dict());
                                            },
                                            [&] {
                                              const Tensor parameter = ones({2, 2}, {.requires_grad = true});
                                              parameter.set_grad(whole);
                                              nn::clip_grad_norm_({parameter}, 0.1);
                                            }};
    for (const auto& write : writes) {
      CAPTURE(&write - writes);
      CHECK(missing(error_of(write), {"read-only"}) == "");
    }
  }

  // As a gradient, or as the start of a backward pass, it is added to elsewhere.
  const Tensor x = ones({2, 2}, {.requires_grad = true});
  x.set_grad(t);
  const Tensor y = x * 1;
  y[0] = 0;
  y.backward(from_blob(constants, {2, 2}));
  CHECK_VALUES(x.grad(), {1, 2, 6, 8});
  CHECK_VALUES(t.clone().add_(1), {2, 3, 4, 5});
}

TEST_CASE("memory that was borrowed through a pointer to const may overlap its lender") {
  for (const int64_t size : {int64_t{4}, 2 * fusion_threshold() + 4096}) {
    const Tensor old = arange(size, on());
    const Tensor all = ones({size}, on(bool_));
    const std::function<void(const Tensor&, const Tensor&)> writes[] = {
        [](const Tensor& t, const Tensor& reversed) { t[Ellipsis] = reversed; },
        [](const Tensor& t, const Tensor& reversed) { t += reversed; },
        [&](const Tensor& t, const Tensor& reversed) { t[all] = reversed; },
        [&](const Tensor& t, const Tensor& reversed) { t[t >= 0] += reversed; },
        [&](const Tensor& t, const Tensor& reversed) { t[arange(size)] = reversed; }};
    for (const auto& write : writes) {
      CAPTURE(size, &write - writes);
      const Tensor t = old.clone();
      const Tensor expected = old.clone();
      write(t, from_blob(t.data<const float>() + size - 1, {size}, {.device = device(), .strides = {-1}}));
      write(expected, old.flip(0));
      CHECK(equal(t, expected));
    }
  }
}

TEST_CASE("a stream is for a GPU") {
  CHECK_ERROR(with_data_on<float>(nullptr, ones({2}), [](float*) {}), "with_data_on", "no streams", "sharing_test.cpp");
}
