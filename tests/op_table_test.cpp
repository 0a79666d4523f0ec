#include "op_table.h"

#include <algorithm>

#include "compositions.h"
#include "default_dtype.h"

using namespace inlay;
using namespace testing;

Tensors testing::inputs_of(const std::vector<Literal>& literals, DType dtype, Device where) {
  Tensors inputs;
  for (const Literal& literal : literals) {
    Tensor t = tensor(literal);
    if (is_floating_point(t.dtype())) t = tensor(literal, {.dtype = float64}).to(dtype);
    if (is_complex(t.dtype())) imag(t).copy_(sin(real(t) * 3 + inputs.size()) / 2 + 0.75);
    inputs.push_back(t.to(where));
  }
  return inputs;
}

namespace {

bool is_inexact(const Tensor& t) { return is_floating_point(t.dtype()) || is_complex(t.dtype()); }

void check_close(const Tensor& got, const Tensor& want, double tolerance) {
  INFO("got " << got << "\nwant " << want);
  REQUIRE(got.shape() == want.shape());
  CHECK(allclose(got.to("cpu"), want.to("cpu"), {.rtol = tolerance, .atol = tolerance, .equal_nan = true}));
}

// The same values with the axes in reverse order in memory, and each axis stepped, offset and perhaps reversed.
Tensor scrambled(const Tensor& t, int64_t step) {
  Shape stored, axes;
  std::vector<Index> key;
  for (int64_t axis = t.dim() - 1; axis >= 0; --axis) {
    stored.push_back(t.size(axis) * std::abs(step) + 1);
    axes.push_back(axis);
    key.emplace_back(step > 0 ? Slice(1, None, step) : Slice(None, 0, step));
  }
  return ones(stored, {t.dtype(), t.device()})[key].permute(axes).copy_(t);
}

// The result, then the gradient of each input under fixed, uneven weights. `arrange` makes the copies that the op gets.
Tensors result_and_gradients(const OpCase& row, const Tensors& inputs,
                             const std::function<Tensor(const Tensor&)>& arrange) {
  Tensors leaves, copies;
  for (const Tensor& input : inputs) {
    if (is_inexact(input)) leaves.push_back(input.clone().requires_grad_());
    copies.push_back(arrange(is_inexact(input) ? leaves.back() : input));
  }
  Tensors results = {row.run(copies)};
  const Tensor out = results[0];
  if (!out.requires_grad()) return results;
  const Tensor weights = cos(arange(out.numel(), {float64, out.device()})).to(out.dtype()).reshape(out.shape());
  for (const Tensor& gradient : grad({out}, leaves, {arrange(weights)}, {.materialize_grads = true}))
    results.push_back(gradient);
  return results;
}

Tensor plain(const Tensor& t) { return t.clone(); }

void check_all_close(const Tensors& got, const Tensors& want, double tolerance) {
  REQUIRE(got.size() == want.size());
  for (size_t i = 0; i < got.size(); ++i) {
    INFO((i == 0 ? "the result" : "a gradient"));
    CHECK(got[i].dtype() == want[i].dtype());
    check_close(got[i], want[i], tolerance);
  }
}

}  // namespace

void testing::for_each_row(const std::function<void(const OpCase&)>& check) {
  REQUIRE(!op_table().empty());
  for (const OpCase& row : op_table()) {
    INFO(row.name);
    CHECK(error_of([&] { check(row); }) == "");
  }
}

std::vector<OpCase>& testing::op_table() {
  static std::vector<OpCase> rows;
  return rows;
}

std::string testing::gradient_fault(const OpCase& row, DType dtype) {
  return gradcheck(row.run, inputs_of(row.inputs, dtype), {.order = 2}).message;
}

TEST_CASE("op table: values in every floating dtype") {
  for_each_row([](const OpCase& row) {
    const Tensor expected = tensor(row.expected, {.dtype = float64});
    for (const auto& [dtype, tolerance] :
         {std::pair{float64, 1e-5}, {float32, 1e-5}, {float16, 5e-3}, {bfloat16, 4e-2}}) {
      INFO(dtype);
      const Tensor out = row.run(inputs_of(row.inputs, dtype));
      CHECK(out.dtype() == (is_inexact(out) ? dtype : tensor(row.expected).dtype()));
      check_close(out, expected, tolerance);
    }
  });
}

