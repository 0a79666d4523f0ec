#!/usr/bin/env bash
# What `./setup gpu` runs: every check that needs a GPU, with one report. A step that fails does not stop the others.
# usage: gpu_report.sh BUILD_FOLDER [CMAKE_OPTION...]
# environment: PYTHON, which may have PyTorch; INLAY_TEST_CASES, for Catch2; INLAY_BENCH_ARGUMENTS, for
# bench/run.py; INLAY_PATIENCE, which multiplies each step's time limit
set -uo pipefail
root=$(realpath "$(dirname "$0")/..")
build=$(realpath --canonicalize-missing "$1")
options=("${@:2}")
logs=$build/gpu report=$build/gpu-report.md tests=$build/tests/inlay_tests
read -ra bench_arguments <<<"${INLAY_BENCH_ARGUMENTS:-statements main models}"
export PATH=$PATH:/usr/local/cuda/bin OMP_WAIT_POLICY=passive CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
rm -rf "$logs" && mkdir -p "$logs" && cd "$root" || exit

# step NAME SECONDS COMMAND...: keeps its output and its verdict. A limit of 0 is none.
step() {
  local start=$SECONDS verdict
  timeout --kill-after=10 $(($2 * ${INLAY_PATIENCE:-1})) "${@:3}" >"$logs/$1.log" 2>&1
  case $? in
    0) verdict=passed ;;
    77) verdict='FAILED: inlay found no usable GPU' ;;
    124 | 137) verdict='FAILED: out of time' ;;
    127) verdict='FAILED: a program is missing' ;;
    *) verdict=FAILED ;;
  esac
  echo "| $1 | $verdict | $((SECONDS - start)) |" | tee "$logs/$1.row"
}

sanitizers=(memcheck racecheck initcheck synccheck)
steps=(configure build info tests "${sanitizers[@]}" benchmarks)

step configure 0 cmake -S "$root" -B "$build" "${options[@]}"
step build 0 cmake --build "$build" --target inlay_tests inlay_cuda bench
step info 30 "$build/bin/inlay" info

# These share the GPU. The benchmarks have it to themselves.
step tests 150 "$tests" --device cuda "${INLAY_TEST_CASES:-~[.],[gpu],[large]}" &
for tool in "${sanitizers[@]}"; do
  step "$tool" 150 compute-sanitizer --tool "$tool" --error-exitcode 1 "$tests" --device cuda '[device]' &
done
wait
step benchmarks 240 "${PYTHON:-python3}" -B bench/run.py --device cuda --peers torch --build "$build" --out "$logs" \
  "${bench_arguments[@]}"

{
  printf '# inlay on a GPU\n\n| Step | Result | Seconds |\n|---|---|--:|\n'
  for name in "${steps[@]}"; do cat "$logs/$name.row"; done
  printf '\n## The machine\n\n'
  { cat "$logs/info.log"; nvidia-smi --query-gpu=name,driver_version --format=csv; nvcc --version; } 2>&1 | sed 's/^/    /'
  [[ ! -e $logs/results.md ]] || { printf '\n## Benchmarks, in microseconds\n\n' && sed 's/^#/##/' "$logs/results.md"; }
  for name in "${steps[@]}"; do
    grep -q FAILED "$logs/$name.row" || continue
    printf '\n## The end of %s\n\n' "$logs/$name.log"
    tail -n 60 "$logs/$name.log" | sed 's/^/    /'
  done
} >"$report"
echo "The report is in $report"
! grep -q FAILED "$logs"/*.row
