// The op table: random ops. The expected values are PyTorch's, or NumPy's where the two differ.
#include "op_table.h"

using namespace inlay;
using namespace testing;

namespace {

using X = const Tensors&;
const Literal three = {0.75, -0.5, 1.25};
const Literal classes = {2, 0};

// clang-format off
const OpRows rows = {
    {.name = "dropout, outside training", .run = [](X x) { return dropout(x[0], 0.5, false); },
     .inputs = {three}, .expected = {0.75, -0.5, 1.25}, .when_empty = {{0}}, .bad_inputs = {classes},
     .bad_message = {"int64"}, .takes_complex = true},
};
// clang-format on

}  // namespace
