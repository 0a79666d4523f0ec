// The op table: the losses of inlay::nn. The expected values are PyTorch's.
#include <inlay/functional.h>

#include "op_table.h"

using namespace inlay;
using namespace testing;

namespace {

using X = const Tensors&;

// clang-format off
const Literal wide = {{1.5625, -0.8125, 0.4375}, {-0.6875, 1.6875, -1.3125}};
const Literal other = {{-1.28125, 0.96875, 0.46875}, {-0.90625, 1.09375, 0.34375}};
const Literal three = {0.5, 1.25, 2.};
const Literal chances = {{0.75, 0.25, 0.5}, {0.375, 0.625, 0.125}};
const Literal shares = {{0.25, 0.5, 0.25}, {0.125, 0.125, 0.75}};

const OpRows rows = {
    {.name = "mse_loss", .run = [](X x) { return nn::mse_loss(x[0], x[1]); },
     .inputs = {wide, other}, .expected = 2.40072, .when_empty = Shape(), .bad_inputs = {wide, three},
     .bad_message = {"[3]"}},
    {.name = "l1_loss", .run = [](X x) { return nn::l1_loss(x[0], x[1], "sum"); },
     .inputs = {wide, other}, .expected = 7.125, .when_empty = Shape()},
    {.name = "smooth_l1_loss", .run = [](X x) { return nn::smooth_l1_loss(x[0], x[1], "none", 0.7); },
     .inputs = {wide, other}, .expected = {{2.49375, 1.43125, 0.000697545}, {0.0341797, 0.251814, 1.30625}},
     .when_empty = {{0, 3}}},
    {.name = "huber_loss", .run = [](X x) { return nn::huber_loss(x[0], x[1], "none", 1.3); },
     .inputs = {wide, other}, .expected = {{2.85188, 1.47063, 0.000488281}, {0.0239258, 0.17627, 1.30813}},
     .when_empty = {{0, 3}}},
    {.name = "binary_cross_entropy", .run = [](X x) { return nn::binary_cross_entropy(x[0], x[1], x[2]); },
     .inputs = {chances, shares, three}, .expected = 1.26457, .when_empty = Shape()},
    {.name = "binary_cross_entropy_with_logits",
     .run = [](X x) { return nn::binary_cross_entropy_with_logits(x[0], x[1], {}, "none", x[2]); },
     .inputs = {wide, chances, three}, .expected = {{0.509562, 0.644101, 0.965952}, {0.459879, 0.829059, 0.596263}},
     .when_empty = {{0, 3}}},
    {.name = "kl_div", .run = [](X x) { return nn::kl_div(x[0], x[1], "batchmean"); },
     .inputs = {wide, shares}, .expected = -0.504859, .when_empty = Shape()},
};
// clang-format on

}  // namespace
