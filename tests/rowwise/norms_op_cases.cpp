// The op table: norms, and losses over classes. The expected values are PyTorch's.
#include <inlay/functional.h>

#include "op_table.h"

using namespace inlay;
using namespace testing;

namespace {

using X = const Tensors&;

// clang-format off
const Literal batch = {{{0.4375, -1.1875}, {-0.8125, 0.5625}}, {{1.0625, 0.8125}, {1.4375, -1.8125}}, {{-0.6875,
    1.5625}, {-1.5625, -0.3125}}};
const Literal gains = {1.5, 0.75};
const Literal two = {0.5, -1.5};
const Literal three = {0.5, 1.25, 2.};
const Literal line = {{{1.3125, 0.1875, -0.5625, -0.6875, 1.5625}, {-1.8125, -1.3125, -1.4375, -1.0625, 0.0625}}};
const Literal wide = {{1.5625, -0.8125, 0.4375}, {-0.6875, 1.6875, -1.3125}};
const Literal other = {{-1.28125, 0.96875, 0.46875}, {-0.90625, 1.09375, 0.34375}};
const Literal labels = {2, 0};
const Literal shares = {{0.25, 0.5, 0.25}, {0.125, 0.125, 0.75}};

const OpRows rows = {
    {.name = "batch_norm in training", .run = [](X x) { return nn::batch_norm(x[0], {}, {}, x[1], x[2], true); },
     .inputs = {batch, gains, two}, .expected = {{{0.661187, -1.85333}, {-1.75995, -0.856964}}, {{1.62831, 1.24146},
     {-0.282336, -2.41667}}, {{-1.07963, 2.40201}, {-2.25249, -1.43159}}}, .when_empty = {{0, 2, 2}},
     .bad_inputs = {batch, three, two}, .bad_message = {"[2], not [3]"}},
    {.name = "batch_norm",
     .run = [](X x) { return nn::batch_norm(x[0], ones_like(x[1]), full_like(x[1], 4), x[1], x[2]); },
     .inputs = {batch, gains, two}, .expected = {{{0.0781255, -1.14062}, {-2.17969, -1.66406}}, {{0.546875, 0.359375},
     {-1.33594, -2.55469}}, {{-0.765623, 0.921874}, {-2.46094, -1.99219}}}, .when_empty = {{0, 2, 2}}},
    {.name = "group_norm", .run = [](X x) { return nn::group_norm(x[0], 2, x[1], x[2]); },
     .inputs = {line, gains, two}, .expected = {{{2.03105, 0.217964, -0.990764, -1.19222, 2.43396}, {-2.32622, -1.73606,
     -1.8836, -1.44098, -0.113124}}}, .when_empty = {{0, 2, 5}}, .bad_inputs = {wide, gains, two},
     .bad_message = {"2 groups"}},
    {.name = "rms_norm", .run = [](X x) { return nn::rms_norm(x[0], {3}, x[1], 0.25); },
     .inputs = {wide, three}, .expected = {{0.672977, -0.874871, 0.753735}, {-0.247373, 1.51797, -1.88903}},
     .when_empty = {{0, 3}}, .bad_inputs = {two, three}, .bad_message = {"[3]"}},
    {.name = "normalize", .run = [](X x) { return nn::normalize(x[0]); },
     .inputs = {wide}, .expected = {{0.861046, -0.447744, 0.241093}, {-0.306147, 0.751451, -0.584462}},
     .when_empty = {{0, 3}}},
    {.name = "cosine_similarity", .run = [](X x) { return nn::cosine_similarity(x[0], x[1]); },
     .inputs = {wide, other}, .expected = {-0.851005, 0.61477}, .when_empty = {{0}}},
    {.name = "cross_entropy with weights",
     .run = [](X x) { return cross_entropy(x[0], x[1], {.weight = x[2], .label_smoothing = 0.25}); },
     .inputs = {wide, labels, three}, .expected = 1.73453, .when_empty = Shape(), .bad_inputs = {wide, labels, two},
     .bad_message = {"3 classes"}},
    {.name = "soft cross_entropy with weights",
     .run = [](X x) { return cross_entropy(x[0], x[1], {.weight = x[2], .label_smoothing = 0.25}); },
     .inputs = {wide, shares, three}, .expected = 3.35269, .when_empty = Shape()},
    {.name = "nll_loss", .run = [](X x) { return nn::nll_loss(x[0], x[1], x[2], 0, "sum"); },
     .inputs = {wide, labels, three}, .expected = -0.875, .when_empty = Shape()},
};
// clang-format on

}  // namespace
