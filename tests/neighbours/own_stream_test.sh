#!/usr/bin/env bash
# Builds own_stream.cu, and runs it if there is a GPU. usage: own_stream_test.sh LIBRARY_FOLDER
# shellcheck source=../shell.sh
source "$(dirname "$0")/../shell.sh"
skip_without nvcc

expect 0 '' nvcc -std=c++20 -Werror=all-warnings -I"$1/../include" "$root/tests/neighbours/own_stream.cu" \
  -L"$1" -linlay -Xlinker -rpath="$1" -o own_stream
./own_stream
