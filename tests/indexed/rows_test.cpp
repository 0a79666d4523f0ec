// gather and the scatters along the last axis of many rows. An int32 index takes the general way.
#include <inlay/all.h>

#include "testing.h"

using namespace inlay;
using namespace testing;

TEST_CASE("gather and scatter within rows agree with the general way, for any dtype and layout") {
  manual_seed(1);
  for (const DType dtype : {bool_, int8, uint16, int64, bfloat16, float32, complex128}) {
    for (const int64_t picks : {1, 7, 90}) {
      const auto some = [&](const Shape& shape) { return randint(0, 4, shape, on(int64)).to(dtype).clone(); };
      const Tensor index = randint(0, 11, {3, 6, picks}, on(int64));
      const Tensor narrow = index.to(int32);
      const Tensor source = some({4, 6, 2 * picks})[{Ellipsis, "::-2"}];
      for (const Tensor& x :
           std::vector<Tensor>{some({3, 6, 11}), some({11, 3, 6}).permute({1, 2, 0}),
                               some({3, 7, 22})[{"::-1", "1:", "::2"}], some({11}).expand({3, 6, 11})}) {
        CAPTURE(dtype, picks, x.strides());
        CHECK(equal(x.gather(2, index), x.gather(2, narrow)));
        CHECK(equal(x.scatter(2, index, source), x.scatter(2, narrow, source)));
        CHECK(equal(x.scatter(2, index, 1), x.scatter(2, narrow, 1)));
        CHECK(equal(x.scatter_add(2, index, source), x.scatter_add(2, narrow, source)));
        if (dtype == bool_ || is_complex(dtype)) continue;
        for (const char* reduce : {"sum", "mean", "prod", "amin"})
          CHECK(equal(x.scatter_reduce(2, index, source, reduce, false),
                      x.scatter_reduce(2, narrow, source, reduce, false)));
      }
    }
  }
}

TEST_CASE("a scatter within rows writes through a view, into few cells, and over its own index") {
  manual_seed(2);
  const Tensor index = randint(0, 90, {20, 2}, on(int64));
  const Tensor source = randn({20, 2}, on());
  const Tensor turned = zeros({90, 20}, on()).t();
  turned.scatter_add_(1, index, source);
  CHECK(equal(turned, zeros({20, 90}, on()).scatter_add(1, index.to(int32), source)));
  CHECK(equal(turned.scatter_reduce(1, index, source, "amax"),
              turned.scatter_reduce(1, index.to(int32), source, "amax")));

  const Tensor own = randint(0, 9, {20, 9}, on(int64));
  const Tensor expected = own.scatter(1, own.to(int32), 1'000'000);
  CHECK(equal(own.scatter_(1, own, 1'000'000), expected));
}

TEST_CASE("an index that leaves its row is refused, and nothing is written") {
  const Tensor x = zeros({20, 5}, on());
  const Tensor index = zeros({20, 2}, on(int64));
  for (const int64_t wrong : {5, -1}) {
    index[{7, 1}] = wrong;
    CHECK_ERROR(x.gather(1, index), std::to_string(wrong), "axis 1");
    CHECK_ERROR(x.scatter_(1, index, 1), std::to_string(wrong), "axis 1");
    CHECK_VALUES(x.sum(), {0});
  }
}

TEST_CASE("gather and scatter within rows have gradients, at the index that they were given, and can be batched") {
  manual_seed(3);
  const Tensor index = randint(0, 3, {16, 2}, on(int64));
  const Tensor x = randn({16, 3}, on(float64));
  const auto both = [&](const Tensor& t) { return t.scatter(1, index, t.gather(1, index.flip(0).clone()).sin()); };
  CHECK(gradcheck(both, {x}, {.forward = true}).message == "");
  CHECK(equal(vmap(both)(stack({x, 2 * x})), stack({both(x), both(2 * x)})));

  const Tensor tracked = x.clone().requires_grad_();
  const Tensor expected = zeros_like(x).scatter_add(1, index, 1);
  const Tensor total = tracked.gather(1, index).sum();
  index.fill_(1000);
  CHECK(equal(grad(total, {tracked})[0], expected));
}
