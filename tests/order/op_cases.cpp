// The op table: sorting, selecting and counting. The expected values are PyTorch's.
#include <inlay/array.h>

#include "op_table.h"

using namespace inlay;
using namespace testing;

namespace {

using X = const Tensors&;
constexpr auto refused = std::nullopt;
const Literal wide = {{0.5, -1.25, 2.}, {1.5, 0.25, -0.75}};
const Literal three = {0.75, -0.5, 1.25};
const Literal tall = {{1., -0.5}, {0.25, 2.}, {-1.5, 0.75}};
const Literal five = {0.5, -1.25, 2., 1.5, 0.25};
const Literal two = {0.5, 1.5};
const Literal repeated = {1.5, -0.5, 1.5, 1.5, 2.};
const Literal sorted = {-1., 0.5, 1.75};
const Literal targets = {1, 0, 1};

// clang-format off
const OpRows rows = {
    {.name = "sort", .run = [](X x) { return x[0].sort(1).values; },
     .inputs = {wide}, .expected = {{-1.25, 0.5, 2.}, {-0.75, 0.25, 1.5}}, .when_empty = {{0, 3}},
     .bad_inputs = {three}, .bad_message = {"axis"}},
    {.name = "sort down columns", .run = [](X x) { return x[0].sort(0, true).values; },
     .inputs = {tall}, .expected = {{1., 2.}, {0.25, 0.75}, {-1.5, -0.5}}, .when_empty = {{0, 2}}},
    {.name = "argsort", .run = [](X x) { return x[0].argsort(); },
     .inputs = {wide}, .expected = {{1, 0, 2}, {2, 1, 0}}, .when_empty = {{0, 3}}},
    {.name = "topk", .run = [](X x) { return x[0].topk(3).values; },
     .inputs = {five}, .expected = {2., 1.5, 0.5}, .when_empty = refused, .bad_inputs = {two},
     .bad_message = {"3", "2"}},
    {.name = "indices of topk", .run = [](X x) { return x[0].topk(2, 1, false).indices; },
     .inputs = {wide}, .expected = {{1, 0}, {2, 1}}, .when_empty = {{0, 2}}},
    {.name = "kthvalue", .run = [](X x) { return x[0].kthvalue(3).values; },
     .inputs = {wide}, .expected = {2., 1.5}, .when_empty = {{0}}, .bad_inputs = {two}, .bad_message = {"3", "2"}},
    {.name = "median", .run = [](X x) { return x[0].median(1).values; },
     .inputs = {wide}, .expected = {0.5, 0.25}, .when_empty = {{0}}, .bad_inputs = {three}, .bad_message = {"axis"}},
    {.name = "nanmedian", .run = [](X x) { return x[0].nanmedian(1).values; },
     .inputs = {wide}, .expected = {0.5, 0.25}, .when_empty = {{0}}},
    {.name = "median of all", .run = [](X x) { return x[0].median(); },
     .inputs = {wide}, .expected = 0.25, .when_empty = Shape()},
    {.name = "quantile", .run = [](X x) { return x[0].quantile(0.3, 1); },
     .inputs = {wide}, .expected = {-0.2, -0.15}, .when_empty = {{0}}, .bad_inputs = {three}, .bad_message = {"axis"}},
    {.name = "nanquantile", .run = [](X x) { return x[0].nanquantile(0.75, 1, true, "midpoint"); },
     .inputs = {wide}, .expected = {{1.25}, {0.875}}, .when_empty = {{0, 1}}},
    {.name = "mode", .run = [](X x) { return x[0].mode(1).values; },
     .inputs = {wide}, .expected = {-1.25, -0.75}, .when_empty = {{0}}},
    {.name = "counts of unique", .run = [](X x) { return x[0].unique().counts; },
     .inputs = {repeated}, .expected = {1, 3, 1}, .when_empty = {{0}}, .shape_needs_data = true},
    {.name = "inverse of unique_consecutive", .run = [](X x) { return x[0].unique_consecutive().inverse; },
     .inputs = {repeated}, .expected = {0, 1, 2, 2, 3}, .when_empty = {{0}}, .shape_needs_data = true},
    {.name = "searchsorted", .run = [](X x) { return searchsorted(x[1], x[0]); },
     .inputs = {wide, sorted}, .expected = {{1, 0, 3}, {2, 1, 1}}, .when_empty = {{0, 3}}},
    {.name = "bucketize", .run = [](X x) { return bucketize(x[0], x[1], true); },
     .inputs = {wide, sorted}, .expected = {{2, 0, 3}, {2, 1, 1}}, .when_empty = {{0, 3}}},
    {.name = "isin", .run = [](X x) { return isin(x[0], x[1]); },
     .inputs = {five, sorted}, .expected = {true, false, false, false, false}, .when_empty = {{0}}},
    {.name = "bincount", .run = [](X x) { return x[0].bincount(x[1]).to(x[1].dtype()); },
     .inputs = {targets, three}, .expected = {-0.5, 2.}, .when_empty = {{0}}, .shape_needs_data = true},
};
// clang-format on

}  // namespace
