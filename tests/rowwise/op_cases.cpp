// The op table: reductions, products and the layers of networks. The expected values and empty shapes are PyTorch's.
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
const Literal towers = {{{{1., -0.5}, {0.25, 2.}, {-1.5, 0.75}}},
                        {{{0.5, 1.}, {-1., 0.25}, {0.75, -0.25}}},
                        {{{-0.25, 1.5}, {1.25, -0.75}, {0.5, 0.5}}}};
const Literal holes = {{false, true, false}, {false, false, false}};
const Literal sparse = {{0., 2., 0.}, {1., 3., -1.}};
const Literal classes = {2, 0};
const Literal skipping = {-100, 1};
const Literal maps = {{1, 0, 1}, {0, -100, 1}};
const Literal shares = {{0.25, 0.5, 0.25}, {0.125, 0., 0.875}};
const Literal ids = {{2, 0}, {2, 2}};

// clang-format off
const OpRows rows = {
    {.name = "mean", .run = [](X x) { return x[0].mean(); },
     .inputs = {wide}, .expected = 0.375, .when_empty = Shape(), .takes_complex = true},
    {.name = "mean over axes", .run = [](X x) { return x[0].mean({0, -1}, true); },
     .inputs = {block}, .expected = {{{0.583333}, {-0.0208333}}}, .when_empty = {{1, 2, 1}}, .takes_complex = true},
    {.name = "mean of a 0-d tensor", .run = [](X x) { return x[0].sum().mean(0); },
     .inputs = {three}, .expected = 1.5, .when_empty = Shape(), .takes_complex = true},
    {.name = "var", .run = [](X x) { return x[0].var(1); },
     .inputs = {wide}, .expected = {2.64583, 1.27083}, .when_empty = {{0}}, .bad_inputs = {three},
     .bad_message = {"axis 1"}, .takes_complex = true},
    {.name = "var, uncorrected", .run = [](X x) { return x[0].var({0, 2}, {.correction = 0, .keepdim = true}); },
     .inputs = {block}, .expected = {{{1.34722}, {1.24175}}}, .when_empty = {{1, 2, 1}}, .takes_complex = true},
    {.name = "logsumexp", .run = [](X x) { return x[0].logsumexp(1); },
     .inputs = {wide}, .expected = {2.23262, 1.83067}, .when_empty = {{0}}, .bad_inputs = {three},
     .bad_message = {"axis 1"}, .takes_complex = true},
    {.name = "logsumexp of all", .run = [](X x) { return x[0].logsumexp(); },
     .inputs = {wide}, .expected = 2.74486, .when_empty = Shape(), .takes_complex = true},
    {.name = "cumsum", .run = [](X x) { return x[0].cumsum(1); },
     .inputs = {wide}, .expected = {{0.5, -0.75, 1.25}, {1.5, 1.75, 1.}}, .when_empty = {{0, 3}}, .bad_inputs = {three},
     .bad_message = {"axis 1"}, .takes_complex = true},
    {.name = "cumsum down", .run = [](X x) { return x[0].cumsum(0); },
     .inputs = {tall}, .expected = {{1., -0.5}, {1.25, 1.5}, {-0.25, 2.25}}, .when_empty = {{0, 2}},
     .takes_complex = true},
    {.name = "cumsum of a 0-d tensor", .run = [](X x) { return x[0].sum().cumsum(-1); },
     .inputs = {three}, .expected = 1.5, .when_empty = Shape(), .takes_complex = true},
    {.name = "amax", .run = [](X x) { return x[0].amax(1); },
     .inputs = {wide}, .expected = {2., 1.5}, .when_empty = {{0}}, .bad_inputs = {three}, .bad_message = {"axis 1"}},
    {.name = "amin", .run = [](X x) { return x[0].amin({0, 2}, true); },
     .inputs = {block}, .expected = {{{-1.25}, {-2.}}}, .when_empty = refused},
    {.name = "max", .run = [](X x) { return x[0].max(); },
     .inputs = {wide}, .expected = 2., .when_empty = refused},
    {.name = "min", .run = [](X x) { return x[0].min(); },
     .inputs = {wide}, .expected = -1.25, .when_empty = refused},
    {.name = "max along an axis", .run = [](X x) { return x[0].max(1).values; },
     .inputs = {block}, .expected = {{1.5, 0.25, 2.}, {1.75, 0.75, 1.}}, .when_empty = {{0, 3}}, .bad_inputs = {three},
     .bad_message = {"axis 1"}},
    {.name = "min along an axis", .run = [](X x) { return x[0].min(0, true).values; },
     .inputs = {wide}, .expected = {{0.5, -1.25, -0.75}}, .when_empty = refused},
    {.name = "max of a 0-d tensor", .run = [](X x) { return x[0].sum().max(0).values; },
     .inputs = {three}, .expected = 1.5, .when_empty = Shape()},
    {.name = "indices of max", .run = [](X x) { return x[0].max({1, 2}).indices; },
     .inputs = {block}, .expected = {2, 0}, .when_empty = {{0}}},
    {.name = "argmax", .run = [](X x) { return x[0].argmax(); },
     .inputs = {wide}, .expected = 2, .when_empty = refused},
    {.name = "argmin", .run = [](X x) { return x[0].argmin(1); },
     .inputs = {wide}, .expected = {1, 2}, .when_empty = {{0}}, .bad_inputs = {three}, .bad_message = {"axis 1"}},
    {.name = "any", .run = [](X x) { return x[0].any(1); },
     .inputs = {sparse}, .expected = {true, true}, .when_empty = {{0}}, .bad_inputs = {three},
     .bad_message = {"axis 1"}, .takes_complex = true},
    {.name = "all", .run = [](X x) { return x[0].all(0); },
     .inputs = {sparse}, .expected = {false, true, false}, .when_empty = {{3}}, .takes_complex = true},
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
    {.name = "embedding", .run = [](X x) { return embedding(x[0], x[1]); },
     .inputs = {ids, tall}, .expected = {{{-1.5, 0.75}, {1., -0.5}}, {{-1.5, 0.75}, {-1.5, 0.75}}},
     .when_empty = {{0, 2, 2}}, .bad_inputs = {two, tall}, .bad_message = {"integers"}, .takes_complex = true},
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
    {.name = "dropout, outside training", .run = [](X x) { return dropout(x[0], 0.5, false); },
     .inputs = {three}, .expected = {0.75, -0.5, 1.25}, .when_empty = {{0}}, .bad_inputs = {classes},
     .bad_message = {"int64"}, .takes_complex = true},
};
// clang-format on

}  // namespace
