// The op table: attention. The expected values are PyTorch's.
#include <inlay/functional.h>

#include "op_table.h"

using namespace inlay;
using namespace testing;

namespace {

using X = const Tensors&;

// clang-format off
const Literal queries = {{{{-0.0625, 1.4375}, {1.5625, 1.3125}}, {{0.8125, 0.3125}, {1.0625, -1.5625}}}};
const Literal keys = {{{{-1.4375, 0.8125}, {-0.4375, 1.5625}, {0.9375, 0.1875}}}};
const Literal offers = {{{{1.6875, 0.4375}, {0.5625, -0.3125}, {-1.4375, -0.4375}}}};
const Literal wide = {{1.5625, -0.8125, 0.4375}, {-0.6875, 1.6875, -1.3125}};
const Literal allowed = {{true, false, true}, {false, true, true}};
const Literal two = {0.5, -1.5};

const OpRows rows = {
    {.name = "attention", .run = [](X x) { return nn::scaled_dot_product_attention(x[0], x[1], x[2]); },
     .inputs = {queries, keys, offers}, .expected = {{{{0.610978, -0.116795}, {-0.406445, -0.327061}}, {{-0.312592,
     -0.262712}, {-1.07706, -0.36574}}}}, .when_empty = {{0, 2, 2, 2}}, .bad_inputs = {queries, wide, offers},
     .bad_message = {"[2, 3]"}},
    {.name = "causal attention",
     .run = [](X x) { return nn::scaled_dot_product_attention(x[0], x[1], x[2], {}, 0, true, 0.5); },
     .inputs = {queries, keys, offers}, .expected = {{{{1.6875, 0.4375}, {0.808503, -0.148498}}, {{1.6875, 0.4375},
     {1.14038, 0.0727514}}}}, .when_empty = {{0, 2, 2, 2}}},
    {.name = "attention under a mask",
     .run = [](X x) { return nn::scaled_dot_product_attention(x[0], x[1], x[2], x[3]); },
     .inputs = {queries, keys, offers, allowed}, .expected = {{{{0.678285, 0.15492}, {-0.558439, -0.382559}},
     {{-0.728706, -0.239038}, {-1.29294, -0.428465}}}}, .when_empty = {{0, 2, 2, 2}}, .bad_inputs = {queries, keys,
     offers, two}, .bad_message = {"[2]"}},
    {.name = "attention with a bias",
     .run = [](X x) { return nn::scaled_dot_product_attention(x[0], x[1], x[2], x[3]); },
     .inputs = {queries, keys, offers, wide}, .expected = {{{{1.16839, 0.230488}, {0.460826, -0.309177}}, {{0.0896283,
     -0.0467575}, {-0.107235, -0.315093}}}}, .when_empty = {{0, 2, 2, 2}}},
};
// clang-format on

}  // namespace
