#!/usr/bin/env bash
# What `./setup gpu` runs: every check that needs a GPU, with one report, which is written again after each step.
# usage: gpu_report.sh BUILD_FOLDER REPORT_FOLDER SECONDS [CMAKE_OPTION...]
# environment: PYTHON, which may have PyTorch; INLAY_BENCH_ARGUMENTS, for bench/run.py; INLAY_TEST_FILTER, which narrows
# the tests outside the sanitizers, as '~[large]' does
set -uo pipefail
root=$(realpath "$(dirname "$0")/..")
build=$(realpath --canonicalize-missing "$1")
report=$(realpath --canonicalize-missing "$2")/gpu-report.md
grace=5 # seconds for a step to end once it is told to
deadline=$(($3 - grace))
options=("${@:4}")
logs=$build/gpu tests=("$build/tests/inlay_tests" --device cuda --filenames-as-tags) filter=${INLAY_TEST_FILTER:-}
read -ra bench_arguments <<<"${INLAY_BENCH_ARGUMENTS:-statements main models}"
export PATH=$PATH:/usr/local/cuda/bin OMP_WAIT_POLICY=passive CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
! command -v ninja >/dev/null || export CMAKE_GENERATOR=Ninja
rm -rf "$logs" && mkdir -p "$logs" "$(dirname "$report")" && cd "$root" && touch "$logs/steps" || exit

indented() { sed 's/^/    /' "$@"; }

print_report() {
  local name
  printf '# inlay on a GPU\n\n| Step | Result | Seconds |\n|---|---|--:|\n'
  while read -r name; do cat "$logs/$name.row"; done <"$logs/steps"
  printf '\n## The machine\n\n'
  indented "$logs/machine"
  [[ ! -e $logs/configure.log ]] || grep 'inlay: ' "$logs/configure.log" | indented
  [[ ! -e $logs/info.log ]] || indented "$logs/info.log"
  [[ ! -e $logs/results.md ]] || { printf '\n## Benchmarks, in microseconds\n\n' && sed 's/^#/##/' "$logs/results.md"; }
  (cd "$logs" && grep -ls FAILED -- *.row) | while read -r name; do
    [[ -s $logs/${name%.row}.log ]] || continue
    printf '\n## The end of %s\n\n' "${name%.row}.log"
    tail -n 60 "$logs/${name%.row}.log" | indented
  done
}

# note NAME RESULT [SECONDS]: gives a step its row in the report.
note() {
  flock 9
  [[ -e $logs/$1.row ]] || echo "$1" >>"$logs/steps"
  echo "| $1 | $2 | ${3:-} |" >"$logs/$1.row"
  print_report >"$report.new"
  mv "$report.new" "$report"
} 9>"$logs/lock"

# Its jobs are passed the signal, which `timeout` keeps from reaching them with the rest.
stop_on_signal() { trap 'jobs -p | xargs -r kill 2>/dev/null; wait; exit 130' INT TERM; }

# step NAME END COMMAND...: runs it until END, in seconds from the start, and keeps its output and its verdict.
step() {
  local start=$SECONDS status=124 verdict
  stop_on_signal
  if (($2 > start)); then
    note "$1" 'not finished'
    timeout --kill-after=$grace $(($2 - start)) "${@:3}" >"$logs/$1.log" 2>&1 &
    wait $!
    status=$?
  fi
  case $status in
    0) verdict=passed ;;
    77) verdict='FAILED: inlay found no usable GPU' ;;
    124) verdict='FAILED: out of time' ;;
    137) verdict='FAILED: killed, for time or memory' ;;
    127) verdict='FAILED: a program is missing' ;;
    *) verdict=FAILED ;;
  esac
  note "$1" "$verdict" $((SECONDS - start))
  cat "$logs/$1.row"
  return $status
}

# The same, beside as many others as there are cores.
start_step() {
  while (($(jobs -pr | wc -l) >= CMAKE_BUILD_PARALLEL_LEVEL)); do wait -n; done
  step "$@" &
}

# One bad access ends a process's use of the GPU, so each file of tests has its own.
run_tests() {
  local file files tool kernels
  local -A sanitized=([device]='[device]' [fused]='fused kernels*,compiled statements*' [sorting]='[#sorting_test]' [linalg]='[#hard_matrices_test]')
  mapfile -t files < <("${tests[@]}" --list-tags "~[.]$filter,[gpu]$filter,[large]$filter" | grep -o '\[#[^]]*\]' | tr -d '#[]')
  ((${#files[@]})) || note tests 'FAILED: none was found'
  for file in "${files[@]}"; do
    start_step "$file" "$1" "${tests[@]}" "[#$file]~[.]$filter,[#$file][gpu]$filter,[#$file][large]$filter"
  done
  for tool in memcheck initcheck synccheck racecheck; do
    for kernels in "${!sanitized[@]}"; do
      start_step "$tool-$kernels" "$1" compute-sanitizer --tool "$tool" --error-exitcode 1 "${tests[@]}" "${sanitized[$kernels]}"
    done
  done
  wait
}

{ nvidia-smi --query-gpu=name,driver_version --format=csv; nvcc --version; } >"$logs/machine" 2>&1
if step configure $deadline cmake -S "$root" -B "$build" "${options[@]}" &&
  step build $deadline cmake --build "$build" --target inlay_tests inlay_installables &&
  step info $deadline "$build/bin/inlay" info &&
  step first_kernel $deadline "${tests[@]}" 'a device reports the first bad index*'; then
  # The tests share the GPU. The benchmarks have it to themselves, for at least a third of the time that is left.
  run_tests $((SECONDS + (deadline - SECONDS) * 2 / 3))
  step benchmarks $deadline "${PYTHON:-python3}" -B bench/run.py --device cuda --peers torch --build "$build" \
    --out "$logs" "${bench_arguments[@]}"
fi

! grep -q 'out of time' "$report" || echo 'A second run goes on with the build, and has that much longer for the rest.'
echo "The report is in $report"
! grep -q FAILED "$logs"/*.row
