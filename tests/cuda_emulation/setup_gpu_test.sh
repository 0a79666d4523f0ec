#!/usr/bin/env bash
# Runs `./setup gpu` on the emulation, which tests the CUDA back end and the script at once. The emulation must be built.
root=$(realpath "$(dirname "$0")/../..")
set -euo pipefail
export PATH=$root/tests/cuda_emulation/bin:$PATH LD_LIBRARY_PATH=$root/build/emulation
export INLAY_PATIENCE=10 INLAY_BENCH_ARGUMENTS='main --only set_scalar/rows --elements 1048576'
export INLAY_TEST_CASES='~[.],[gpu]' # without the case of 2^31 elements
"$root/setup" gpu || { cat "$root/build/gpu-report.md" && exit 1; }
grep 'set_scalar/rows10%' "$root/build/gpu-report.md"
echo 'That was an emulation on the CPU. No GPU was tested.'