TEST_CASE("op table: the method and the in-place form give what the function does") {
  for_each_row([](const OpCase& row) {
    for (const auto form : row.other_forms)
      check_close(form(inputs_of(row.inputs, float32)), row.run(inputs_of(row.inputs, float32)), 0);
  });
}

TEST_CASE("op table: gradcheck at both orders, real and complex") {
  for_each_row([](const OpCase& row) {
    if (!is_inexact(row.run(inputs_of(row.inputs, float64)))) return;
    CHECK(gradient_fault(row, float64) == "");
    if (row.takes_complex) CHECK(gradient_fault(row, complex128) == "");
  });
}

TEST_CASE("op table: narrow dtypes give the gradients that float64 does") {
  for_each_row([](const OpCase& row) {
    const Tensors exact = result_and_gradients(row, inputs_of(row.inputs, float64), plain);
    for (const auto& [dtype, tolerance] : {std::pair{float32, 1e-4}, {float16, 2e-2}}) {
      const Tensors got = result_and_gradients(row, inputs_of(row.inputs, dtype), plain);
      for (size_t i = 1; i < exact.size(); ++i) check_close(got.at(i), exact[i], tolerance);
    }
  });
}

TEST_CASE("op table: any layout, on this device, agrees with row-major on the CPU") {
  for_each_row([](const OpCase& row) {
    for (const DType dtype : {float64, complex128}) {
      if (is_complex(dtype) && !row.takes_complex) continue;
      const Tensors want = result_and_gradients(row, inputs_of(row.inputs, dtype, "cpu"), plain);
      if (device() != Device())
        check_all_close(result_and_gradients(row, inputs_of(row.inputs, dtype), plain), want, 1e-12);
      for (const int64_t step : {1, -1, 2}) {
        INFO("step " << step);
        const auto arrange = [&](const Tensor& t) { return scrambled(t, step); };
        check_all_close(result_and_gradients(row, inputs_of(row.inputs, dtype), arrange), want, 1e-12);
      }
    }
  });
}

TEST_CASE("op table: a back end that declines its optional kernels gives the same answers") {
  for_each_row([](const OpCase& row) {
    for (const auto& [dtype, tolerance] : {std::pair{float64, 1e-12}, {float16, 2e-3}}) {
      INFO(dtype);
      const Tensors by_kernel = result_and_gradients(row, inputs_of(row.inputs, dtype), plain);
      const OnlyCompositions declined;
      check_all_close(result_and_gradients(row, inputs_of(row.inputs, dtype), plain), by_kernel, tolerance);
    }
  });
}

TEST_CASE("op table: the default dtype does not change what an op gives for floating inputs") {
  for_each_row([](const OpCase& row) {
    for (const DType dtype : {float32, float16}) {
      const Tensors want = result_and_gradients(row, inputs_of(row.inputs, dtype), plain);
      const InFloat64 by_default;
      check_all_close(result_and_gradients(row, inputs_of(row.inputs, dtype), plain), want, 1e-6);
    }
  });
}

TEST_CASE("op table: the wide unsigned dtypes give what int64 does, wrapped") {
  for_each_row([](const OpCase& row) {
    if (row.name == "numbers on both sides") return;  // it wraps before it turns to floats
    const auto run_in = [&](DType dtype) {
      Tensors inputs = inputs_of(row.inputs, float32);
      for (Tensor& input : inputs) {
        if (is_inexact(input)) input = (input.abs() * 2).ceil().clamp(1, 9).to(dtype);
      }
      return row.run(inputs).clone();
    };
    Tensor want;
    const bool takes_integers = error_of([&] { want = run_in(int64); }).empty();
    for (const DType dtype : {uint16, uint32, uint64}) {
      INFO(dtype);
      Tensor got;
      const std::string message = error_of([&] { got = run_in(dtype); });
      if (message.find("does not fit") != std::string::npos) continue;  // the row has a negative number
      INFO(message);
      CHECK(message.empty() == takes_integers);
      if (message.empty() && takes_integers) check_close(got, want.to(got.dtype()), 1e-6);
    }
  });
}

