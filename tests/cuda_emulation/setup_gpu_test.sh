#!/usr/bin/env bash
# Runs `./setup gpu` on the emulation, which tests the CUDA back end and the script at once. The emulation must be built.
root=$(realpath "$(dirname "$0")/../..")
set -euo pipefail
export PATH=$root/tests/cuda_emulation/bin:$PATH LD_LIBRARY_PATH=$root/build/emulation
export INLAY_BENCH_ARGUMENTS='main --only set_scalar/rows --elements 1048576'
# Without the case of 2^31 elements, and without those that the stand-in for initcheck runs with every check.
# odeint has no kernel of its own, and its many small steps take minutes here.
export INLAY_TEST_FILTER='~[large]~[device]~[#odeint_test]~[#sorting_test]~[#hard_matrices_test]~"fused kernels*"'
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT

if "$root/setup" gpu --deadline 1 --out "$out/late"; then exit 1; fi
grep 'configure.*out of time' "$out/late/gpu-report.md"

"$root/setup" gpu --deadline 6000 --out "$out" || { cat "$out/gpu-report.md" && exit 1; }
grep 'set_scalar/rows10%' "$out/gpu-report.md"
echo 'That was an emulation on the CPU. No GPU was tested.'
