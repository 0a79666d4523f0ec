// The op table: reductions. The expected values are PyTorch's, or NumPy's where the two differ.
#include "op_table.h"

using namespace inlay;
using namespace testing;

namespace {

using X = const Tensors&;
constexpr auto refused = std::nullopt;
const Literal mixed = {-1.25, 0.375, 2.25};
const Literal grid = {{1., 2., 3.}, {4., 5., 6.}};
const Literal wide = {{0.5, -1.25, 2.}, {1.5, 0.25, -0.75}};
const Literal tall = {{1., -0.5}, {0.25, 2.}, {-1.5, 0.75}};
const Literal three = {0.75, -0.5, 1.25};
const Literal block = {{{0.5, -1.25, 2.}, {1.5, 0.25, -0.75}}, {{1.75, -0.5, 1.}, {-2., 0.75, 0.125}}};
const Literal sparse = {{0., 2., 0.}, {1., 3., -1.}};

// clang-format off
const OpRows rows = {
    {.name = "sum", .run = [](X x) { return x[0].sum(); },
     .inputs = {grid}, .expected = 21., .when_empty = Shape(), .takes_complex = true},
    {.name = "sum over an axis", .run = [](X x) { return x[0].sum(-1, true); },
     .inputs = {grid}, .expected = {{6.}, {15.}}, .when_empty = {{0, 1}}, .takes_complex = true},
    {.name = "count_nonzero", .run = [](X x) { return x[0].count_nonzero(1); },
     .inputs = {{{0., 2., 3.}, {0., 0., 6.}}}, .expected = {2, 1}, .when_empty = {{0}},
     .bad_inputs = {mixed}, .bad_message = {"axis 1"}},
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
};
// clang-format on

}  // namespace