TEST_CASE("op table: DetectAnomaly finds nothing in a finite result") {
  for_each_row([](const OpCase& row) {
    const Tensors inputs = inputs_of(row.inputs, float32);
    if (row.name.starts_with("isnan")) return;  // it makes one on purpose
    const DetectAnomaly guard;
    CHECK(error_of([&] { row.run(inputs).shape(); }) == "");
  });
}

TEST_CASE("op table: empty inputs") {
  for_each_row([](const OpCase& row) {
    Tensors inputs = inputs_of(row.inputs, float64);
    const int64_t leading = inputs[0].size(0);
    for (Tensor& input : inputs)
      if (input.dim() > 0 && input.size(0) == leading) input = input[":0"];
    if (!row.when_empty) {
      CHECK_ERROR(row.run(inputs).shape(), "op_cases.cpp:");
      return;
    }
    const Tensors results = result_and_gradients(row, inputs, plain);
    CHECK(results[0].shape() == *row.when_empty);
    for (size_t i = 1; i < results.size(); ++i) CHECK(isfinite(results[i]).all().item<bool>());
  });
}

TEST_CASE("op table: errors name the cause and the line, and change nothing") {
  for_each_row([](const OpCase& row) {
    for (size_t i = 0; i < row.inputs.size(); ++i) {
      Tensors inputs = inputs_of(row.inputs, float32);
      inputs[i] = Tensor();
      // An op may take an undefined tensor as an optional argument, but never as its first.
      if (const auto message = error_of([&] { row.run(inputs).shape(); }); i == 0 || !message.empty())
        CHECK(missing(message, {"undefined"}) == "");
    }
    if (row.bad_inputs.empty()) return;
    const Tensors inputs = inputs_of(row.bad_inputs, float32), before = inputs_of(row.bad_inputs, float32);
    const std::string message = error_of([&] { row.run(inputs).shape(); });
    CHECK(missing(message, row.bad_message) == "");
    CHECK(missing(message, {"op_cases.cpp:"}) == "");
    CHECK(std::ranges::equal(inputs, before, [](const Tensor& a, const Tensor& b) { return equal(a, b); }));
  });
}

TEST_CASE("op table: meta infers shapes and dtypes, and raises the same errors") {
  for_each_row([](const OpCase& row) {
    if (row.shape_needs_data) {
      CHECK_ERROR(row.run(inputs_of(row.inputs, float32, "meta")).shape(), "meta");
      return;
    }
    const Tensors got = result_and_gradients(row, inputs_of(row.inputs, float32, "meta"), plain);
    const Tensors want = result_and_gradients(row, inputs_of(row.inputs, float32), plain);
    CHECK(std::ranges::equal(got, want, [](const Tensor& a, const Tensor& b) {
      return a.shape() == b.shape() && a.dtype() == b.dtype() && a.device() == Device("meta");
    }));
    if (row.bad_inputs.empty() || row.bad_needs_data) return;
    CHECK(missing(error_of([&] { row.run(inputs_of(row.bad_inputs, float32, "meta")).shape(); }), row.bad_message) ==
          "");
  });
}

TEST_CASE("op table: a fill gradient that counts the mask instead of summing is caught") {
  const auto counting_fill = [](const Tensors& x) {
    const CustomFunction fill(
        "counting_fill", [](const Tensors& in) { return in[0].masked_fill(in[1], in[2]); },
        [](const Tensor& g, const Tensors& in, const Tensor&) {
          return Tensors{g.masked_fill(in[1], 0), {}, in[1].sum()};
        });
    return fill(x);
  };
  const OpCase row{"counting_fill", counting_fill, {{1., 2., 3.}, {true, false, true}, 7.}, {7., 2., 7.}, {{0}}};

  // Under a plain sum it looks right.
  const Tensor value = leaf(7.0);
  counting_fill({leaf({1, 2, 3}), make({true, false, true}), value}).sum().backward();
  CHECK(values(value.grad()) == Values{2});
  CHECK(missing(gradient_fault(row, float64), {"input 2", "analytic"}) == "");
}
