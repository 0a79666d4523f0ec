// The op table: convolution, pooling and resizing. The expected values are PyTorch's.
#include <inlay/functional.h>

#include "op_table.h"

using namespace inlay;
using namespace testing;

namespace {

using X = const Tensors&;

// clang-format off
const Literal line = {{{1.3125, 0.1875, -0.5625, -0.6875, 1.5625}, {-1.8125, -1.3125, -1.4375, -1.0625, 0.0625}}};
const Literal taps = {{{-0.46875, -0.65625}, {0.21875, 0.28125}}, {{0.65625, -0.15625}, {-0.59375, -0.34375}}};
const Literal two = {0.5, -1.5};
const Literal three = {0.5, 1.25, 2.};
const Literal image = {{{{0.0625, 1.1875, 0.3125, 1.9375}, {1.6875, 0.5625, -1.9375, -1.4375}, {-0.6875, -1.0625,
    -0.1875, 0.1875}}, {{0.8125, 1.5625, -0.0625, -0.4375}, {-0.3125, 1.4375, -1.8125, 1.0625}, {-1.1875, 0.4375,
    -0.9375, -0.8125}}}};
const Literal squares = {{{{-0.71875, -0.21875}, {0.53125, -0.84375}}}, {{{0.78125, -0.34375}, {0.15625, 0.71875}}}};
const Literal wide = {{1.5625, -0.8125, 0.4375}, {-0.6875, 1.6875, -1.3125}};
const Literal volume = {{{{{-0.8125, 1.0625, -0.1875}, {-0.6875, 1.5625, -1.8125}, {-1.3125, -1.5625, 0.8125}},
    {{0.6875, -0.3125, -0.4375}, {0.9375, 0.0625, 1.4375}, {-1.1875, -1.0625, 1.6875}}}}};
const Literal cubes = {{{{{-0.84375, 0.03125}, {0.84375, -0.40625}}, {{0.21875, -0.53125}, {0.96875, 0.59375}}}},
    {{{{-0.21875, -0.78125}, {0.71875, 0.28125}}, {{0.09375, 0.46875}, {-0.09375, -0.15625}}}}};

const OpRows rows = {
    {.name = "conv1d", .run = [](X x) { return nn::conv1d(x[0], x[1], x[2], 2, 1, 2); },
     .inputs = {line, taps, two}, .expected = {{{0.0078125, 0.277344, 0.589844}, {-1.07812, -0.125, -1.32031}}},
     .when_empty = {{0, 2, 3}}, .bad_inputs = {line, taps, three}, .bad_message = {"[2], not [3]"},
     .takes_complex = true},
    {.name = "conv2d in groups", .run = [](X x) { return nn::conv2d(x[0], x[1], {}, 1, "same", 1, 2); },
     .inputs = {image, squares}, .expected = {{{{0.117188, 1.01172, -0.464844, -2.15625}, {-0.804688, -0.386719,
     1.44922, 1.13281}, {0.726562, 0.804688, 0.09375, -0.134766}}, {{1.08203, 0.164062, 0.582031, -0.175781},
     {-0.609375, 1.14062, -2.51172, 0.703125}, {-1.07812, 0.664062, -0.453125, -0.634766}}}}, .when_empty = {{0, 2, 3,
     4}}, .bad_inputs = {wide, squares}, .bad_message = {"[2, 3]"}},
    {.name = "conv3d", .run = [](X x) { return nn::conv3d(x[0], x[1], {}, {1, 2, 1}); },
     .inputs = {volume, cubes}, .expected = {{{{{0.765625, 2.23047}}}, {{{-0.886719, 0.0625}}}}}, .when_empty = {{0, 2,
     1, 1, 2}}},
    {.name = "conv_transpose1d", .run = [](X x) { return nn::conv_transpose1d(x[0], x[1], x[2], 2, 2, 1); },
     .inputs = {line, taps, two}, .expected = {{{-0.449219, 0.582031, -0.179688, 1.09375, 0.125, 1.11719, -0.191406},
     {-0.679688, -0.996094, -0.769531, -1.16406, -1.01953, -1.32812, -1.19531}}}, .when_empty = {{0, 2, 7}},
     .takes_complex = true},
    {.name = "conv_transpose2d", .run = [](X x) { return nn::conv_transpose2d(x[0], x[1], {}, {1, 2}, {1, 2}, 0, 2); },
     .inputs = {image, squares}, .expected = {{{{0.226562, -1.125, 1.55859, 0.160156}, {1.0625, -0.242188, -0.894531,
     1.67578}}, {{1.36719, 0.628906, -1.42578, 0.578125}, {0.566406, 0.882812, -1.01562, -0.980469}}}},
     .when_empty = {{0, 2, 2, 4}}},
    {.name = "max_pool1d", .run = [](X x) { return nn::max_pool1d(x[0], 2, 1, 1, 2); },
     .inputs = {line}, .expected = {{{0.1875, 1.3125, 0.1875, 1.5625, -0.6875}, {-1.3125, -1.4375, -1.0625, 0.0625,
     -1.0625}}}, .when_empty = {{0, 2, 5}}},
    {.name = "max_pool2d", .run = [](X x) { return nn::max_pool2d(x[0], {2, 3}, 2, 0, 1, true); },
     .inputs = {image}, .expected = {{{{1.6875, 1.9375}, {-0.1875, 0.1875}}, {{1.5625, 1.0625}, {0.4375, -0.8125}}}},
     .when_empty = {{0, 2, 2, 2}}, .bad_inputs = {wide}, .bad_message = {"[2, 3]"}},
    {.name = "max_pool3d", .run = [](X x) { return nn::max_pool3d(x[0], 2, 1); },
     .inputs = {volume}, .expected = {{{{{1.5625, 1.5625}, {1.5625, 1.6875}}}}}, .when_empty = {{0, 1, 1, 2, 2}}},
    {.name = "avg_pool1d", .run = [](X x) { return nn::avg_pool1d(x[0], 3, 2, 1, false, false); },
     .inputs = {line}, .expected = {{{0.75, -0.354167, 0.4375}, {-1.5625, -1.27083, -0.5}}}, .when_empty = {{0, 2, 3}}},
    {.name = "avg_pool2d", .run = [](X x) { return nn::avg_pool2d(x[0], 3, 2, 1, true); },
     .inputs = {image}, .expected = {{{{0.388889, 0.0694444, 0.0833333}, {0.0555556, -0.430556, -0.208333}}, {{0.388889,
     0.194444, 0.104167}, {0.0416667, -0.0694444, 0.0416667}}}}, .when_empty = {{0, 2, 2, 3}}},
    {.name = "adaptive_avg_pool2d", .run = [](X x) { return nn::adaptive_avg_pool2d(x[0], 2); },
     .inputs = {image}, .expected = {{{{0.875, -0.28125}, {0.125, -0.84375}}, {{0.875, -0.3125}, {0.09375, -0.625}}}},
     .when_empty = {{0, 2, 2, 2}}},
    {.name = "adaptive_max_pool1d", .run = [](X x) { return nn::adaptive_max_pool1d(x[0], 3); },
     .inputs = {line}, .expected = {{{1.3125, 0.1875, 1.5625}, {-1.3125, -1.0625, 0.0625}}}, .when_empty = {{0, 2, 3}}},
    {.name = "nearest", .run = [](X x) { return nn::interpolate(x[0], {}, {1.7}); },
     .inputs = {line}, .expected = {{{1.3125, 1.3125, 0.1875, 0.1875, -0.5625, -0.5625, -0.6875, 1.5625}, {-1.8125,
     -1.8125, -1.3125, -1.3125, -1.4375, -1.4375, -1.0625, 0.0625}}}, .when_empty = {{0, 2, 8}}, .bad_inputs = {wide},
     .bad_message = {"[2, 3]"}},
    {.name = "nearest-exact", .run = [](X x) { return nn::interpolate(x[0], 3, {}, "nearest-exact"); },
     .inputs = {line}, .expected = {{{1.3125, -0.5625, 1.5625}, {-1.8125, -1.4375, 0.0625}}}, .when_empty = {{0, 2,
     3}}},
    {.name = "linear", .run = [](X x) { return nn::interpolate(x[0], 7, {}, "linear", true); },
     .inputs = {line}, .expected = {{{1.3125, 0.5625, -0.0625, -0.5625, -0.645833, 0.0625, 1.5625}, {-1.8125, -1.47917,
     -1.35417, -1.4375, -1.1875, -0.6875, 0.0625}}}, .when_empty = {{0, 2, 7}}},
    {.name = "bilinear", .run = [](X x) { return nn::interpolate(x[0], {}, {0.7, 1.3}, "bilinear"); },
     .inputs = {image}, .expected = {{{{0.410714, 0.831044, 0.536058, 0.0964973, 1.16106}, {0.160714, -0.259615,
     -0.621909, -0.731799, -0.408997}}, {{0.571429, 1.20192, 0.700893, -0.375687, -0.128434}, {-0.875, 0.21669,
     -0.0703984, -1.03709, -0.18544}}}}, .when_empty = {{0, 2, 2, 5}}},
    {.name = "bicubic", .run = [](X x) { return nn::interpolate(x[0], {2, 5}, {}, "bicubic"); },
     .inputs = {image}, .expected = {{{{0.478386, 1.08887, 0.348465, -0.0254406, 1.19922}, {-0.0543757, -0.548074,
     -0.782303, -0.555726, -0.277217}}, {{0.528786, 1.52266, 0.588821, -0.588976, -0.00391431}, {-1.13138, 0.39331,
     -0.191345, -1.16141, -0.282576}}}}, .when_empty = {{0, 2, 2, 5}}},
    {.name = "area", .run = [](X x) { return nn::interpolate(x[0], 2, {}, "area"); },
     .inputs = {line}, .expected = {{{0.3125, 0.104167}, {-1.52083, -0.8125}}}, .when_empty = {{0, 2, 2}}},
};
// clang-format on

}  // namespace
