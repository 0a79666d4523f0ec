// The op table: the further views, and repeats. The expected values are PyTorch's.
#include <inlay/array.h>
#include <inlay/functional.h>

#include "op_table.h"

using namespace inlay;
using namespace testing;

namespace {

using X = const Tensors&;
constexpr auto refused = std::nullopt;
const Literal pair = {{{2., 0.5}, {0.25, -1.5}}, {{1., 2.}, {-1.25, 0.75}}};
const Literal wide = {{0.5, -1.25, 2.}, {1.5, 0.25, -0.75}};
const Literal three = {0.75, -0.5, 1.25};
const Literal two = {0.5, 1.5};
const Literal five = {0.5, -1.25, 2., 1.5, 0.25};
const Literal small = {{0.625, -1.5}, {1.75, 0.375}};
const Literal tall = {{1., -0.5}, {0.25, 2.}, {-1.5, 0.75}};
const Literal counts = {2, 0, 1};

// clang-format off
const OpRows rows = {
    {.name = "movedim", .run = [](X x) { return x[0].movedim(0, -1); },
     .inputs = {pair}, .expected = {{{2., 1.}, {0.5, 2.}}, {{0.25, -1.25}, {-1.5, 0.75}}}, .when_empty = {{2, 2, 0}},
     .takes_complex = true},
    {.name = "unflatten", .run = [](X x) { return x[0].unflatten(1, {1, 3}); },
     .inputs = {wide}, .expected = {{{0.5, -1.25, 2.}}, {{1.5, 0.25, -0.75}}}, .when_empty = {{0, 1, 3}},
     .bad_inputs = {three}, .bad_message = {"axis"}, .takes_complex = true},
    {.name = "narrow", .run = [](X x) { return x[0].narrow(1, -2, 2); },
     .inputs = {wide}, .expected = {{-1.25, 2.}, {0.25, -0.75}}, .when_empty = {{0, 2}}, .bad_inputs = {three},
     .bad_message = {"axis"}, .takes_complex = true},
    {.name = "select", .run = [](X x) { return x[0].select(1, -1); },
     .inputs = {wide}, .expected = {2., -0.75}, .when_empty = {{0}}, .bad_inputs = {three}, .bad_message = {"axis"},
     .takes_complex = true},
    {.name = "chunk", .run = [](X x) { return x[0].chunk(2, 1)[1]; },
     .inputs = {wide}, .expected = {{2.}, {-0.75}}, .when_empty = {{0, 1}}, .takes_complex = true},
    {.name = "diagonal", .run = [](X x) { return x[0].diagonal(1); },
     .inputs = {wide}, .expected = {-1.25, -0.75}, .when_empty = {{0}}, .bad_inputs = {three},
     .bad_message = {"2 axes", "[3]"}, .takes_complex = true},
    {.name = "a write through diagonal", .run = [](X x) { return (x[0].diagonal().mul_(x[1]), x[0]); },
     .inputs = {wide, two}, .expected = {{0.25, -1.25, 2.}, {1.5, 0.375, -0.75}}, .when_empty = {{0, 3}},
     .takes_complex = true},
    {.name = "unfold, overlapping", .run = [](X x) { return x[0].unfold(0, 3, 1); },
     .inputs = {five}, .expected = {{0.5, -1.25, 2.}, {-1.25, 2., 1.5}, {2., 1.5, 0.25}}, .when_empty = refused,
     .bad_inputs = {two}, .bad_message = {"3", "2"}, .takes_complex = true},
    {.name = "roll", .run = [](X x) { return x[0].roll({1, -1}, {0, 1}); },
     .inputs = {wide}, .expected = {{0.25, -0.75, 1.5}, {-1.25, 2., 0.5}}, .when_empty = {{0, 3}},
     .bad_inputs = {three}, .bad_message = {"axis"}, .takes_complex = true},
    {.name = "roll, flat", .run = [](X x) { return x[0].roll(2); },
     .inputs = {wide}, .expected = {{0.25, -0.75, 0.5}, {-1.25, 2., 1.5}}, .when_empty = {{0, 3}},
     .takes_complex = true},
    {.name = "repeat", .run = [](X x) { return x[0].repeat({2, 2}); },
     .inputs = {two}, .expected = {{0.5, 1.5, 0.5, 1.5}, {0.5, 1.5, 0.5, 1.5}}, .when_empty = {{2, 0}},
     .takes_complex = true},
    {.name = "tile", .run = [](X x) { return x[0].tile({2}); },
     .inputs = {small}, .expected = {{0.625, -1.5, 0.625, -1.5}, {1.75, 0.375, 1.75, 0.375}}, .when_empty = {{0, 4}},
     .takes_complex = true},
    {.name = "repeat_interleave", .run = [](X x) { return x[0].repeat_interleave(2, 1); },
     .inputs = {small}, .expected = {{0.625, 0.625, -1.5, -1.5}, {1.75, 1.75, 0.375, 0.375}}, .when_empty = {{0, 4}},
     .takes_complex = true},
    {.name = "repeat_interleave by counts", .run = [](X x) { return x[0].repeat_interleave(x[1], 0); },
     .inputs = {tall, counts}, .expected = {{1., -0.5}, {1., -0.5}, {-1.5, 0.75}}, .when_empty = {{0, 2}},
     .takes_complex = true, .shape_needs_data = true},
    {.name = "diag", .run = [](X x) { return x[0].diag(-1); },
     .inputs = {two}, .expected = {{0., 0., 0.}, {0.5, 0., 0.}, {0., 1.5, 0.}}, .when_empty = {{1, 1}},
     .takes_complex = true},
    {.name = "diag_embed", .run = [](X x) { return x[0].diag_embed(); },
     .inputs = {small}, .expected = {{{0.625, 0.}, {0., -1.5}}, {{1.75, 0.}, {0., 0.375}}}, .when_empty = {{0, 2, 2}},
     .takes_complex = true},
    {.name = "meshgrid", .run = [](X x) { return stack(meshgrid({x[0], x[1]}, "xy")); },
     .inputs = {two, three},
     .expected = {{{0.5, 1.5}, {0.5, 1.5}, {0.5, 1.5}}, {{0.75, 0.75}, {-0.5, -0.5}, {1.25, 1.25}}},
     .when_empty = {{2, 3, 0}}, .takes_complex = true},
    {.name = "pad", .run = [](X x) { return nn::pad(x[0], {1, -1}, "constant", 7); },
     .inputs = {wide}, .expected = {{7., 0.5, -1.25}, {7., 1.5, 0.25}}, .when_empty = {{0, 3}}, .takes_complex = true},
    {.name = "pad, reflect", .run = [](X x) { return nn::pad(x[0], {2, 1}, "reflect"); },
     .inputs = {wide}, .expected = {{2., -1.25, 0.5, -1.25, 2., -1.25}, {-0.75, 0.25, 1.5, 0.25, -0.75, 0.25}},
     .when_empty = {{0, 6}}, .takes_complex = true},
    {.name = "pad, replicate", .run = [](X x) { return nn::pad(x[0], {2, 1}, "replicate"); },
     .inputs = {wide}, .expected = {{0.5, 0.5, 0.5, -1.25, 2., 2.}, {1.5, 1.5, 1.5, 0.25, -0.75, -0.75}},
     .when_empty = {{0, 6}}, .takes_complex = true},
    {.name = "pad, circular", .run = [](X x) { return nn::pad(x[0], {2, 1}, "circular"); },
     .inputs = {wide}, .expected = {{-1.25, 2., 0.5, -1.25, 2., 0.5}, {0.25, -0.75, 1.5, 0.25, -0.75, 1.5}},
     .when_empty = {{0, 6}}, .takes_complex = true},
};
// clang-format on

}  // namespace
