// Dtypes, numbers, creation and shared memory.
#include <cmath>
#include <limits>

#include "testing.h"

using namespace inlay;
using namespace testing;

TEST_CASE("every dtype casts to every other") {
  for (const DType from : all_dtypes()) {
    for (const DType to : all_dtypes()) {
      INFO(from << " to " << to);
      const Tensor t = make({0, 1, 7}, from).to(to);
      CHECK(t.dtype() == to);
      CHECK(values(t) == Values{0, 1, from == bool_ || to == bool_ ? 1.0 : 7.0});
    }
  }
}

TEST_CASE("casts of tensors are defined for every value") {
  CHECK(values(make({2.9, -2.9, NAN}).to(int32)) == Values{2, -2, 0});
  CHECK(make(1e30).to(int64).item<int64_t>() == std::numeric_limits<int64_t>::max());
  CHECK(values(make({300, -1}).to(uint8)) == Values{44, 255});
  CHECK(values(make({8, -9}).to(DType::int4)) == Values{-8, 7});
  CHECK(values(make({65519.0, 65520.0, 6e-8, 2e-8}).to(float16)) == Values{65504, INFINITY, 0x1p-24, 0});
  CHECK(values(make(1 + 0x1p-11 + 0x1p-40, float64).to(float16)) == Values{1 + 0x1p-10});  // rounded once
}

TEST_CASE("types promote as in PyTorch") {
  const auto sum_type = [](const Operand& a, const Operand& b) { return (a + b.tensor()).dtype(); };
  const auto some = [](DType dtype) { return ones({1}, on(dtype)); };
  CHECK(sum_type(some(int8), some(uint8)) == int16);
  CHECK(sum_type(some(int64), some(float16)) == float16);
  CHECK(sum_type(some(float16), some(bfloat16)) == float32);
  CHECK(sum_type(some(float64), some(complex64)) == complex128);
  CHECK(sum_type(make(1.0, float64), some(float32)) == float32);
  CHECK(sum_type(make(1.0, float64), some(int32)) == float64);
  CHECK(sum_type(1, some(bool_)) == int64);
  CHECK(sum_type(1, some(int8)) == int8);
  CHECK(sum_type(0.5, some(int64)) == float32);
  CHECK(sum_type(std::complex(0.0, 1.0), some(float64)) == complex128);
  CHECK((some(int32) / 2).dtype() == float32);
  CHECK(some(uint8).sum().dtype() == int64);
  CHECK_ERROR(some(int32) += 0.5, "float32", "int32");
  CHECK_ERROR(some(DType::int4) + 1, "int4");
}

TEST_CASE("a number is cast once, when it is stored") {
  constexpr int64_t most = std::numeric_limits<int64_t>::max();
  const Tensor mask = make({true});
  CHECK(zeros({1}, on(int64)).masked_fill(mask, most - 1).item<int64_t>() == most - 1);
  CHECK(values(full({}, -2.9, on(int8))) == Values{-2});
  CHECK(values(full({}, 0.25, on(bool_))) == Values{1});
  CHECK(values(make(0.1, float64)) == Values{0.1});
  CHECK(values(full({}, -INFINITY, on(float16))) == Values{-INFINITY});
  CHECK(values(make({2.0}, float16) / 1e5 * 1e5)[0] == Approx(2).epsilon(2e-3));
}

TEST_CASE("a number out of range is an error under every spelling of a store") {
  const Tensor mask = make({true}), index = make({0});
  const std::tuple<DType, Scalar, const char*> cases[] = {
      {float16, -1e9, "65504"}, {int8, 300, "127"},
      {uint8, -1, "255"},       {DType::int4, 8, "7"},
      {int32, NAN, "int32"},    {int64, UINT64_MAX, "int64"},
      {float32, 1e300, "e+38"}, {float64, std::complex(0., 1.), "imaginary"}};
  for (const auto& each : cases) {
    const Tensor t = zeros({1}, on(std::get<0>(each)));
    const Scalar number = std::get<1>(each);
    const std::string limit = std::get<2>(each);
    CHECK_ERROR(t[0] = number, limit);
    CHECK_ERROR(t[mask] = number, limit);
    CHECK_ERROR(t[index] = number, limit);
    CHECK_ERROR(t.fill_(number), limit);
    CHECK_ERROR(t.masked_fill(mask, number), limit);
    CHECK_ERROR(t.index_put_(mask, number, true), limit);
    CHECK_ERROR(t.scatter(0, index, number), limit);
    CHECK_ERROR(full_like(t, number), limit);
    CHECK(values(t) == Values{0});
  }
  CHECK_ERROR(make({300}, int8), "300");
  CHECK_ERROR(tensor(std::vector<int>{300}, on(int8)), "300");
  CHECK_ERROR(arange(300, on(int8)), "299");
  const Tensor half = zeros({1}, on(float16));
  CHECK_ERROR(half[mask] += -1e9, "65504");
  CHECK_ERROR(where(mask, zeros({1}, on(int8)), 300), "300");
}

TEST_CASE("comparisons are exact, and never find a number out of range") {
  CHECK(values(make({100}, int8) < 300) == Values{1});
  CHECK(values(make({100}, int8) < make(300)) == Values{1});
  CHECK(values(make({255}, uint8) == -1) == Values{0});
  CHECK(values(make({INFINITY}, float16) > 1e9) == Values{1});
  CHECK(values(make({0.1}, float16) == 0.1) == Values{1});
  CHECK(values(make({0.1}, float16) == make(0.1)) == Values{1});
  CHECK(values(make({0.1}) == 0.1) == Values{1});
  CHECK(values(make({16'777'217}) > 16'777'216.5) == Values{1});
  CHECK(values(make({INT64_MAX}) == INT64_MAX - 1) == Values{0});
}

