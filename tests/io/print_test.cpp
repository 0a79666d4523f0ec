// Printing. The layouts expected are those of NumPy's array2string.
#include <inlay/fmt.h>

#include <iomanip>
#include <iostream>
#include <sstream>

#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

std::string text(const Literal& values, const Options& options = {}) { return to_string(tensor(values, options)); }

template <class... T>
std::string printed(const T&... values) {
  const std::ostringstream out;
  std::streambuf* const before = std::cout.rdbuf(out.rdbuf());
  print(values...);
  std::cout.rdbuf(before);
  return out.str();
}

struct Point {
  int x;
};
std::ostream& operator<<(std::ostream& out, Point point) { return out << "Point " << point.x; }

}  // namespace

TEST_CASE("numbers are aligned on their points") {
  CHECK(text({{1.5, -20.0}, {0.125, 4.0}}) ==
        "tensor([[  1.5  , -20.   ],\n"
        "        [  0.125,   4.   ]])");
  CHECK(text({0.1, 1.0 / 3}) == "tensor([0.1   , 0.3333])");
  CHECK(text({1e-5, 150.0}) == "tensor([1.0e-05, 1.5e+02])");
  CHECK(text({1e-5, 1e100}, {.dtype = float64}) == "tensor([1.e-005, 1.e+100], dtype=float64)");
  CHECK(text({NAN, -INFINITY, 0.5, -0.0}) == "tensor([ nan, -inf,  0.5, -0. ])");
  CHECK(text({INT64_MIN, 7}) == "tensor([-9223372036854775808,                    7])");
  CHECK(text({true, false}) == "tensor([ True, False])");
  CHECK(text({std::complex(1.5, -2.0), std::complex(0.0, 0.25)}) == "tensor([1.5-2.j  , 0. +0.25j])");
  CHECK(text(2.0) == "tensor(2.)");
  CHECK(to_string(arange(4).reshape({2, 1, 2})) == "tensor([[[0, 1]],\n\n        [[2, 3]]])");
  CHECK(to_string(arange(8), {.linewidth = 24}) == "tensor([0, 1, 2, 3, 4,\n        5, 6, 7])");
}

TEST_CASE("a tensor shows its dtype, device and grad node where they matter") {
  CHECK(text({1, 2}, {.dtype = DType::int4}) == "tensor([1, 2], dtype=int4)");
  CHECK(text({0.5}, {.dtype = bfloat16}) == "tensor([0.5], dtype=bfloat16)");
  const Tensor x = tensor({0.0}, {.requires_grad = true});
  CHECK(to_string(x) == "tensor([0.], requires_grad=True)");
  CHECK(to_string(exp(x)) == "tensor([1.], grad_fn=exp)");
  CHECK(to_string(zeros({0})) == "tensor([])");
  CHECK(to_string(zeros({0, 3}, {.dtype = int64})) == "tensor([], shape=[0, 3], dtype=int64)");
  CHECK(to_string(zeros({2, 3}, {.device = "meta"})) == "tensor(..., shape=[2, 3], device=meta)");
  CHECK(to_string(Tensor()) == "tensor(undefined)");
  CHECK(to_string(make({1, 2})) == (device() == Device() ? "tensor([1, 2])" : "tensor([1, 2], device=cuda:0)"));
  CHECK_ERROR(to_string(x, {.precision = -1}), "precision", "-1");
  CHECK_ERROR(to_string(x, {.edgeitems = 0}), "edgeitems");
}

TEST_CASE("a large tensor is summarised without being copied") {
  CHECK(to_string(arange(30, on(int64)).reshape({5, 6})["::-1"], {.threshold = 10, .edgeitems = 2})
            .starts_with("tensor([[24, 25, ..., 28, 29],\n"
                         "        [18, 19, ..., 22, 23],\n"
                         "        ...,\n"
                         "        [ 6,  7, ..., 10, 11],\n"
                         "        [ 0,  1, ...,  4,  5]], shape=[5, 6]"));
  const Tensor huge = make(1).expand({int64_t{1} << 50});
  const Trace trace;
  CHECK(to_string(huge).starts_with("tensor([1, 1, 1, ..., 1, 1, 1], shape=[1125899906842624]"));
  CHECK(trace.ops().empty());
}

TEST_CASE("print writes values as Python does") {
  CHECK(printed() == "\n");
  CHECK(printed("a", std::string("b"), 'c', 1, int8_t{-2}, UINT64_MAX, true) ==
        "a b c 1 -2 18446744073709551615 True\n");
  CHECK(printed(0.1F, 0.1, 2.0, 1e100, std::complex(1.0, -0.5)) == "0.1 0.1 2.0 1e+100 (1-0.5j)\n");
  CHECK(printed(Shape{2, 3}, float16, Device("meta"), Point{4}) == "[2, 3] float16 meta Point 4\n");
  CHECK(printed(GradcheckResult{true, ""}, GradcheckResult{false, "why"}) == "gradcheck passed why\n");
  CHECK(printed(std::vector{true}, std::vector<std::vector<int>>{{1, 2}, {}}) == "[True] [[1, 2], []]\n");
  CHECK(printed(std::vector<int>(20)).size() == 61);
  CHECK(printed(std::map<std::string, Tensor>{{"w", tensor(1)}}) == "[(w, tensor(1))]\n");
  CHECK(printed("x:", tensor({{1}, {2}})) == "x:\ntensor([[1],\n        [2]])\n");
}

TEST_CASE("streams and fmt take a precision") {
  const Tensor third = tensor({1.0 / 3});
  std::ostringstream out;
  out << third << std::setprecision(2) << third << third.shape() << third.dtype() << third.device();
  CHECK(out.str() == "tensor([0.3333])tensor([0.33])[1]float32cpu");
  CHECK(fmt::format("{} {:.1} {:.12}", third, third, third) == "tensor([0.3333]) tensor([0.3]) tensor([0.33333334])");
  CHECK(fmt::format("{} {:>8} {}", third.shape(), third.dtype(), third.device()) == "[1]  float32 cpu");
  CHECK_THROWS_AS(fmt::format(fmt::runtime("{:d}"), third), fmt::format_error);
}

TEST_CASE("a line may be as long as its width allows") {
  const std::string text =
      to_string(ones({200'000}, {.dtype = int64}), {.threshold = INT64_MAX, .linewidth = INT32_MAX});
  CHECK(text.size() == 600'008);
  CHECK(text.find('\n') == std::string::npos);
}
