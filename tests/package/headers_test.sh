#!/usr/bin/env bash
# The public headers compile without a warning in a user's file. usage: headers_test.sh COMPILER HEADERS
# shellcheck source=../shell.sh
source "$(dirname "$0")/../shell.sh"
skip_without "$1"

cat >user.cu <<'END'
#include <inlay/all.h>
using namespace inlay;

#ifdef __CUDACC__
__global__ void twice(float* x) { x[threadIdx.x] *= 2; }
#endif

int main() {
  auto x = randn({4, 3}, {.requires_grad = true});
  auto y = exp(x);
  y[y > 2] = 0.5;
  y[{"::-1", 0}] += 1;
#ifdef __cpp_multidimensional_subscript
  y[1, 2] = y[0, Slice(1)].sum();
#endif
#ifdef __CUDACC__
  twice<<<1, 12>>>(y.data<float>());
#endif
  y.sum().backward();
  auto s = dist::shard(x.detach());
  s[s > 0] = 1;
  s[{":", 0}] += matmul(where(s < 0, -s, 2), x[0]);
#ifdef __cpp_multidimensional_subscript
  s[0, 1] = s[s[":", 0] > 0, 2].sum();
#endif
  print(x.grad(), x.shape(), y.to_vector<float>(), gradcheck([](Tensor a) { return a * a; }, {x}));
}
END

if [[ $1 == *nvcc ]]; then
  expect 0 '' "$1" -std=c++20 -Werror=all-warnings -I"$2" -c user.cu
  exit
fi
strict=(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wold-style-cast -Werror -fsyntax-only -I"$2" -x c++)
for standard in c++20 c++2b; do expect 0 '' "$1" -std=$standard "${strict[@]}" user.cu; done
# Without `inlay run`, the header itself makes the comma operator an error.
sed 's/y\[y > 2\]/y[x.dim(), 0]/' user.cu >comma.cpp
expect 1 '*error*comma*' "$1" -std=c++20 -fsyntax-only -I"$2" comma.cpp
# An op that a sharded tensor lacks names the remedy.
sed 's/s\[s > 0\] = 1/s.cumprod(0)/' user.cu >lacking.cpp
expect 1 '*cumprod*full() or local()*' "$1" -std=c++20 -fsyntax-only -I"$2" lacking.cpp
# No public header includes <memory>, which would add half to the time from an edit to its result.
expect 1 '' grep -Rl '^#include <memory>' "$2"
