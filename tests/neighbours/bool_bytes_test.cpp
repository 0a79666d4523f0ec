// Bools whose true bytes are not 1, as Pillow and OpenCV give them. See Note [Bool bytes].
#include <inlay/all.h>

#include "fused/fusing.h"
#include "scratch.h"

using namespace inlay;
using namespace testing;

namespace {

// Rows of 0 and of true bytes of every kind.
Tensor bytes_of(int64_t columns) {
  const Tensor kinds = make({255, 0, 2, 1, 0, 128, 254}, uint8);
  Tensor bytes = kinds[arange(4 * columns) * 5 % 11 % 7].reshape({4, columns}).clone();
  bytes[1] = 0;
  bytes[3].clamp_(2, 255);
  return bytes;
}

Tensor as_bools(const Tensor& bytes) {
  return from_blob(bytes.data<void>(), bytes.shape(), {.dtype = bool_, .device = bytes.device()});
}

using Use = std::function<Tensor(const Tensor& m, const Tensor& x)>;
#define USE(...)                                                                                                 \
  {                                                                                                              \
#__VA_ARGS__,                                                                                                \
        []([[maybe_unused]] const Tensor& m, [[maybe_unused]] const Tensor& x) -> Tensor { return __VA_ARGS__; } \
  }

Tensor after(const Tensor& t, const std::function<void(const Tensor&)>& write) {
  write(t);
  return t;
}

Tensor attend(const Tensor& mask, const Tensor& x) {
  const Tensor keys = sin(x.t());
  return nn::scaled_dot_product_attention(keys[":4"].unsqueeze(0), keys.unsqueeze(0), keys.unsqueeze(0), mask);
}

std::vector<std::pair<const char*, Use>> uses() {
  return {USE(m.to(uint8)),
          USE(m.to(float16)),
          USE(m.to(complex64)),
          USE(m.t().to(int64)),
          USE(x * m),
          USE(m[{0, 0}] * x),
          USE(~m),
          USE(m & (x > 2)),
          USE(m | m.flip(1)),
          USE(m ^ m[0]),
          USE(m + m.flip(0)),
          USE(m * m.flip(1)),
          USE(m == true),
          USE(m != m.flip(1)),
          USE(m < m.flip(1)),
          USE(minimum(m, m.flip(1))),
          USE(m.logical_not()),
          USE(m.sum()),
          USE(m.sum(0)),
          USE(m.sum(1)),
          USE(m.count_nonzero()),
          USE(m.any(1)),
          USE(m.all(0)),
          USE(m[3].all()),
          USE(m.max()),
          USE(m.argmax()),
          USE(m[3].argmin()),
          USE(m.argmax(0)),
          USE(m.argmin(1)),
          USE(m.cumsum(1)),
          USE(m.prod(1)),
          USE(m.cummax(1).indices),
          USE(m.argsort()),
          USE(m.unique().values),
          USE(m.diff()),
          USE(m.nonzero()),
          USE(x[m]),
          USE(x.t()[m.t()]),
          USE(x[~m]),
          USE(x[m].sum()),
          USE(x[m[{":", 0}]]),
          USE(x[m[{0, 0}]]),
          USE(where(m, x, 0)),
          USE(where(m, x.to(int8), 0)),
          USE(where(m, x.to(int16), 0)),
          USE(where(m[{":", ":1"}], x, -x)),
          USE(x.masked_fill_(m, 0)),
          USE(x.t().masked_fill_(m.t(), 0)),
          USE(x.masked_fill_(m[{":", ":1"}], 0)),
          USE(x.masked_scatter_(m, -x)),
          USE(after(x, [&](const Tensor& y) { y[m] += 1; })),
          USE(slope([&](const Tensor& v) { return x.masked_fill(m, v) * x; }, x[{0, 0}])),
          USE(masked_softmax(x, m)),
          USE(attend(m, x)),
          USE(m.clone().sum()),
          USE(cat({m, m}).sum()),
          USE(m[arange(3)].sum()),
          USE(m[x > 2].sum()),
          USE(m.mul_(x > 2)),
          USE(after(m, [&](const Tensor& k) { k[x > 2] *= true; })),
          USE(m.index_put_(tensor({0, 0}), m[3], true)),
          USE(m.index_put_(tensor({1}), m[{0, 0}], true))};
}

}  // namespace

TEST_CASE("any bool byte but 0 is true", "[device]") {
  for (const int64_t columns : {5, 272}) {
    for (const int64_t elements : {int64_t{0}, never}) {
      const Threshold threshold(elements);
      for (const auto& [text, use] : uses()) {
        CAPTURE(columns, elements, text);
        const Tensor bytes = bytes_of(columns);
        const Tensor on_host = bytes.to("cpu");  // an upload keeps them as they are
        const Tensor x = arange(4 * columns, on()).reshape({4, columns}) % 11;
        const Tensor expected = use(bytes != 0, x.clone()).to(float64);
        CHECK(differences(use(as_bools(on_host).to(device()), x.clone()).to(float64), values(expected), 1e-6) == "");
      }
    }
  }
}

TEST_CASE("a long mask of other bytes is counted and searched") {
  const Tensor bytes = full({100'000}, 2, on(uint8));
  const Tensor mask = as_bools(bytes);
  CHECK_VALUES(stack({mask.sum(), mask.all().to(int64), mask.argmax()}), {100'000, 1, 0});
  bytes[90'000] = 255;
  bytes[70'000] = 0;
  CHECK_VALUES(stack({mask.sum(), mask.all().to(int64), mask.argmax(), mask.argmin()}), {99'999, 0, 0, 70'000});
}

TEST_CASE("other bool bytes are left to their owner, and reach no file or C++ bool") {
  const Tensor bytes = make({255, 0, 2}, uint8);
  const Tensor mask = as_bools(bytes);
  CHECK(mask.to_vector<bool>() == std::vector{true, false, true});
  CHECK(static_cast<int>(mask[2].item<bool>()) == 1);
  CHECK(to_string(mask) == to_string(bytes != 0));
  const Scratch scratch;
  save_safetensors(scratch / "out", {{"mask", mask}});
  CHECK(contents(scratch / "out").ends_with(std::string("\1\0\1", 3)));
  mask[1] = true;
  CHECK_VALUES(bytes, {255, 1, 2});
}
