#!/usr/bin/env bash
# Runs test cases on several ranks, which talk by TCP over loopback or by shared memory.
# usage: ranks_test.sh tcp|shared RANKS TEST_PROGRAM ARGUMENTS...
# shellcheck source=mpi.sh
source "$(dirname "$0")/mpi.sh"

[[ $1 == shared ]] || export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo
# Alone first, since mpirun would report a skip as a failure.
"${@:3}" --list-tags >/dev/null || (($? != 77)) || { echo "skipped: no GPU" && exit 77; }
on_ranks "${@:2}"
