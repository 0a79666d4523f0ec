// The op table: masked ops. The expected values are PyTorch's, or NumPy's where the two differ.
#include "op_table.h"

using namespace inlay;
using namespace testing;

namespace {

using X = const Tensors&;
constexpr bool T = true, F = false;  // NOLINT(readability-identifier-naming)
constexpr auto refused = std::nullopt;
const Literal mixed = {-1.25, 0.375, 2.25};
const Literal grid = {{1., 2., 3.}, {4., 5., 6.}};
const Literal picks = {{T, F, T}, {F, F, T}};

// clang-format off
const OpRows rows = {
    {.name = "masked_fill", .run = [](X x) { return x[0].masked_fill(x[1], x[2]); },
     .inputs = {grid, picks, 7.}, .expected = {{7., 2., 7.}, {4., 5., 7.}}, .when_empty = {{0, 3}},
     .bad_inputs = {grid, grid, 7.}, .bad_message = {"bool", "float32"}, .takes_complex = true},
    {.name = "masked_fill, all broadcast", .run = [](X x) { return x[0].masked_fill(x[1], x[2]); },
     .inputs = {{{1.}, {2.}}, {T, F, T}, mixed}, .expected = {{-1.25, 1., 2.25}, {-1.25, 2., 2.25}}, .when_empty = {{0, 3}},
     .bad_inputs = {grid, {T, F}, 7.}, .bad_message = {"[2, 3]", "[2]"}, .takes_complex = true},
    {.name = "masked_fill_", .run = [](X x) { return x[0].masked_fill_(x[1], x[2]); },
     .inputs = {grid, {T, F, T}, 7.}, .expected = {{7., 2., 7.}, {7., 5., 7.}}, .when_empty = {{0, 3}},
     .bad_inputs = {mixed, picks, 7.}, .bad_message = {"[2, 3]", "[3]"}, .takes_complex = true},
    {.name = "where", .run = [](X x) { return where(x[1], x[0], x[2]); },
     .inputs = {grid, picks, mixed}, .expected = {{1., 0.375, 3.}, {-1.25, 0.375, 6.}}, .when_empty = {{0, 3}},
     .bad_inputs = {grid, {T, F}, mixed}, .bad_message = {"[2, 3]", "[2]"}, .takes_complex = true},
    {.name = "masked_select", .run = [](X x) { return x[0].masked_select(x[1]); },
     .inputs = {grid, {T, F, T}}, .expected = {1., 3., 4., 6.}, .when_empty = {{0}},
     .bad_inputs = {grid, {T, F}}, .bad_message = {"[2, 3]", "[2]"}, .takes_complex = true, .shape_needs_data = true},
    {.name = "masked_scatter", .run = [](X x) { return x[0].masked_scatter(x[1], x[2]); },
     .inputs = {{{1.}, {2.}}, {T, F, T}, {7., 8., 9., 10., 11.}}, .expected = {{7., 1., 8.}, {9., 2., 10.}}, .when_empty = {{0, 3}},
     .bad_inputs = {grid, picks, {7., 8.}}, .bad_message = {"has 2", "selects 3"},
     .takes_complex = true, .bad_needs_data = true},
    {.name = "masked_scatter_", .run = [](X x) { return x[0].masked_scatter_(x[1], x[2]); },
     .inputs = {grid, picks, {7., 8., 9., 10., 11.}}, .expected = {{7., 2., 8.}, {4., 5., 9.}}, .when_empty = {{0, 3}},
     .bad_inputs = {mixed, picks, {7., 8., 9., 10., 11.}}, .bad_message = {"[2, 3]", "[3]"}, .takes_complex = true},
    {.name = "nonzero", .run = [](X x) { return x[0].nonzero(); },
     .inputs = {{{0., 2., 0.}, {4., 0., 6.}}}, .expected = {{0, 1}, {1, 0}, {1, 2}}, .when_empty = {{0, 2}},
     .shape_needs_data = true},
    {.name = "t[mask]", .run = [](X x) { return x[0][x[1]]; },
     .inputs = {grid, picks}, .expected = {1., 3., 6.}, .when_empty = {{0}},
     .bad_inputs = {grid, {T, F, T}}, .bad_message = {"[2, 3]", "[3]"},
     .takes_complex = true, .shape_needs_data = true},
    {.name = "t[:, mask]", .run = [](X x) { return x[0][{":", x[1]}]; },
     .inputs = {grid, {T, F, T}}, .expected = {{1., 3.}, {4., 6.}}, .when_empty = {{0, 2}},
     .takes_complex = true, .shape_needs_data = true},
    {.name = "t[mask] = v", .run = [](X x) { x[0][x[1]] = x[2]; return x[0]; },
     .inputs = {grid, picks, 7.}, .expected = {{7., 2., 7.}, {4., 5., 7.}}, .when_empty = {{0, 3}},
     .bad_inputs = {grid, {T, F, T}, 7.}, .bad_message = {"[2, 3]", "[3]"}, .takes_complex = true},
    {.name = "t[rows] = row", .run = [](X x) { x[0][x[1]] = x[2]; return x[0]; },
     .inputs = {grid, {T, F}, mixed}, .expected = {{-1.25, 0.375, 2.25}, {4., 5., 6.}}, .when_empty = {{0, 3}},
     .bad_inputs = {grid, {T, F}, {1., 2.}}, .bad_message = {"[2]", "[1, 3]"}, .takes_complex = true},
    {.name = "t[mask] = values", .run = [](X x) { x[0][x[1]] = x[2]; return x[0]; },
     .inputs = {grid, picks, mixed}, .expected = {{-1.25, 2., 0.375}, {4., 5., 2.25}}, .when_empty = refused,
     .bad_inputs = {grid, picks, {7., 8., 9., 10., 11.}}, .bad_message = {"5 values", "3 positions"},
     .takes_complex = true, .bad_needs_data = true},
    {.name = "t[:, mask] = values", .run = [](X x) { x[0][{":", x[1]}] = x[2]; return x[0]; },
     .inputs = {grid, {T, F, T}, {{7., 8.}, {9., 10.}}}, .expected = {{7., 2., 8.}, {9., 5., 10.}}, .when_empty = {{0, 3}},
     .takes_complex = true},
    {.name = "t[mask] op= number", .run = [](X x) { x[0][x[1]] += 1, x[0][x[1]] *= 3, x[0][x[1]] -= 2, x[0][x[1]] /= 4; return x[0]; },
     .inputs = {grid, picks}, .expected = {{1., 2., 2.5}, {4., 5., 4.75}}, .when_empty = {{0, 3}},
     .bad_inputs = {{1, 2, 3}, {T, T}}, .bad_message = {"[3]", "[2]"}, .takes_complex = true},
    {.name = "t[mask] *= values", .run = [](X x) { x[0][x[1]] *= x[2]; return x[0]; },
     .inputs = {grid, picks, mixed}, .expected = {{-1.25, 2., 1.125}, {4., 5., 13.5}}, .when_empty = refused,
     .takes_complex = true},
};
// clang-format on

}  // namespace
