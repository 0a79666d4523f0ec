#!/usr/bin/env bash
# What the tests that start several ranks share.
# shellcheck source=../shell.sh
source "$(dirname "${BASH_SOURCE[0]}")/../shell.sh"
skip_without mpirun
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMP_NUM_THREADS=1
# Other tests are using the cores too.
export OMPI_MCA_mpi_yield_when_idle=1

# on_ranks N COMMAND...: a job that hangs fails with status 124.
on_ranks() { timeout 600 mpirun --oversubscribe --bind-to none -n "$@"; }
