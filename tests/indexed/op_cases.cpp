// The op table: indexed ops. The expected values are PyTorch's, or NumPy's where the two differ.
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
const Literal tall = {{1., -0.5}, {0.25, 2.}, {-1.5, 0.75}};
const Literal two = {0.5, -1.};
const Literal ids = {{2, 0}, {2, 2}};

// clang-format off
const OpRows rows = {
    {.name = "t[i, j]", .run = [](X x) { return x[0][{x[1], x[2]}]; },
     .inputs = {grid, {{1}, {0}, {1}}, {2, -3, 2}}, .expected = {{6., 4., 6.}, {3., 1., 3.}, {6., 4., 6.}}, .when_empty = refused,
     .bad_inputs = {grid, {0}, {3}}, .bad_message = {"index 3", "axis 1"},
     .takes_complex = true, .bad_needs_data = true},
    {.name = "t[:, i] = values", .run = [](X x) { x[0][{":", x[1]}] = x[2]; return x[0]; },
     .inputs = {grid, {2, 0, 2}, mixed}, .expected = {{0.375, 2., 2.25}, {0.375, 5., 2.25}}, .when_empty = {{0, 3}},
     .bad_inputs = {grid, {0, -4, 1}, mixed}, .bad_message = {"index -4"},
     .takes_complex = true, .bad_needs_data = true},
    {.name = "index_put, accumulating", .run = [](X x) { return x[0].index_put({":", x[1]}, x[2], true); },
     .inputs = {grid, {2, 0, 2}, mixed}, .expected = {{1.375, 2., 4.}, {4.375, 5., 7.}}, .when_empty = {{0, 3}},
     .bad_inputs = {grid, {2, 0}, mixed}, .bad_message = {"[3]", "[2, 2]"}, .takes_complex = true},
    {.name = "index_put_, accumulating under a mask", .run = [](X x) { return x[0].index_put_(x[1], x[2], true); },
     .inputs = {grid, picks, mixed}, .expected = {{-0.25, 2., 3.375}, {4., 5., 8.25}}, .when_empty = refused,
     .takes_complex = true},
    {.name = "index_select", .run = [](X x) { return x[0].index_select(1, x[1]); },
     .inputs = {grid, {2, 2, 0}}, .expected = {{3., 3., 1.}, {6., 6., 4.}}, .when_empty = {{0, 3}},
     .bad_inputs = {grid, {-1}}, .bad_message = {"index -1"}, .takes_complex = true, .bad_needs_data = true},
    {.name = "gather", .run = [](X x) { return x[0].gather(1, x[1]); },
     .inputs = {grid, {{2, 0}, {1, 1}}}, .expected = {{3., 1.}, {5., 5.}}, .when_empty = {{0, 2}},
     .bad_inputs = {grid, {0}}, .bad_message = {"[1]", "[2, 3]"}, .takes_complex = true},
    {.name = "scatter", .run = [](X x) { return x[0].scatter(1, x[1], x[2]); },
     .inputs = {grid, {{2, 0}, {1, 1}}, {{7., 8., 9.}, {10., 11., 12.}}}, .expected = {{8., 2., 7.}, {4., 11., 6.}}, .when_empty = {{0, 3}},
     .bad_inputs = {grid, {{2, 0}, {1, 1}}, {{7.}}}, .bad_message = {"[1, 1]", "[2, 2]"}, .takes_complex = true},
    {.name = "scatter_ of a number", .run = [](X x) { return x[0].scatter_(1, x[1], 9); },
     .inputs = {grid, {{2, 0}, {1, 1}}}, .expected = {{9., 2., 9.}, {4., 9., 6.}}, .when_empty = {{0, 3}},
     .bad_inputs = {grid, {{0}, {3}}}, .bad_message = {"index 3"}, .takes_complex = true, .bad_needs_data = true},
    {.name = "scatter_add", .run = [](X x) { return x[0].scatter_add(1, x[1], x[2]); },
     .inputs = {grid, {{2, 0}, {1, 1}}, {{7., 8., 9.}, {10., 11., 12.}}}, .expected = {{9., 2., 10.}, {4., 26., 6.}}, .when_empty = {{0, 3}},
     .bad_inputs = {grid, grid, {{7., 8., 9.}, {10., 11., 12.}}}, .bad_message = {"integer", "float32"},
     .takes_complex = true},
    {.name = "scatter_add_", .run = [](X x) { return x[0].scatter_add_(-1, x[1], x[2]); },
     .inputs = {grid, {{2, 0}, {1, 1}}, {{7., 8., 9.}, {10., 11., 12.}}}, .expected = {{9., 2., 10.}, {4., 26., 6.}}, .when_empty = {{0, 3}},
     .takes_complex = true},
    {.name = "embedding", .run = [](X x) { return embedding(x[0], x[1]); },
     .inputs = {ids, tall}, .expected = {{{-1.5, 0.75}, {1., -0.5}}, {{-1.5, 0.75}, {-1.5, 0.75}}},
     .when_empty = {{0, 2, 2}}, .bad_inputs = {two, tall}, .bad_message = {"integers"}, .takes_complex = true},
};
// clang-format on

}  // namespace
