// The op table: the further elementwise functions. The expected values are PyTorch's.
#include "op_table.h"

using namespace inlay;
using namespace testing;

namespace {

using X = const Tensors&;
const Literal above_one = {1.25, 2.5, 4.};
const Literal mixed = {-1.25, 0.375, 2.25};
const Literal share = {0.25, 0.625, 0.875};
const Literal divisors = {0.75, -0.5, 1.25};
const Literal two = {0.5, 1.5};

// clang-format off
const OpRows rows = {
    {.name = "signbit", .run = [](X x) { return x[0].signbit(); },
     .inputs = {mixed}, .expected = {true, false, false}, .when_empty = {{0}}},
    {.name = "logical_not", .run = [](X x) { return x[0].logical_not(); },
     .inputs = {mixed}, .expected = {false, false, false}, .when_empty = {{0}}},
    {.name = "polygamma", .run = [](X x) { return x[0].polygamma(2); },
     .inputs = {above_one}, .expected = {-1.32774, -0.236204, -0.0800397}, .when_empty = {{0}}},
    {.name = "round to a place", .run = [](X x) { return (x[0] * 0.375).round(1); },
     .inputs = {mixed}, .expected = {-0.5, 0.1, 0.8}, .when_empty = {{0}}},
    {.name = "floor_divide", .run = [](X x) { return x[0].floor_divide(x[1]); },
     .inputs = {mixed, divisors}, .expected = {-2., -1., 1.}, .when_empty = {{0}}, .bad_inputs = {mixed, two},
     .bad_message = {"[3]", "[2]"}},
    {.name = "remainder", .run = [](X x) { return x[0].remainder(x[1]); },
     .inputs = {mixed, divisors}, .expected = {0.25, -0.125, 1.}, .when_empty = {{0}}, .bad_inputs = {mixed, two},
     .bad_message = {"[3]", "[2]"}},
    {.name = "fmod", .run = [](X x) { return x[0].fmod(x[1]); },
     .inputs = {mixed, divisors}, .expected = {-0.5, 0.375, 1.}, .when_empty = {{0}}, .bad_inputs = {mixed, two},
     .bad_message = {"[3]", "[2]"}},
    {.name = "atan2", .run = [](X x) { return x[0].atan2(x[1]); },
     .inputs = {mixed, divisors}, .expected = {-1.03038, 2.49809, 1.0637}, .when_empty = {{0}},
     .bad_inputs = {mixed, two}, .bad_message = {"[3]", "[2]"}},
    {.name = "hypot", .run = [](X x) { return x[0].hypot(x[1]); },
     .inputs = {mixed, divisors}, .expected = {1.45774, 0.625, 2.57391}, .when_empty = {{0}},
     .bad_inputs = {mixed, two}, .bad_message = {"[3]", "[2]"}},
    {.name = "logaddexp", .run = [](X x) { return x[0].logaddexp(x[1]); },
     .inputs = {mixed, divisors}, .expected = {0.876928, 0.723445, 2.56326}, .when_empty = {{0}},
     .bad_inputs = {mixed, two}, .bad_message = {"[3]", "[2]"}},
    {.name = "copysign", .run = [](X x) { return x[0].copysign(x[1]); },
     .inputs = {mixed, divisors}, .expected = {1.25, -0.375, 2.25}, .when_empty = {{0}}, .bad_inputs = {mixed, two},
     .bad_message = {"[3]", "[2]"}},
    {.name = "fmax", .run = [](X x) { return x[0].fmax(x[1]); },
     .inputs = {mixed, divisors}, .expected = {0.75, 0.375, 2.25}, .when_empty = {{0}}, .bad_inputs = {mixed, two},
     .bad_message = {"[3]", "[2]"}},
    {.name = "fmin", .run = [](X x) { return x[0].fmin(x[1]); },
     .inputs = {mixed, divisors}, .expected = {-1.25, -0.5, 1.25}, .when_empty = {{0}}, .bad_inputs = {mixed, two},
     .bad_message = {"[3]", "[2]"}},
    {.name = "logical_and", .run = [](X x) { return x[0].logical_and(x[1]); },
     .inputs = {mixed, divisors}, .expected = {true, true, true}, .when_empty = {{0}}, .bad_inputs = {mixed, two},
     .bad_message = {"[3]", "[2]"}},
    {.name = "logical_or", .run = [](X x) { return x[0].logical_or(x[1]); },
     .inputs = {mixed, divisors}, .expected = {true, true, true}, .when_empty = {{0}}, .bad_inputs = {mixed, two},
     .bad_message = {"[3]", "[2]"}},
    {.name = "logical_xor", .run = [](X x) { return x[0].logical_xor(x[1]); },
     .inputs = {mixed, divisors}, .expected = {false, false, false}, .when_empty = {{0}}, .bad_inputs = {mixed, two},
     .bad_message = {"[3]", "[2]"}},
    {.name = "isclose", .run = [](X x) { return x[0].isclose(x[1]); },
     .inputs = {mixed, divisors}, .expected = {false, false, false}, .when_empty = {{0}}, .bad_inputs = {mixed, two},
     .bad_message = {"[3]", "[2]"}},
    {.name = "div, truncated", .run = [](X x) { return x[0].div(x[1], "trunc"); },
     .inputs = {mixed, divisors}, .expected = {-1., 0., 1.}, .when_empty = {{0}}},
    {.name = "lerp", .run = [](X x) { return x[0].lerp(x[1], x[2]); },
     .inputs = {mixed, divisors, share}, .expected = {-0.75, -0.171875, 1.375}, .when_empty = {{0}},
     .bad_inputs = {mixed, two, share}, .bad_message = {"[3]", "[2]"}, .takes_complex = true},
    {.name = "make_complex", .run = [](X x) { return imag(square(make_complex(x[0], x[1]))).to(x[0].dtype()); },
     .inputs = {mixed, {0.5, -2., 1.5}}, .expected = {-1.25, -1.5, 6.75}, .when_empty = {{0}},
     .bad_inputs = {mixed, two}, .bad_message = {"[3]", "[2]"}},
    {.name = "polar", .run = [](X x) { return imag(square(polar(x[0], x[1]))).to(x[0].dtype()); },
     .inputs = {mixed, {0.5, -2., 1.5}}, .expected = {1.3148, 0.106425, 0.71442}, .when_empty = {{0}},
     .bad_inputs = {mixed, two}, .bad_message = {"[3]", "[2]"}},
    {.name = "clamp_", .run = [](X x) { return x[0].clamp_(0, 1); },
     .inputs = {mixed}, .expected = {0., 0.375, 1.}, .when_empty = {{0}}},
    {.name = "tanh_ and square_", .run = [](X x) { return x[0].tanh_().square_(); },
     .inputs = {mixed}, .expected = {0.719585, 0.12842, 0.956535}, .when_empty = {{0}}, .takes_complex = true},
    {.name = "remainder_", .run = [](X x) { return x[0].remainder_(x[1]); },
     .inputs = {mixed, divisors}, .expected = {0.25, -0.125, 1.}, .when_empty = {{0}}},
};
// clang-format on

}  // namespace
