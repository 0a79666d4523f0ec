// The op table: the activations of inlay::nn. The expected values are PyTorch's.
#include <inlay/functional.h>

#include "op_table.h"

using namespace inlay;
using namespace testing;

namespace {

using X = const Tensors&;

// clang-format off
const Literal wide = {{1.5625, -0.8125, 0.4375}, {-0.6875, 1.6875, -1.3125}};
const Literal batch = {{{0.4375, -1.1875}, {-0.8125, 0.5625}}, {{1.0625, 0.8125}, {1.4375, -1.8125}}, {{-0.6875,
    1.5625}, {-1.5625, -0.3125}}};

const OpRows rows = {
    {.name = "silu", .run = [](X x) { return nn::silu(x[0]); },
     .inputs = {wide}, .expected = {{1.29174, -0.249728, 0.265853}, {-0.23003, 1.42407, -0.27834}}, .when_empty = {{0,
     3}}},
    {.name = "mish", .run = [](X x) { return nn::mish(x[0]); },
     .inputs = {wide}, .expected = {{1.4714, -0.285656, 0.320779}, {-0.265527, 1.60721, -0.307035}}, .when_empty = {{0,
     3}}},
    {.name = "softplus", .run = [](X x) { return nn::softplus(x[0], 2, 3); },
     .inputs = {wide}, .expected = {{1.5625, 0.0898723, 0.611722}, {0.112706, 1.6875, 0.0349681}}, .when_empty = {{0,
     3}}},
    {.name = "logsigmoid", .run = [](X x) { return nn::logsigmoid(x[0]); },
     .inputs = {wide}, .expected = {{-0.190299, -1.17974, -0.498135}, {-1.09485, -0.169727, -1.55084}},
     .when_empty = {{0, 3}}},
    {.name = "leaky_relu", .run = [](X x) { return nn::leaky_relu(x[0], 0.25); },
     .inputs = {wide}, .expected = {{1.5625, -0.203125, 0.4375}, {-0.171875, 1.6875, -0.328125}}, .when_empty = {{0,
     3}}},
    {.name = "elu", .run = [](X x) { return nn::elu(x[0], 0.5); },
     .inputs = {wide}, .expected = {{1.5625, -0.278126, 0.4375}, {-0.248584, 1.6875, -0.365427}}, .when_empty = {{0,
     3}}},
    {.name = "selu", .run = [](X x) { return nn::selu(x[0]); },
     .inputs = {wide}, .expected = {{1.64172, -0.977947, 0.459682}, {-0.874071, 1.77306, -1.28491}}, .when_empty = {{0,
     3}}},
    {.name = "hardtanh", .run = [](X x) { return nn::hardtanh(x[0]); },
     .inputs = {wide}, .expected = {{1., -0.8125, 0.4375}, {-0.6875, 1., -1.}}, .when_empty = {{0, 3}}},
    {.name = "relu6", .run = [](X x) { return nn::relu6(x[0] * 4); },
     .inputs = {wide}, .expected = {{6., 0., 1.75}, {0., 6., 0.}}, .when_empty = {{0, 3}}},
    {.name = "hardsigmoid", .run = [](X x) { return nn::hardsigmoid(x[0] * 4); },
     .inputs = {wide}, .expected = {{1., 0., 0.791667}, {0.0416667, 1., 0.}}, .when_empty = {{0, 3}}},
    {.name = "hardswish", .run = [](X x) { return nn::hardswish(x[0] * 4); },
     .inputs = {wide}, .expected = {{6.25, -0., 1.38542}, {-0.114583, 6.75, -0.}}, .when_empty = {{0, 3}}},
    {.name = "glu", .run = [](X x) { return nn::glu(x[0]); },
     .inputs = {batch}, .expected = {{{0.102247}, {-0.517588}}, {{0.735932}, {0.201733}}, {{-0.568364}, {-0.660163}}},
     .when_empty = {{0, 2, 1}}, .bad_inputs = {wide}, .bad_message = {"halved"}},
};
// clang-format on

}  // namespace
