#!/usr/bin/env bash
# An installation that has been moved works, and its library is small and shows only the public API.
# usage: install_test.sh BUILD_FOLDER
# shellcheck source=project.sh
source "$(dirname "$0")/project.sh"

expect 0 '*' cmake --install "$1" --prefix first --strip
mv first moved
expect_installation "$scratch/moved"
expect 1 '' grep -rlIF -e "$root/" -e "$1" -e "$scratch/first" moved

library=$(find moved -name libinlay.so)
size=$(stat --dereference --format=%s "$library")
((size < 15000000)) || fail "the library has $size bytes"
nm --dynamic --defined-only --demangle --format=just-symbols "$library" >exported
grep -q '^inlay::Tensor::masked_fill_' exported || fail "masked_fill_ is not exported"
# By mangled names, since a template's starts with its result when it is demangled.
nm --dynamic --defined-only --format=just-symbols "$library" >mangled
expect 1 '' grep -vE '^_Z(T[ISV])?NK?[RO]?5inlay' mangled
expect 1 '' grep -E '^_Z(T[ISV])?NK?[RO]?5inlay(4core|7kernels|2io)' mangled
expect 1 '' grep -E 'libcu(da|blas)' <(readelf --dynamic "$library")
