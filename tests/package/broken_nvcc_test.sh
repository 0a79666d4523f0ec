#!/usr/bin/env bash
# An nvcc that does not work costs the CUDA module and one line, and `./setup gpu` without a GPU says so.
# shellcheck source=../shell.sh
source "$(dirname "$0")/../shell.sh"

mkdir bin
printf '#!/bin/sh\necho "error: unsupported GNU version" >&2\nexit 1\n' >bin/nvcc
printf '#!/bin/sh\nexit 6\n' >bin/nvidia-smi
chmod +x bin/*
export PATH=$scratch/bin:$PATH
unset CUDACXX

configure=(cmake -S "$root" -B build -G Ninja --log-level=NOTICE -DINLAY_TESTS=OFF -Wno-dev)
expect 0 'inlay: no CUDA module, because */bin/nvcc cannot*host compiler*trial.log*' "${configure[@]}"
expect 0 '*unsupported GNU version*' cat build/src/kernels/cuda/trial.log
sed -i 's/unsupported GNU version/cusolverDn.h: No such file or directory/' bin/nvcc
expect 0 'inlay: no CUDA module, because */bin/nvcc finds no cusolverDn.h*' "${configure[@]}"
expect 1 '' grep inlay_cuda build/build.ninja

expect 1 '*no GPU*' "$root/setup" gpu
