// The op table: matrix products. The expected values are PyTorch's, or NumPy's where the two differ.
#include "op_table.h"

using namespace inlay;
using namespace testing;

namespace {

using X = const Tensors&;
const Literal wide = {{0.5, -1.25, 2.}, {1.5, 0.25, -0.75}};
const Literal tall = {{1., -0.5}, {0.25, 2.}, {-1.5, 0.75}};
const Literal three = {0.75, -0.5, 1.25};
const Literal shift = {0.25, 1., -2.};
const Literal two = {0.5, -1.};
const Literal block = {{{0.5, -1.25, 2.}, {1.5, 0.25, -0.75}}, {{1.75, -0.5, 1.}, {-2., 0.75, 0.125}}};
const Literal towers = {{{{1., -0.5}, {0.25, 2.}, {-1.5, 0.75}}},
                        {{{0.5, 1.}, {-1., 0.25}, {0.75, -0.25}}},
                        {{{-0.25, 1.5}, {1.25, -0.75}, {0.5, 0.5}}}};

// clang-format off
const OpRows rows = {
    {.name = "matmul", .run = [](X x) { return matmul(x[0], x[1]); },
     .inputs = {wide, tall}, .expected = {{-2.8125, -1.25}, {2.6875, -0.8125}}, .when_empty = {{0, 2}},
     .bad_inputs = {wide, wide}, .bad_message = {"[2, 3] by [2, 3]"}, .takes_complex = true},
    {.name = "matmul of vectors", .run = [](X x) { return matmul(x[0], x[1]); },
     .inputs = {three, shift}, .expected = -2.8125, .when_empty = Shape(), .takes_complex = true},
    {.name = "matmul by a vector", .run = [](X x) { return matmul(x[0], x[1]); },
     .inputs = {block, three}, .expected = {{3.5, 0.0625}, {2.8125, -1.71875}}, .when_empty = {{0, 2}},
     .takes_complex = true},
    {.name = "matmul of a vector by a batch", .run = [](X x) { return matmul(x[1], x[0].transpose()); },
     .inputs = {block, three}, .expected = {{3.5, 0.0625}, {2.8125, -1.71875}}, .when_empty = {{0, 2}},
     .takes_complex = true},
    {.name = "matmul with both batches broadcast", .run = [](X x) { return matmul(x[0], x[1]); },
     .inputs = {block, towers}, .expected = {{{{-2.8125, -1.25}, {2.6875, -0.8125}}, {{0.125, -1.125}, {-2., 2.59375}}},
     {{{3., -0.3125}, {-0.0625, 1.75}}, {{2.125, 1.375}, {-1.65625, -1.84375}}}, {{{-0.6875, 2.6875},
     {-0.4375, 1.6875}}, {{-0.5625, 3.5}, {1.5, -3.5}}}}, .when_empty = {{3, 0, 2, 2}}, .takes_complex = true},
    {.name = "linear", .run = [](X x) { return linear(x[0], x[1], x[2]); },
     .inputs = {block, wide, two},
     .expected = {{{6.3125, -2.0625}, {-0.5625, 1.875}}, {{4., 0.75}, {-1.1875, -3.90625}}}, .when_empty = {{0, 2, 0}},
     .bad_inputs = {wide, tall, two}, .bad_message = {"[2, 3]", "[3, 2]"}, .takes_complex = true},
    {.name = "linear of a vector", .run = [](X x) { return linear(x[1], x[0]); },
     .inputs = {wide, three}, .expected = {3.5, 0.0625}, .when_empty = {{0}}, .takes_complex = true},
};
// clang-format on

}  // namespace
