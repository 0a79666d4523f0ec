#!/usr/bin/env bash
# Under a limit on address space, a program runs or throws, and never hangs. usage: limits_test.sh INLAY
# shellcheck source=shell.sh
source "$(dirname "$0")/shell.sh"
inlay=$1

cat >program.cpp <<'END'
int main(int argc, char**) {
  const auto t = inlay::ones({600, 600}, {.dtype = inlay::float64});
  inlay::print((argc > 1 ? inlay::matmul(t, t) : t * 600).mean().item<int>());
}
END
expect 0 600 "$inlay" run program.cpp

# within MEGABYTES THREADS [product]
within() { (ulimit -v $(($1 * 1024)) && OMP_NUM_THREADS=$2 timeout 60 "$inlay" run program.cpp "${@:3}"); }

expect 0 600 within 100 2
expect 1 'error: *out of memory*ulimit -v*' within 200 2 product
expect 0 600 within 500 2 product
expect 0 600 within 4000 16 product
for megabytes in 250 300 330 360 400 450 600 700 1000; do
  output=$(within "$megabytes" 4 product 2>&1) || true
  [[ $output == 600 || $output == 'error: '*'out of memory'* ]] || fail "within $megabytes MB it printed: $output"
done
