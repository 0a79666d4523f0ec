// The op table: interp and trapezoid. The expected values are NumPy's.
#include "op_table.h"

using namespace inlay;
using namespace testing;

namespace {

using X = const Tensors&;
const Literal samples = {{0.5, -1.25, 2.}, {1.5, 0.25, -0.75}};
const Literal places = {0., 1., 3.};

// clang-format off
const OpRows rows = {
    {.name = "interp", .run = [](X x) { return interp(x[0], x[1], x[2]); },
     .inputs = {{{-1., 0.5}, {2.5, 9.}}, places, {1., 2., -2.}}, .expected = {{1., 1.5}, {-1., -2.}},
     .when_empty = {{0, 2}}, .bad_inputs = {{0.5}, {0., 2., 1.}, places}, .bad_message = {"decreases", "element 1"},
     .bad_needs_data = true},
    {.name = "interp with a period", .run = [](X x) { return interp(x[0], x[1], x[2], {.period = 4}); },
     .inputs = {{-0.25, 6.}, {3., 0.5, 5.}, {1., 2., -2.}}, .expected = {1.5, -0.5}, .when_empty = {{0}},
     .bad_inputs = {{0.5}, {0., 1.}, places}, .bad_message = {"[2]", "[3]"}},
    {.name = "trapezoid", .run = [](X x) { return trapezoid(x[0], {.dx = 0.5, .axis = 0}); },
     .inputs = {samples}, .expected = {0.5, -0.25, 0.3125}, .when_empty = {{3}}, .takes_complex = true},
    {.name = "trapezoid at places", .run = [](X x) { return trapezoid(x[0], x[1]); },
     .inputs = {samples, places}, .expected = {0.375, 0.375}, .when_empty = {{0}},
     .bad_inputs = {samples, {0., 1.}}, .bad_message = {"[2, 3]", "[2]"}, .takes_complex = true},
};
// clang-format on

}  // namespace
