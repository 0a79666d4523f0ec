// Past 2^31 elements, which CTest runs once, and past 2^32, which needs about 14 GB: inlay_tests "[huge]".
#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

using Integers = std::vector<int64_t>;
constexpr int64_t n = (int64_t{1} << 32) + 4096, middle = (int64_t{1} << 31) + 1, late = n - 5;

Integers integers(const Tensor& t) { return t.to_vector<int64_t>(); }

// Each check leaves the tensor zero again.
void check_sparse_mask(const Tensor& t, const Tensor& mask) {
  const Tensor places = make({int64_t{3}, middle, late});
  mask[places] = true;
  CHECK(integers(mask.nonzero()) == Integers{3, middle, late});
  CHECK(mask.count_nonzero().item<int64_t>() == 3);
  t[mask] = 4;
  t[mask] += 1;
  CHECK(t[late].item<int>() == 5);
  CHECK(t.sum().item<int64_t>() == 15);
  t[mask] = make({1, 2, 3});
  CHECK(integers(t[mask]) == Integers{1, 2, 3});
  t.masked_scatter_(mask, make({4, 5, 6, 7}));
  CHECK(integers(t.masked_select(mask)) == Integers{4, 5, 6});
  CHECK(integers(t.masked_fill(mask, 9)[Slice(late - 1, late + 1)]) == Integers{0, 9});
  CHECK(integers(where(mask, t, -1)[Slice(late - 1, late + 1)]) == Integers{-1, 6});
  mask[places] = false;
  t[places] = 0;
}

void check_indices(const Tensor& t) {
  const Tensor places = make({late, middle, late});
  t[places] = make({1, 2, 3});
  t.index_put_(places, 1, true);
  CHECK(integers(t[places - n]) == Integers{5, 3, 5});
  t.scatter_add_(0, places, make({1, 1, 1}));
  CHECK(integers(t.gather(0, places)) == Integers{7, 4, 7});
  t.scatter_(0, places, 1);
  CHECK(integers(t.index_select(0, places)) == Integers{1, 1, 1});
  CHECK(t.sum().item<int64_t>() == 2);
  t[places] = 0;
}

void check_rows(const Tensor& t) {
  const Tensor matrix = t.reshape({-1, 1024}), rows = zeros({n / 1024}, on(bool_));
  rows[-2] = true;
  matrix[rows] = 1;
  matrix[{{-1}}] = matrix[rows] * 2;
  CHECK(integers(t[{{n - 2049, n - 2048, n - 1}}]) == Integers{0, 1, 2});
  CHECK(matrix[{":", arange(1024) == 1023}].sum().item<int64_t>() == 3);
  t[Slice(n - 2048)] = 0;
}

}  // namespace

TEST_CASE("masked and indexed ops past 2^32 elements", "[.][huge]") {
  const Tensor t = zeros({n}, on(int8));
  for (const int64_t step : {1, -1}) {
    INFO("step " << step);
    const Tensor view = t[Slice(None, None, step)];
    check_sparse_mask(view, zeros({n}, on(bool_))[Slice(None, None, step)]);
    check_indices(view);
    check_rows(view);

    // The compact side is huge too.
    const Tensor nearly_all = ones({n}, on(bool_));
    nearly_all[0] = false;
    view[late] = 7;
    const Tensor picked = view[nearly_all];
    CHECK(picked.numel() == n - 1);
    CHECK(picked[late - 1].item<int>() == 7);
    picked[-1] = 8;
    view[nearly_all] = picked;
    CHECK(view[-1].item<int>() == 8);
    CHECK(view.sum().item<int64_t>() == 15);
    t.zero_();
  }
}

// One tensor of 2 GiB is the data and the mask.
TEST_CASE("each family of kernels passes 2^31 elements", "[.][large]") {
  constexpr int64_t count = (int64_t{1} << 31) + 4096;
  const Tensor t = zeros({count}, on(bool_));
  const Tensor places = make({int64_t{3}, middle, count - 1});
  t[places] = true;
  CHECK(integers(t.nonzero()) == Integers{3, middle, count - 1});
  CHECK(t.sum().item<int64_t>() == 3);
  CHECK(t["4:"].argmax().item<int64_t>() == middle - 4);
  t[t] = make({true, false, true});
  CHECK(integers(t[places]) == Integers{1, 0, 1});
  t.add_(make(true));
  t.reshape({-1, 1024}).masked_fill_(arange(1024, on(int64)) == 1023, false);
  CHECK(integers(t[{{middle, count - 2, count - 1}}]) == Integers{1, 1, 0});
}
