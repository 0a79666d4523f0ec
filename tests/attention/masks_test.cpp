// Attention over many blocks, under every kind of mask.
#include <inlay/functional.h>

#include <cmath>

#include "compositions.h"
#include "wider.h"

using namespace inlay;
using namespace testing;

namespace {

Tensor attend(const Tensors& x, const Tensor& mask, bool is_causal = false) {
  return nn::scaled_dot_product_attention(x[0], x[1], x[2], mask, 0, is_causal);
}

// With all its scores at once.
Tensor by_definition(const Tensors& x, const Tensor& mask, bool is_causal) {
  const auto for_each_head = [&](const Tensor& t) { return t.repeat_interleave(x[0].size(1) / t.size(1), 1); };
  Tensor scores = matmul(x[0], for_each_head(x[1]).transpose()) / std::sqrt(x[0].size(-1));
  if (mask.defined()) scores = mask.dtype() == bool_ ? scores.where(mask, -INFINITY) : scores + mask;
  if (is_causal) scores = scores.masked_fill(ones({x[0].size(2), x[1].size(2)}, on(bool_)).triu(1), -INFINITY);
  return matmul(masked_softmax(scores, scores == -INFINITY), for_each_head(x[2]));
}

Tensor window_of(int64_t width, int64_t queries, int64_t keys) {
  return ones({queries, keys}, on(bool_)).tril().triu(1 - width);
}

bool agree(const Tensors& a, const Tensors& b) {
  return std::ranges::equal(
      a, b, [](const Tensor& x, const Tensor& y) { return allclose(x, y, {.rtol = 1e-4, .atol = 1e-5}); });
}

}  // namespace

TEST_CASE("attention and its gradients agree with the definition under every kind of mask") {
  manual_seed(1);
  const bool is_host = device() == Device();
  for (const auto& [queries, keys] :
       {std::pair<int64_t, int64_t>{3, 70}, {70, 9}, {is_host ? 150 : 9, is_host ? 301 : 20}}) {
    // The queries have their heads last but one in memory, as a projection leaves them.
    const Tensors x = {randn({2, queries, 4, 10}, on()).transpose(1, 2), randn({2, 2, keys, 10}, on()),
                       randn({2, 2, 7, keys}, on()).transpose()};
    const Tensor random = rand({2, 4, queries, keys}, on());
    const Tensors masks = {Tensor(),
                           window_of(20, queries, keys),
                           random > 0.5,
                           (random[{":", ":1", ":1"}] > 0.9),    // padding
                           (random[{0, ":", ":", ":1"}] > 0.3),  // whole rows
                           random[0].where(window_of(60, keys, queries).t(), -INFINITY)};
    for (size_t kind = 0; kind < masks.size(); ++kind) {
      const bool is_causal = (kind + queries) % 2 == 0;
      CAPTURE(queries, keys, kind, is_causal);
      const Tensors want =
          with_gradients([&](const Tensors& t) { return by_definition(t, masks[kind], is_causal); }, x);
      for (const bool composes : {false, true}) {
        const OnlyCompositions declined(composes);
        CHECK(agree(with_gradients([&](const Tensors& t) { return attend(t, masks[kind], is_causal); }, x), want));
      }
    }
  }
}

TEST_CASE("what a mask forbids reaches nothing, and a row with nothing allowed gives zeros") {
  manual_seed(2);
  for (const int64_t queries : {2, 80}) {
    const Tensors clean = {randn({1, 1, queries, 4}, on()), randn({1, 1, 90, 4}, on()), randn({1, 1, 90, 4}, on())};
    const Tensor allowed = ones({queries, 90}, on(bool_));
    allowed[{":", "5::7"}] = false;
    allowed[1] = false;
    const Tensors flawed = {clean[0].clone(), clean[1].clone(), clean[2].clone()};
    flawed[0][{0, 0, 1}] = NAN;
    flawed[1][{0, 0, "5::14"}] = NAN;
    flawed[2][{0, 0, "12::14"}] = INFINITY;
    for (const Tensor& mask : {allowed, where(allowed, 0, -INFINITY)}) {
      const auto masked = [&](const Tensors& x) { return attend(x, mask); };
      const Tensors got = with_gradients(masked, flawed);
      CHECK(agree(got, with_gradients(masked, clean)));
      CHECK_VALUES(got[0][{0, 0, 1}], {0, 0, 0, 0});
    }
  }
}

TEST_CASE("a NaN reaches the queries that may see it, and no gradient if they have none") {
  const Tensor value = ones({20, 2}, on());
  value[15] = NAN;
  const Tensor key = ones({20, 2}, on()).requires_grad_();
  const Tensor out = attend({key, key, value.requires_grad_()}, {}, true);
  CHECK(equal(out.isnan().all(1), arange(20, on(int64)) >= 15));
  for (const Tensor& gradient : grad(out[":15"].sum(), {key, value})) CHECK(gradient.isfinite().all().item<bool>());
}

TEST_CASE("attention takes memory in proportion to the length, forward and backward") {
  for (const bool composes : {false, true}) {
    const OnlyCompositions declined(composes);
    const auto bytes_for = [](int64_t length) {
      const Tensor x = randn({1, 2, length, 4}, {.requires_grad = true});
      const Tensor mask = ones({length, length}, {bool_}).tril().triu(-length / 2);
      const int64_t before = memory_stats().current_bytes;
      reset_peak_memory();
      attend({x, x, x}, mask).sum().backward();
      return memory_stats().peak_bytes - before;
    };
    CHECK(bytes_for(2048) < 2.5 * bytes_for(1024));
    CHECK(bytes_for(2048) < 2 * 2048 * 2048 * 4 / 2);
  }
}

TEST_CASE("attention in parts is the same as at once, and drops the same scores in both passes") {
  manual_seed(3);
  const Tensors x = {randn({1, 4, 300, 3}, {float64}), randn({1, 2, 310, 3}, {float64}),
                     randn({1, 2, 310, 3}, {float64})};
  const Tensor documents = (arange(300).unsqueeze(1) / 100).floor() == (arange(310) / 80).floor();
  documents["220:"] = false;
  CHECK(agree(with_gradients([&](const Tensors& t) { return attend(t, documents); }, x),
              with_gradients([&](const Tensors& t) { return by_definition(t, documents, false); }, x)));

  // The result is linear in the values, so it is their product with their gradient.
  const Tensor value = x[2].detach().requires_grad_();
  const Tensor total = nn::scaled_dot_product_attention(x[0], x[1], value, {}, 0.5, true).sum();
  CHECK(allclose((grad(total, {value})[0] * value).sum(), total));
  CHECK_FALSE(allclose(total, attend(x, {}, true).sum()));
}
