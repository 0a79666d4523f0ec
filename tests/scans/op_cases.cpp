// The op table: scans. The expected values are PyTorch's.
#include "op_table.h"

using namespace inlay;
using namespace testing;

namespace {

using X = const Tensors&;
const Literal wide = {{0.5, -1.25, 2.}, {1.5, 0.25, -0.75}};
const Literal three = {0.75, -0.5, 1.25};
const Literal with_zero = {{0.5, 0., 2.}, {1.5, 0.25, -0.75}};

// clang-format off
const OpRows rows = {
    {.name = "cumprod", .run = [](X x) { return x[0].cumprod(1); },
     .inputs = {wide}, .expected = {{0.5, -0.625, -1.25}, {1.5, 0.375, -0.28125}}, .when_empty = {{0, 3}},
     .bad_inputs = {three}, .bad_message = {"axis"}, .takes_complex = true},
    {.name = "cumprod with a zero", .run = [](X x) { return x[0].cumprod(1); },
     .inputs = {with_zero}, .expected = {{0.5, 0., 0.}, {1.5, 0.375, -0.28125}}, .when_empty = {{0, 3}}},
    {.name = "cummax", .run = [](X x) { return x[0].cummax(1).values; },
     .inputs = {wide}, .expected = {{0.5, 0.5, 2.}, {1.5, 1.5, 1.5}}, .when_empty = {{0, 3}}, .bad_inputs = {three},
     .bad_message = {"axis"}},
    {.name = "indices of cummin", .run = [](X x) { return x[0].cummin(1).indices; },
     .inputs = {wide}, .expected = {{0, 1, 1}, {0, 1, 2}}, .when_empty = {{0, 3}}},
    {.name = "logcumsumexp", .run = [](X x) { return x[0].logcumsumexp(1); },
     .inputs = {wide}, .expected = {{0.5, 0.660224, 2.23262}, {1.5, 1.75193, 1.83067}}, .when_empty = {{0, 3}},
     .bad_inputs = {three}, .bad_message = {"axis"}},
    {.name = "diff", .run = [](X x) { return x[0].diff(2, 1, x[0]); },
     .inputs = {wide}, .expected = {{5., -4.75, -0.25, 5.}, {0.25, 3.25, -3.5, 0.25}}, .when_empty = {{0, 4}},
     .bad_inputs = {three}, .bad_message = {"axis"}, .takes_complex = true},
};
// clang-format on

}  // namespace
