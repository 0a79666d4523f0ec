// The op table: products, norms and statistics. The expected values are PyTorch's.
#include "op_table.h"

using namespace inlay;
using namespace testing;

namespace {

using X = const Tensors&;
constexpr auto refused = std::nullopt;
const Literal wide = {{0.5, -1.25, 2.}, {1.5, 0.25, -0.75}};
const Literal three = {0.75, -0.5, 1.25};
const Literal with_zero = {{0.5, 0., 2.}, {1.5, 0.25, -0.75}};

// clang-format off
const OpRows rows = {
    {.name = "std", .run = [](X x) { return x[0].std(1); },
     .inputs = {wide}, .expected = {1.6266, 1.12731}, .when_empty = {{0}}, .bad_inputs = {three},
     .bad_message = {"axis"}, .takes_complex = true},
    {.name = "prod", .run = [](X x) { return x[0].prod(1); },
     .inputs = {wide}, .expected = {-1.25, -0.28125}, .when_empty = {{0}}, .bad_inputs = {three},
     .bad_message = {"axis"}, .takes_complex = true},
    {.name = "prod with a zero", .run = [](X x) { return x[0].prod(1); },
     .inputs = {with_zero}, .expected = {0., -0.28125}, .when_empty = {{0}}},
    {.name = "nansum", .run = [](X x) { return x[0].nansum(1); },
     .inputs = {wide}, .expected = {1.25, 1.}, .when_empty = {{0}}, .bad_inputs = {three}, .bad_message = {"axis"}},
    {.name = "nanmean", .run = [](X x) { return x[0].nanmean(1); },
     .inputs = {wide}, .expected = {0.416667, 0.333333}, .when_empty = {{0}}, .bad_inputs = {three},
     .bad_message = {"axis"}},
    {.name = "norm of order 2", .run = [](X x) { return x[0].norm(2, 1); },
     .inputs = {wide}, .expected = {2.41091, 1.69558}, .when_empty = {{0}}, .takes_complex = true},
    {.name = "norm of order 1", .run = [](X x) { return x[0].norm(1, 1); },
     .inputs = {wide}, .expected = {3.75, 2.5}, .when_empty = {{0}}, .takes_complex = true},
    {.name = "norm of order 3", .run = [](X x) { return x[0].norm(3, 1); },
     .inputs = {wide}, .expected = {2.16003, 1.5622}, .when_empty = {{0}}, .takes_complex = true},
    {.name = "norm of order infinity", .run = [](X x) { return x[0].norm(INFINITY, 1); },
     .inputs = {wide}, .expected = {2., 1.5}, .when_empty = {{0}}, .takes_complex = true},
    {.name = "trace", .run = [](X x) { return x[0].trace(); },
     .inputs = {wide}, .expected = 0.75, .when_empty = Shape(), .takes_complex = true},
    {.name = "cov", .run = [](X x) { return x[0].cov(); },
     .inputs = {wide}, .expected = {{2.64583, -0.739583}, {-0.739583, 1.27083}}, .when_empty = {{0, 0}},
     .takes_complex = true},
    {.name = "corrcoef", .run = [](X x) { return x[0].corrcoef()[0][1]; },
     .inputs = {wide}, .expected = -0.403331, .when_empty = refused},
};
// clang-format on

}  // namespace
