// The op table: views and copies. The expected values are PyTorch's, or NumPy's where the two differ.
#include "op_table.h"

using namespace inlay;
using namespace testing;

namespace {

using X = const Tensors&;
constexpr auto refused = std::nullopt;
const Literal mixed = {-1.25, 0.375, 2.25};
const Literal other = {0.5, -2., 1.5};
const Literal grid = {{1., 2., 3.}, {4., 5., 6.}};

// clang-format off
const OpRows rows = {
    {.name = "clone", .run = [](X x) { return x[0].clone(); },
     .inputs = {grid}, .expected = {{1., 2., 3.}, {4., 5., 6.}}, .when_empty = {{0, 3}}, .takes_complex = true},
    {.name = "contiguous", .run = [](X x) { return x[0].transpose().contiguous(); },
     .inputs = {grid}, .expected = {{1., 4.}, {2., 5.}, {3., 6.}}, .when_empty = {{3, 0}}, .takes_complex = true},
    {.name = "to", .run = [](X x) { return x[0].to(complex128).to(x[0].dtype()); },
     .inputs = {mixed}, .expected = {-1.25, 0.375, 2.25}, .when_empty = {{0}}, .takes_complex = true},
    {.name = "copy_", .run = [](X x) { return x[0].copy_(x[1]); },
     .inputs = {grid, mixed}, .expected = {{-1.25, 0.375, 2.25}, {-1.25, 0.375, 2.25}}, .when_empty = {{0, 3}},
     .bad_inputs = {grid, {1., 2.}}, .bad_message = {"[2, 3]", "[2]"}, .takes_complex = true},
    {.name = "fill_", .run = [](X x) { return x[0].fill_(x[1]); },
     .inputs = {mixed, 7.}, .expected = {7., 7., 7.}, .when_empty = {{0}}, .takes_complex = true},
    {.name = "zero_", .run = [](X x) { x[0][0].zero_(); return x[0]; },
     .inputs = {grid}, .expected = {{0., 0., 0.}, {4., 5., 6.}}, .when_empty = refused, .takes_complex = true},
    {.name = "reshape", .run = [](X x) { return x[0].reshape({-1, 2}); },
     .inputs = {grid}, .expected = {{1., 2.}, {3., 4.}, {5., 6.}}, .when_empty = {{0, 2}},
     .bad_inputs = {mixed}, .bad_message = {"[3]", "[-1, 2]"}, .takes_complex = true},
    {.name = "flatten", .run = [](X x) { return x[0].flatten(); },
     .inputs = {grid}, .expected = {1., 2., 3., 4., 5., 6.}, .when_empty = {{0}}, .takes_complex = true},
    {.name = "permute", .run = [](X x) { return x[0].permute({1, 0}); },
     .inputs = {grid}, .expected = {{1., 4.}, {2., 5.}, {3., 6.}}, .when_empty = {{3, 0}},
     .bad_inputs = {mixed}, .bad_message = {"[1, 0]", "[3]"}, .takes_complex = true},
    {.name = "transpose", .run = [](X x) { return x[0].transpose(0, 1); },
     .inputs = {grid}, .expected = {{1., 4.}, {2., 5.}, {3., 6.}}, .when_empty = {{3, 0}},
     .bad_inputs = {mixed}, .bad_message = {"axis 1"}, .takes_complex = true},
    {.name = "expand", .run = [](X x) { return x[0].expand({2, -1}); },
     .inputs = {mixed}, .expected = {{-1.25, 0.375, 2.25}, {-1.25, 0.375, 2.25}}, .when_empty = {{2, 0}},
     .bad_inputs = {{{-1.25, 0.375, 2.25}, {-1.25, 0.375, 2.25}, {-1.25, 0.375, 2.25}}}, .bad_message = {"[3, 3]", "[2, -1]"},
     .takes_complex = true},
    {.name = "squeeze", .run = [](X x) { return x[0].squeeze(); },
     .inputs = {{{{1.}, {2.}}}}, .expected = {1., 2.}, .when_empty = {{0, 2}}, .takes_complex = true},
    {.name = "unsqueeze", .run = [](X x) { return x[0].unsqueeze(1); },
     .inputs = {mixed}, .expected = {{-1.25}, {0.375}, {2.25}}, .when_empty = {{0, 1}},
     .bad_inputs = {1.}, .bad_message = {"axis 1"}, .takes_complex = true},
    {.name = "split", .run = [](X x) { const auto parts = x[0].split(2, 1); return parts.at(0) * parts.at(1); },
     .inputs = {grid}, .expected = {{3., 6.}, {24., 30.}}, .when_empty = {{0, 2}}, .takes_complex = true},
    {.name = "split by sizes", .run = [](X x) { return x[0].split({1, 2}, -1).at(1); },
     .inputs = {grid}, .expected = {{2., 3.}, {5., 6.}}, .when_empty = {{0, 2}},
     .bad_inputs = {{1., 2., 3., 4.}}, .bad_message = {"add up to 3", "[4]"}, .takes_complex = true},
    {.name = "unbind", .run = [](X x) { const auto parts = x[0].unbind(1); return parts.at(0) * parts.at(2); },
     .inputs = {grid}, .expected = {3., 24.}, .when_empty = {{0}}, .takes_complex = true},
    {.name = "flip", .run = [](X x) { return x[0].flip({0, 1}); },
     .inputs = {grid}, .expected = {{6., 5., 4.}, {3., 2., 1.}}, .when_empty = {{0, 3}}, .takes_complex = true},
    {.name = "tril", .run = [](X x) { return x[0].tril(1); },
     .inputs = {grid}, .expected = {{1., 2., 0.}, {4., 5., 6.}}, .when_empty = {{0, 3}},
     .bad_inputs = {mixed}, .bad_message = {"2 axes", "[3]"}, .takes_complex = true},
    {.name = "triu", .run = [](X x) { return x[0].triu(); },
     .inputs = {grid}, .expected = {{1., 2., 3.}, {0., 5., 6.}}, .when_empty = {{0, 3}}, .takes_complex = true},
    {.name = "cat", .run = [](X x) { return cat({x[0], x[1], x[0]}, 1); },
     .inputs = {grid, {{7.}, {8.}}}, .expected = {{1., 2., 3., 7., 1., 2., 3.}, {4., 5., 6., 8., 4., 5., 6.}}, .when_empty = {{0, 7}},
     .bad_inputs = {grid, {{7.}}}, .bad_message = {"[2, 3]", "[1, 1]"}, .takes_complex = true},
    {.name = "stack", .run = [](X x) { return stack({x[0], x[1]}, -1); },
     .inputs = {mixed, other}, .expected = {{-1.25, 0.5}, {0.375, -2.}, {2.25, 1.5}}, .when_empty = {{0, 2}},
     .bad_inputs = {grid, {1., 2.}}, .bad_message = {"[2, 3]", "[2]"}, .takes_complex = true},
    {.name = "_like forms", .run = [](X x) { return x[0] * ones_like(x[0]) + full_like(x[0], 2) + zeros_like(x[0]); },
     .inputs = {mixed}, .expected = {0.75, 2.375, 4.25}, .when_empty = {{0}}, .takes_complex = true},
    {.name = "basic subscript", .run = [](X x) { return x[0][{"::-1", None, "::2"}]; },
     .inputs = {grid}, .expected = {{{4., 6.}}, {{1., 3.}}}, .when_empty = {{0, 1, 2}},
     .bad_inputs = {mixed}, .bad_message = {"2 axes", "[3]"}, .takes_complex = true},
    {.name = "overlapping slices", .run = [](X x) { x[0][{":", "1:"}] = x[0][{":", ":2"}]; return x[0]; },
     .inputs = {grid}, .expected = {{1., 1., 2.}, {4., 4., 5.}}, .when_empty = {{0, 3}}, .takes_complex = true},
};
// clang-format on

}  // namespace