TEST_CASE("integer arithmetic never traps") {
  CHECK(values(make({1, -1}) / 0) == Values{INFINITY, -INFINITY});
  CHECK((-make(INT64_MIN) * -1 - 1).item<int64_t>() == INT64_MAX);
  CHECK(values(pow(make({0, 2, -1}), make(-3))) == Values{0, 0, -1});
  CHECK_ERROR(make({1}) /= 0, "float32", "int64");
}

TEST_CASE("creation") {
  CHECK(make({1, true}).dtype() == int64);
  CHECK(make({{1, 2.5}}).shape() == Shape{1, 2});
  CHECK(tensor(std::vector<size_t>{3}).dtype() == int64);
  CHECK(make({true, false}).to_vector<bool>() == std::vector<bool>{true, false});
  CHECK(values(arange(5, 0, -2, on(int64))) == Values{5, 3, 1});
  CHECK(values(arange(1.0, 2.0, 0.25, on())) == Values{1, 1.25, 1.5, 1.75});
  CHECK(arange(-3).numel() == 0);
  CHECK(arange(INT64_MAX - 1, INT64_MAX, 5).item<int64_t>() == INT64_MAX - 1);
  CHECK(values(linspace(0.1, 0.7, 3, on(float64))) == Values{0.1, (0.1 + 0.7) / 2, 0.7});
  CHECK(values(eye(2, 3, on())) == Values{1, 0, 0, 0, 1, 0});
  CHECK(empty_like(eye(2, on(int8)), {.dtype = bool_}).shape() == Shape{2, 2});
  enum { three = 3 };
  CHECK(eye(three, {})[{{three - 1, 0}, {0, three - 1}}].shape() == Shape{2});
  CHECK(empty(std::vector{2, 3}).shape() == Shape{2, three});
  CHECK(zeros({0, int64_t{1} << 40}).tril().numel() == 0);
  CHECK(full({2}, 3).dtype() == int64);
  CHECK_ERROR(make({{1, 2}, {3}}), "ragged");
  CHECK_ERROR(arange(0, 1, 0), "steps of 0");
  CHECK_ERROR(make({1, 2}).item<int>(), "[2]", "tensor_test.cpp:");
  CHECK_ERROR(Device("gpu"), "gpu", "cuda:N");
  CHECK_ERROR(zeros({1}, {.device = "cuda:200"}), "cuda:200");
}

TEST_CASE("a shape is indexed as a Python tuple is") {
  const Shape shape = {2, size_t{3}, 4, 5, 6};
  CHECK(shape[1] == 3);
  CHECK(shape[-1] == 6);
  CHECK_ERROR(shape[5], "[2, 3, 4, 5, 6]", "axis 5");
  CHECK_ERROR(shape[-6], "axis -6");
  CHECK_ERROR(Shape().back(), "[]");
}

TEST_CASE("reshape is a view wherever the strides allow") {
  const Tensor t = arange(24, on()).reshape({2, 3, 4});
  CHECK(t[{Ellipsis, "::-2"}].reshape({6, 1, 2}).strides()[0] == 4);
  CHECK(t.permute({2, 0, 1}).reshape({2, 2, 6}).strides() == Shape{2, 1, 4});
  const Tensor copy = t.transpose(0, 1).reshape({6, 4});
  copy.zero_();
  CHECK(t.sum().item<int>() == 276);
}

TEST_CASE("from_blob shares memory, and calls its deleter once") {
  float memory[] = {1, 2, 3, 4};
  int deleted = 0;
  {
    const Tensor t = from_blob(memory, {2, 2}, {.deleter = [&] { ++deleted; }});
    const Tensor reversed = from_blob(memory + 3, {4}, {.strides = Shape{-1}});
    t.flatten()[Ellipsis] = reversed;
    CHECK(Values(memory, memory + 4) == Values{4, 3, 2, 1});
    CHECK(t[1].data<float>() == memory + 2);
    CHECK_ERROR(t.data<double>(), "float64", "float32");
    CHECK_ERROR(from_blob(memory, {2, 2}, {.strides = Shape{1, 1}}).zero_(), "overlaps itself");
    CHECK_ERROR(from_blob(memory, {2}, {.strides = Shape{INT64_MIN}, .deleter = [&] { ++deleted; }}), "2^62");
    CHECK_ERROR(from_blob(static_cast<float*>(nullptr), {1}), "null");
    CHECK(deleted == 0);
  }
  CHECK(deleted == 1);
}

TEST_CASE("memory that other code can write is never read late") {
  const Tensor w = tensor(1.0, {.requires_grad = true}), t = tensor({1.0, 2.0});
  const Tensor before = (t * w).sum(), picked_before = t[t > 1];
  auto* raw = t.data<float>();
  const Tensor after = (t * w).sum(), picked_after = t[t > 1];
  raw[1] = 100;
  (before + after).backward();
  CHECK(values(w.grad()) == Values{6});
  CHECK(values(picked_before + picked_after) == Values{4});
  t[t > 1] = 5;
  CHECK(raw[1] == 5);
}
