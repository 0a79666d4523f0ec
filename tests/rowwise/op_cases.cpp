// The op table: the ops on rows. The expected values are PyTorch's, or NumPy's where the two differ.
#include "op_table.h"

using namespace inlay;
using namespace testing;

namespace {

using X = const Tensors&;
constexpr auto refused = std::nullopt;
const Literal wide = {{0.5, -1.25, 2.}, {1.5, 0.25, -0.75}};
const Literal tall = {{1., -0.5}, {0.25, 2.}, {-1.5, 0.75}};
const Literal three = {0.75, -0.5, 1.25};
const Literal shift = {0.25, 1., -2.};
const Literal two = {0.5, -1.};
const Literal block = {{{0.5, -1.25, 2.}, {1.5, 0.25, -0.75}}, {{1.75, -0.5, 1.}, {-2., 0.75, 0.125}}};
const Literal holes = {{false, true, false}, {false, false, false}};
const Literal classes = {2, 0};
const Literal skipping = {-100, 1};
const Literal maps = {{1, 0, 1}, {0, -100, 1}};
const Literal shares = {{0.25, 0.5, 0.25}, {0.125, 0., 0.875}};

// clang-format off
const OpRows rows = {
    {.name = "softmax", .run = [](X x) { return softmax(x[0]); },
     .inputs = {wide}, .expected = {{0.17682, 0.0307267, 0.792453}, {0.71844, 0.205837, 0.0757231}},
     .when_empty = {{0, 3}}, .bad_inputs = {classes}, .bad_message = {"int64"}},
    {.name = "softmax down", .run = [](X x) { return softmax(x[0], 0); },
     .inputs = {block}, .expected = {{{0.2227, 0.320821, 0.731059}, {0.970688, 0.377541, 0.294215}},
     {{0.7773, 0.679179, 0.268941}, {0.0293122, 0.622459, 0.705785}}}, .when_empty = {{0, 2, 3}}},
    {.name = "softmax of a 0-d tensor", .run = [](X x) { return softmax(x[0].sum()); },
     .inputs = {three}, .expected = 1., .when_empty = Shape()},
    {.name = "log_softmax", .run = [](X x) { return log_softmax(x[0], 1); },
     .inputs = {wide}, .expected = {{-1.73262, -3.48262, -0.232622}, {-0.330673, -1.58067, -2.58067}},
     .when_empty = {{0, 3}}, .bad_inputs = {three}, .bad_message = {"axis 1"}},
    {.name = "masked_softmax", .run = [](X x) { return masked_softmax(x[0], x[1]); },
     .inputs = {wide, holes}, .expected = {{0.182426, 0., 0.817574}, {0.71844, 0.205837, 0.0757231}},
     .when_empty = {{0, 3}}, .bad_inputs = {tall, holes}, .bad_message = {"[2, 3]", "[3, 2]"}},
    {.name = "masked_softmax down", .run = [](X x) { return masked_softmax(x[0], x[1], 1); },
     .inputs = {block, holes}, .expected = {{{0.268941, 0., 0.939913}, {0.731059, 1., 0.0600867}},
     {{0.977023, 0., 0.705785}, {0.0229774, 1., 0.294215}}}, .when_empty = refused},
    {.name = "layer_norm", .run = [](X x) { return layer_norm(x[0], {3}, x[1], x[2]); },
     .inputs = {wide, three, shift}, .expected = {{0.297059, 1.62745, -0.509797}, {1.20062, 1.04527, -3.4712}},
     .when_empty = {{0, 3}}, .bad_inputs = {wide, two, shift}, .bad_message = {"weight", "[2]"}},
    {.name = "layer_norm over two axes", .run = [](X x) { return layer_norm(x[0], {2, 3}, {}, {}, 0.5); },
     .inputs = {block}, .expected = {{{0.0929814, -1.20876, 1.20876}, {0.836832, -0.0929814, -0.836832}},
     {{1.1199, -0.492757, 0.582349}, {-1.56786, 0.403165, -0.0447961}}}, .when_empty = {{0, 2, 3}}},
    {.name = "cross_entropy", .run = [](X x) { return cross_entropy(x[0], x[1]); },
     .inputs = {wide, classes}, .expected = 0.281647, .when_empty = Shape(), .bad_inputs = {tall, classes},
     .bad_message = {"[3, 2]", "[3]"}},
    {.name = "cross_entropy with a target ignored",
     .run = [](X x) { return cross_entropy(x[0], x[1], {.reduction = LossReduction::sum}); },
     .inputs = {wide, skipping}, .expected = 1.58067, .when_empty = Shape()},
    {.name = "cross_entropy of maps",
     .run = [](X x) { return cross_entropy(x[0], x[1], {.reduction = LossReduction::none}); },
     .inputs = {block, maps}, .expected = {{0.313262, 1.70141, 2.81197}, {0.0232455, 0., 1.22344}},
     .when_empty = {{0, 3}}},
    {.name = "cross_entropy of one row", .run = [](X x) { return cross_entropy(x[0], tensor(1)); },
     .inputs = {three}, .expected = 2.32678, .when_empty = refused},
    {.name = "cross_entropy of probabilities", .run = [](X x) { return cross_entropy(x[0], x[1]); },
     .inputs = {wide, shares}, .expected = 2.26602, .when_empty = Shape()},
};
// clang-format on

}  // namespace
