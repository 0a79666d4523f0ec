#!/usr/bin/env bash
# The main example runs from the CPack archive and from a git URL. CI runs this, which builds the library again.
# usage: outside_test.sh ARCHIVE GIT_URL COMMIT
archive=$(realpath "$1")
# shellcheck source=project.sh
source "$(dirname "$0")/project.sh"

mkdir unpacked
tar --extract --file "$archive" --directory unpacked --strip-components=1
expect_installation "$scratch/unpacked"

# This is about the packaging, so the compiler is spared the optimising that the last line asks about.
printf '#!/bin/sh\nexec "$@" -O0\n' >unoptimised && chmod +x unoptimised
export CMAKE_CXX_COMPILER_LAUNCHER=$scratch/unoptimised
expect_project fetched -DINLAY_URL="$2" -DINLAY_COMMIT="$3" -DINLAY_CUDA=OFF -DINLAY_UNITY=ON
expect 0 '*Total Tests: 0*' ctest --test-dir fetched --show-only
expect 1 '' grep -E '"file".*inlay-src/(tests|examples|tools|bench)/' fetched/compile_commands.json
# The project names no build type, and still gets an optimised library.
expect 0 '*' grep -E '"command".* -O3 .*/unity/src/' fetched/compile_commands.json
