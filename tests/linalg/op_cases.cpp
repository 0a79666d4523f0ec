// The op table: linear algebra. The expected values are PyTorch's.
#include <inlay/linalg.h>

#include "op_table.h"

using namespace inlay;
using namespace testing;

namespace {

using X = const Tensors&;
constexpr auto refused = std::nullopt;
const Literal pair = {{{2., 0.5}, {0.25, -1.5}}, {{1., 2.}, {-1.25, 0.75}}};
const Literal wide = {{0.5, -1.25, 2.}, {1.5, 0.25, -0.75}};
const Literal square = {{2., 0.5, -1.}, {0.25, -1.5, 0.75}, {1., 1.25, 3.}};
const Literal tall = {{1., -0.5}, {0.25, 2.}, {-1.5, 0.75}};
const Literal three = {0.75, -0.5, 1.25};

// clang-format off
const OpRows rows = {
    {.name = "solve", .run = [](X x) { return linalg::solve(x[0], x[1]); },
     .inputs = {pair, wide},
     .expected = {{{0.48, -0.56, 0.84}, {-0.92, -0.26, 0.64}}, {{-0.807692, -0.442308, 0.923077},
                  {0.653846, -0.403846, 0.538462}}}, .when_empty = refused, .takes_complex = true},
    {.name = "solve_triangular", .run = [](X x) { return linalg::solve_triangular(x[0], x[1], true); },
     .inputs = {square, tall}, .expected = {{0.354167, 0.177083}, {-0.416667, -1.20833}, {-0.5, 0.25}},
     .when_empty = refused, .takes_complex = true},
    {.name = "inv", .run = [](X x) { return linalg::inv(x[0]); },
     .inputs = {pair}, .expected = {{{0.48, 0.16}, {0.08, -0.64}}, {{0.230769, -0.615385}, {0.384615, 0.307692}}},
     .when_empty = {{0, 2, 2}}, .bad_inputs = {wide}, .bad_message = {"square", "[2, 3]"}, .takes_complex = true},
    {.name = "det", .run = [](X x) { return linalg::det(x[0]); },
     .inputs = {pair}, .expected = {-3.125, 3.25}, .when_empty = {{0}}, .bad_inputs = {wide},
     .bad_message = {"square", "[2, 3]"}, .takes_complex = true},
    {.name = "slogdet", .run = [](X x) { return linalg::slogdet(x[0]).logabsdet; },
     .inputs = {pair}, .expected = {1.13943, 1.17865}, .when_empty = {{0}}, .bad_inputs = {wide},
     .bad_message = {"square", "[2, 3]"}, .takes_complex = true},
    {.name = "matrix_power", .run = [](X x) { return linalg::matrix_power(x[0], -2); },
     .inputs = {pair},
     .expected = {{{0.2432, -0.0256}, {-0.0128, 0.4224}}, {{-0.183432, -0.331361}, {0.207101, -0.142012}}},
     .when_empty = {{0, 2, 2}}, .bad_inputs = {wide}, .bad_message = {"square", "[2, 3]"}, .takes_complex = true},
    {.name = "cholesky", .run = [](X x) { return linalg::cholesky(x[0].matmul(x[0].adjoint())); },
     .inputs = {pair}, .expected = {{{2.06155, 0.}, {-0.121268, 1.51585}}, {{2.23607, 0.}, {0.111803, 1.45344}}},
     .when_empty = {{0, 2, 2}}, .takes_complex = true},
    {.name = "cholesky_solve", .run = [](X x) { return linalg::cholesky_solve(x[1], x[0]); },
     .inputs = {square, three}, .expected = {0.194963, -0.228684, 0.0422454}, .when_empty = refused,
     .takes_complex = true},
    {.name = "lu_factor", .run = [](X x) { return linalg::lu_factor(x[0]).lu; },
     .inputs = {pair}, .expected = {{{2., 0.5}, {0.125, -1.5625}}, {{-1.25, 0.75}, {-0.8, 2.6}}},
     .when_empty = {{0, 2, 2}}},
    {.name = "lu_solve", .run = [](X x) { return linalg::lu_solve(x[0], x[1], x[2]); },
     .inputs = {square, {3, 3, 3}, three}, .expected = {0.410807, -0.674479, -0.765625}, .when_empty = refused,
     .takes_complex = true},
    {.name = "matrix_exp", .run = [](X x) { return linalg::matrix_exp(x[0]); },
     .inputs = {pair}, .expected = {{{7.58132, 1.04175}, {0.520877, 0.289046}},
                  {{0.177302, 3.04385}, {-1.9024, -0.203179}}},
     .when_empty = {{0, 2, 2}}, .bad_inputs = {wide}, .bad_message = {"square", "[2, 3]"}, .takes_complex = true},
    {.name = "eigvals", .run = [](X x) { return linalg::eigvals(x[0]).abs().amax(-1).to(x[0].real().dtype()); },
     .inputs = {pair}, .expected = {2.03536, 1.80278}, .when_empty = {{0}}, .bad_inputs = {wide},
     .bad_message = {"square", "[2, 3]"}, .takes_complex = true},
    {.name = "q of qr", .run = [](X x) { return linalg::qr(x[0]).q.abs(); },
     .inputs = {tall}, .expected = {{0.549442, 0.0761939}, {0.137361, 0.990521}, {0.824163, 0.114291}},
     .when_empty = {{0, 0}}, .takes_complex = true},
    {.name = "r of qr", .run = [](X x) { return linalg::qr(x[0]).r.square(); },
     .inputs = {wide}, .expected = {{2.5, 0.025, 0.00625}, {0., 1.6, 4.55625}}, .when_empty = {{0, 3}}},
    {.name = "eigvalsh", .run = [](X x) { return linalg::eigvalsh(x[0] + x[0].adjoint()); },
     .inputs = {pair}, .expected = {{-3.07946, 4.07946}, {0.959431, 2.54057}}, .when_empty = {{0, 2}},
     .takes_complex = true},
    {.name = "vectors of eigh", .run = [](X x) { return linalg::eigh(x[0] + x[0].adjoint()).eigenvectors.abs(); },
     .inputs = {pair},
     .expected = {{{0.105351, 0.994435}, {0.994435, 0.105351}}, {{0.58471, 0.811242}, {0.811242, 0.58471}}},
     .when_empty = {{0, 2, 2}}, .takes_complex = true},
    {.name = "svdvals", .run = [](X x) { return linalg::svdvals(x[0]); },
     .inputs = {wide}, .expected = {2.48123, 1.59091}, .when_empty = {{0}}, .takes_complex = true},
    {.name = "u of svd", .run = [](X x) { return linalg::svd(x[0], false).u.abs(); },
     .inputs = {tall}, .expected = {{0.392232, 0.392232}, {0.707107, 0.707107}, {0.588348, 0.588348}},
     .when_empty = {{0, 0}}, .takes_complex = true},
    {.name = "vh of svd", .run = [](X x) { return linalg::svd(x[0], false).vh.abs(); },
     .inputs = {wide}, .expected = {{0.00549283, 0.510322, 0.859966}, {0.993824, 0.0925289, 0.0612564}},
     .when_empty = {{0, 3}}, .takes_complex = true},
    {.name = "pinv", .run = [](X x) { return linalg::pinv(x[0]); },
     .inputs = {tall}, .expected = {{0.289593, 0.235294, -0.434389}, {-0.0361991, 0.470588, 0.0542986}},
     .when_empty = {{2, 0}}, .takes_complex = true},
    {.name = "lstsq", .run = [](X x) { return linalg::lstsq(x[0], x[1]).solution; },
     .inputs = {tall, three}, .expected = {-0.443439, -0.19457}, .when_empty = {{2}}, .takes_complex = true},
    {.name = "matrix_rank", .run = [](X x) { return linalg::matrix_rank(x[0]); },
     .inputs = {pair}, .expected = {2, 2}, .when_empty = {{0}}},
    {.name = "nuclear norm", .run = [](X x) { return linalg::matrix_norm(x[0], "nuc"); },
     .inputs = {pair}, .expected = {3.57946, 3.69121}, .when_empty = {{0}}, .takes_complex = true},
    {.name = "matrix_norm of order 1", .run = [](X x) { return linalg::matrix_norm(x[0], 1); },
     .inputs = {pair}, .expected = {2.25, 2.75}, .when_empty = {{0}}, .takes_complex = true},
    {.name = "vecdot", .run = [](X x) { return linalg::vecdot(x[0], x[1]); },
     .inputs = {wide, three}, .expected = {3.5, 0.0625}, .when_empty = {{0}},
     .bad_inputs = {three, {{1.}, {2.}}}, .bad_message = {"[3]", "[2, 1]", "never broadcasts"}, .takes_complex = true},
};
// clang-format on

}  // namespace
