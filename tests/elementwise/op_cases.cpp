// The op table: elementwise ops. The expected values are PyTorch's, or NumPy's where the two differ.
#include "op_table.h"

using namespace inlay;
using namespace testing;

namespace {

using X = const Tensors&;
constexpr bool T = true, F = false;  // NOLINT(readability-identifier-naming)
const Literal mixed = {-1.25, 0.375, 2.25};
const Literal other = {0.5, -2., 1.5};
const Literal positive = {0.25, 1.5, 4.};
const Literal grid = {{1., 2., 3.}, {4., 5., 6.}};

// clang-format off
const OpRows rows = {
    {.name = "add", .run = [](X x) { return x[0] + x[1]; },
     .inputs = {grid, mixed}, .expected = {{-0.25, 2.375, 5.25}, {2.75, 5.375, 8.25}}, .when_empty = {{0, 3}},
     .bad_inputs = {grid, {1., 2.}}, .bad_message = {"[2, 3]", "[2]"}, .takes_complex = true},
    {.name = "add_", .run = [](X x) { return x[0].add_(x[1]); },
     .inputs = {grid, mixed}, .expected = {{-0.25, 2.375, 5.25}, {2.75, 5.375, 8.25}}, .when_empty = {{0, 3}},
     .bad_inputs = {mixed, grid}, .bad_message = {"[2, 3]", "[3]"}, .takes_complex = true},
    {.name = "sub", .run = [](X x) { return x[0] - x[1]; },
     .inputs = {grid, mixed}, .expected = {{2.25, 1.625, 0.75}, {5.25, 4.625, 3.75}}, .when_empty = {{0, 3}},
     .bad_inputs = {grid, {1., 2.}}, .bad_message = {"[2, 3]", "[2]"}, .takes_complex = true},
    {.name = "sub_", .run = [](X x) { return x[0].sub_(x[1]); },
     .inputs = {grid, mixed}, .expected = {{2.25, 1.625, 0.75}, {5.25, 4.625, 3.75}}, .when_empty = {{0, 3}},
     .bad_inputs = {mixed, grid}, .bad_message = {"[2, 3]", "[3]"}, .takes_complex = true},
    {.name = "mul", .run = [](X x) { return x[0] * x[1]; },
     .inputs = {grid, mixed}, .expected = {{-1.25, 0.75, 6.75}, {-5., 1.875, 13.5}}, .when_empty = {{0, 3}},
     .bad_inputs = {grid, {1., 2.}}, .bad_message = {"[2, 3]", "[2]"}, .takes_complex = true},
    {.name = "mul_", .run = [](X x) { return x[0].mul_(x[1]); },
     .inputs = {grid, mixed}, .expected = {{-1.25, 0.75, 6.75}, {-5., 1.875, 13.5}}, .when_empty = {{0, 3}},
     .bad_inputs = {mixed, grid}, .bad_message = {"[2, 3]", "[3]"}, .takes_complex = true},
    {.name = "div", .run = [](X x) { return x[0] / x[1]; },
     .inputs = {grid, mixed}, .expected = {{-0.8, 5.33333, 1.33333}, {-3.2, 13.3333, 2.66667}}, .when_empty = {{0, 3}},
     .bad_inputs = {grid, {1., 2.}}, .bad_message = {"[2, 3]", "[2]"}, .takes_complex = true},
    {.name = "div_", .run = [](X x) { return x[0].div_(x[1]); },
     .inputs = {grid, mixed}, .expected = {{-0.8, 5.33333, 1.33333}, {-3.2, 13.3333, 2.66667}}, .when_empty = {{0, 3}},
     .bad_inputs = {mixed, grid}, .bad_message = {"[2, 3]", "[3]"}, .takes_complex = true},
    {.name = "numbers on both sides", .run = [](X x) { return (2 - x[0]) * 3 + 1.5 / x[0]; },
     .inputs = {mixed}, .expected = {8.55, 8.875, -0.0833333}, .when_empty = {{0}}, .takes_complex = true},
    {.name = "mul_ by itself", .run = [](X x) { return x[0].mul_(x[0]); },
     .inputs = {mixed}, .expected = {1.5625, 0.140625, 5.0625}, .when_empty = {{0}}, .takes_complex = true},
    {.name = "pow", .run = [](X x) { return pow(x[0], x[1]); },
     .inputs = {positive, other}, .expected = {0.5, 0.444444, 8.}, .when_empty = {{0}},
     .bad_inputs = {grid, {1., 2.}}, .bad_message = {"[2, 3]", "[2]"}, .takes_complex = true},
    {.name = "pow, common exponents", .run = [](X x) { return stack({pow(x[0], 0), pow(x[0], 1), pow(x[0], 2), pow(x[0], 3), pow(x[0], -1), pow(x[0], 0.5), pow(x[0], -0.5)}); },
     .inputs = {{0.25, 1.5}}, .expected = {{1., 1.}, {0.25, 1.5}, {0.0625, 2.25}, {0.015625, 3.375}, {4., 0.666667}, {0.5, 1.22474}, {2., 0.816497}}, .when_empty = {{7, 0}},
     .takes_complex = true},
    {.name = "pow of a number", .run = [](X x) { return pow(2, x[0]); },
     .inputs = {mixed}, .expected = {0.420448, 1.29684, 4.75683}, .when_empty = {{0}}, .takes_complex = true},
    {.name = "minimum", .run = [](X x) { return minimum(x[0], x[1]); },
     .inputs = {mixed, other}, .expected = {-1.25, -2., 1.5}, .when_empty = {{0}},
     .bad_inputs = {grid, {1., 2.}}, .bad_message = {"[2, 3]", "[2]"}},
    {.name = "maximum", .run = [](X x) { return maximum(x[0], x[1]); },
     .inputs = {mixed, other}, .expected = {0.5, 0.375, 2.25}, .when_empty = {{0}},
     .bad_inputs = {grid, {1., 2.}}, .bad_message = {"[2, 3]", "[2]"}},
    {.name = "clamp", .run = [](X x) { return clamp(x[0], -1, 1); },
     .inputs = {mixed}, .expected = {-1., 0.375, 1.}, .when_empty = {{0}}},
    {.name = "clamp by tensors", .run = [](X x) { return clamp(x[0], x[1], x[2]); },
     .inputs = {mixed, other, 1.75}, .expected = {0.5, 0.375, 1.75}, .when_empty = {{0}}},
    {.name = "imag", .run = [](X x) { return imag(x[0].to(complex128) * std::complex(1., 2.)).to(x[0].dtype()); },
     .inputs = {mixed}, .expected = {-2.5, 0.75, 4.5}, .when_empty = {{0}}, .takes_complex = true},
    {.name = "gelu, tanh form", .run = [](X x) { return gelu(x[0], Approximate::tanh); },
     .inputs = {mixed}, .expected = {-0.132286, 0.242308, 2.2228}, .when_empty = {{0}}},
    {.name = "eq", .run = [](X x) { return x[0] == x[1]; },
     .inputs = {mixed, {-1.25, 0.5, 1.}}, .expected = {T, F, F}, .when_empty = {{0}},
     .bad_inputs = {grid, {1., 2.}}, .bad_message = {"[2, 3]", "[2]"}, .takes_complex = true},
    {.name = "ne", .run = [](X x) { return x[0] != x[1]; },
     .inputs = {mixed, {-1.25, 0.5, 1.}}, .expected = {F, T, T}, .when_empty = {{0}},
     .bad_inputs = {grid, {1., 2.}}, .bad_message = {"[2, 3]", "[2]"}, .takes_complex = true},
    {.name = "lt", .run = [](X x) { return x[0] < x[1]; },
     .inputs = {mixed, {-1.25, 0.5, 1.}}, .expected = {F, T, F}, .when_empty = {{0}},
     .bad_inputs = {grid, {1., 2.}}, .bad_message = {"[2, 3]", "[2]"}},
    {.name = "le", .run = [](X x) { return x[0] <= x[1]; },
     .inputs = {mixed, {-1.25, 0.5, 1.}}, .expected = {T, T, F}, .when_empty = {{0}},
     .bad_inputs = {grid, {1., 2.}}, .bad_message = {"[2, 3]", "[2]"}},
    {.name = "gt", .run = [](X x) { return x[0] > x[1]; },
     .inputs = {mixed, {-1.25, 0.5, 1.}}, .expected = {F, F, T}, .when_empty = {{0}},
     .bad_inputs = {grid, {1., 2.}}, .bad_message = {"[2, 3]", "[2]"}},
    {.name = "ge", .run = [](X x) { return x[0] >= x[1]; },
     .inputs = {mixed, {-1.25, 0.5, 1.}}, .expected = {T, F, T}, .when_empty = {{0}},
     .bad_inputs = {grid, {1., 2.}}, .bad_message = {"[2, 3]", "[2]"}},
    {.name = "& | ^ ~", .run = [](X x) { return stack({x[0] & x[1], x[0] | x[1], x[0] ^ x[1], ~x[0]}); },
     .inputs = {{T, T, F}, {T, F, F}}, .expected = {{T, F, F}, {T, T, F}, {F, T, F}, {F, F, T}}, .when_empty = {{4, 0}},
     .bad_inputs = {mixed, mixed}, .bad_message = {"float32"}},
    {.name = "& | ^ ~ on integers", .run = [](X x) { return stack({x[0] & x[1], x[0] | x[1], x[0] ^ x[1], ~x[0]}); },
     .inputs = {{12, -1}, {10, 5}}, .expected = {{8, 5}, {14, -1}, {6, -6}, {-13, 0}}, .when_empty = {{4, 0}}},
    {.name = "isnan, isinf, isfinite", .run = [](X x) { const Tensor y = x[0] / x[1]; return stack({isnan(y), isinf(y), isfinite(y)}); },
     .inputs = {{0., 1., 1.}, {0., 0., 1.}}, .expected = {{T, F, F}, {F, T, F}, {F, F, T}}, .when_empty = {{3, 0}}},
};
// clang-format on

}  // namespace
