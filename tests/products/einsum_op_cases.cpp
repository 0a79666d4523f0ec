// The op table: einsum and the products of vectors. The expected values are PyTorch's.
#include <inlay/array.h>
#include <inlay/linalg.h>

#include "op_table.h"

using namespace inlay;
using namespace testing;

namespace {

using X = const Tensors&;
const Literal wide = {{0.5, -1.25, 2.}, {1.5, 0.25, -0.75}};
const Literal tall = {{1., -0.5}, {0.25, 2.}, {-1.5, 0.75}};
const Literal small = {{0.625, -1.5}, {1.75, 0.375}};
const Literal pair = {{{2., 0.5}, {0.25, -1.5}}, {{1., 2.}, {-1.25, 0.75}}};
const Literal two = {0.5, 1.5};
const Literal three = {0.75, -0.5, 1.25};
const Literal mixed = {-1.25, 0.375, 2.25};

// clang-format off
const OpRows rows = {
    {.name = "einsum", .run = [](X x) { return einsum("ij,jk,lk->il", x[0], x[1], x[2]); },
     .inputs = {wide, tall, small}, .expected = {{0.117188, -5.39062}, {2.89844, 4.39844}}, .when_empty = {{0, 0}},
     .bad_inputs = {wide, small, small}, .bad_message = {"j"}, .takes_complex = true},
    {.name = "einsum of a diagonal", .run = [](X x) { return einsum("...ii", x[0]); },
     .inputs = {pair}, .expected = {0.5, 1.75}, .when_empty = {{0}}, .takes_complex = true},
    {.name = "tensordot", .run = [](X x) { return tensordot(x[0], x[1], 1); },
     .inputs = {wide, tall}, .expected = {{-2.8125, -1.25}, {2.6875, -0.8125}}, .when_empty = {{0, 2}},
     .takes_complex = true},
    {.name = "outer", .run = [](X x) { return outer(x[0], x[1]); },
     .inputs = {two, three}, .expected = {{0.375, -0.25, 0.625}, {1.125, -0.75, 1.875}}, .when_empty = {{0, 3}},
     .takes_complex = true},
    {.name = "dot", .run = [](X x) { return x[0].dot(x[1]); },
     .inputs = {three, mixed}, .expected = 1.6875, .when_empty = Shape(), .bad_inputs = {three, two},
     .bad_message = {"[3]", "[2]"}, .takes_complex = true},
    {.name = "cross", .run = [](X x) { return linalg::cross(x[0], x[1][None]); },
     .inputs = {wide, three}, .expected = {{-0.5625, 0.875, 0.6875}, {-0.0625, -2.4375, -0.9375}},
     .when_empty = {{0, 3}}, .takes_complex = true},
    {.name = "cdist of order 2", .run = [](X x) { return cdist(x[0], x[1], 2); },
     .inputs = {tall, small}, .expected = {{1.068, 1.15244}, {3.52003, 2.21148}, {3.09485, 3.27156}},
     .when_empty = {{0, 2}}},
    {.name = "cdist of order 1", .run = [](X x) { return cdist(x[0], x[1], 1); },
     .inputs = {tall, small}, .expected = {{1.375, 1.625}, {3.875, 3.125}, {4.375, 3.625}}, .when_empty = {{0, 2}}},
};
// clang-format on

}  // namespace
