// The op table: writes that reduce, and their kin. The expected values are PyTorch's.
#include "op_table.h"

using namespace inlay;
using namespace testing;

namespace {

using X = const Tensors&;
constexpr auto refused = std::nullopt;
const Literal tall = {{1., -0.5}, {0.25, 2.}, {-1.5, 0.75}};
const Literal small = {{0.625, -1.5}, {1.75, 0.375}};
const Literal cells = {{1, 0}, {1, 1}, {0, 0}};
const Literal targets = {1, 0, 1};
const Literal counts = {2, 0, 1};
const Literal wide = {{0.5, -1.25, 2.}, {1.5, 0.25, -0.75}};
const Literal picks = {{2, 0}, {1, 1}};

// clang-format off
const OpRows rows = {
    {.name = "scatter_reduce, sum", .run = [](X x) { return x[1].scatter_reduce(0, x[2], x[0], "sum"); },
     .inputs = {tall, small, cells}, .expected = {{-0.875, -1.25}, {3., 2.375}}, .when_empty = {{2, 2}},
     .takes_complex = true},
    {.name = "index_reduce, sum alone", .run = [](X x) { return x[1].index_reduce(0, x[2], x[0], "sum", false); },
     .inputs = {tall, small, targets}, .expected = {{0.25, 2.}, {-0.5, 0.25}}, .when_empty = {{2, 2}}},
    {.name = "scatter_reduce, prod", .run = [](X x) { return x[1].scatter_reduce(0, x[2], x[0], "prod"); },
     .inputs = {tall, small, cells}, .expected = {{-0.9375, 0.5625}, {0.4375, 0.75}}, .when_empty = {{2, 2}},
     .takes_complex = true},
    {.name = "index_reduce, prod alone", .run = [](X x) { return x[1].index_reduce(0, x[2], x[0], "prod", false); },
     .inputs = {tall, small, targets}, .expected = {{0.25, 2.}, {-1.5, -0.375}}, .when_empty = {{2, 2}}},
    {.name = "scatter_reduce, mean", .run = [](X x) { return x[1].scatter_reduce(0, x[2], x[0], "mean"); },
     .inputs = {tall, small, cells}, .expected = {{-0.4375, -0.416667}, {1., 1.1875}}, .when_empty = {{2, 2}},
     .takes_complex = true},
    {.name = "index_reduce, mean alone", .run = [](X x) { return x[1].index_reduce(0, x[2], x[0], "mean", false); },
     .inputs = {tall, small, targets}, .expected = {{0.25, 2.}, {-0.25, 0.125}}, .when_empty = {{2, 2}}},
    {.name = "scatter_reduce, amax", .run = [](X x) { return x[1].scatter_reduce(0, x[2], x[0], "amax"); },
     .inputs = {tall, small, cells}, .expected = {{0.625, 0.75}, {1.75, 2.}}, .when_empty = {{2, 2}}},
    {.name = "index_reduce, amax alone", .run = [](X x) { return x[1].index_reduce(0, x[2], x[0], "amax", false); },
     .inputs = {tall, small, targets}, .expected = {{0.25, 2.}, {1., 0.75}}, .when_empty = {{2, 2}}},
    {.name = "scatter_reduce, amin", .run = [](X x) { return x[1].scatter_reduce(0, x[2], x[0], "amin"); },
     .inputs = {tall, small, cells}, .expected = {{-1.5, -1.5}, {0.25, 0.375}}, .when_empty = {{2, 2}}},
    {.name = "index_reduce, amin alone", .run = [](X x) { return x[1].index_reduce(0, x[2], x[0], "amin", false); },
     .inputs = {tall, small, targets}, .expected = {{0.25, 2.}, {-1.5, -0.5}}, .when_empty = {{2, 2}}},
    {.name = "index_add", .run = [](X x) { return x[1].index_add(0, x[2], x[0], 2); },
     .inputs = {tall, small, targets}, .expected = {{1.125, 2.5}, {0.75, 0.875}}, .when_empty = {{2, 2}},
     .bad_inputs = {tall, small, counts}, .bad_message = {"2", "out of"}, .takes_complex = true,
     .bad_needs_data = true},
    {.name = "index_copy", .run = [](X x) { return x[1].index_copy(0, x[2], x[0]); },
     .inputs = {tall, small, targets}, .expected = {{0.25, 2.}, {-1.5, 0.75}}, .when_empty = {{2, 2}},
     .takes_complex = true},
    {.name = "index_fill", .run = [](X x) { return x[0].index_fill(1, x[1], 7); },
     .inputs = {wide, targets}, .expected = {{7., 7., 2.}, {7., 7., -0.75}}, .when_empty = {{0, 3}},
     .takes_complex = true},
    {.name = "take", .run = [](X x) { return x[0].take(x[1]); },
     .inputs = {tall, picks}, .expected = {{0.25, 1.}, {-0.5, -0.5}}, .when_empty = refused, .takes_complex = true},
    {.name = "take_along_dim", .run = [](X x) { return x[0].take_along_dim(x[1], 1); },
     .inputs = {wide, picks}, .expected = {{2., 0.5}, {0.25, 0.25}}, .when_empty = {{0, 2}}, .takes_complex = true},
};
// clang-format on

}  // namespace
