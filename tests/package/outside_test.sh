#!/usr/bin/env bash
# The main example runs from the CPack archive and from a git URL. CI runs this, which builds the library again.
# usage: outside_test.sh ARCHIVE GIT_URL COMMIT
archive=$(realpath "$1")
# shellcheck source=project.sh
source "$(dirname "$0")/project.sh"

mkdir unpacked
tar --extract --file "$archive" --directory unpacked --strip-components=1
expect_installation "$scratch/unpacked"

# An unoptimised build, which nothing else tries, is also the quickest.
expect_project fetched -DINLAY_URL="$2" -DINLAY_COMMIT="$3" -DINLAY_CUDA=OFF \
  -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=
expect 0 '*Total Tests: 0*' ctest --test-dir fetched --show-only
expect 1 '' grep -E '"file".*inlay-src/(tests|examples|tools|bench)/' fetched/compile_commands.json
# A project that names no build type still gets an optimised library.
expect 0 '*' cmake -S project -B fetched -DCMAKE_BUILD_TYPE=
expect 0 '*' grep -E '"command".* -O3 .*/unity/src/' fetched/compile_commands.json
