#!/usr/bin/env bash
# An error in NCCL ends the job, before any rank sees a wrong number. It needs the emulation.
# usage: nccl_faults_test.sh FAULTY_JOB
# shellcheck source=mpi.sh
source "$(dirname "$0")/mpi.sh"
export INLAY_EMULATION_PRETEND=own_gpus

expect 0 '*went on*' on_ranks 2 "$1" gpu
expect 0 '*rank 1 has ended*' on_ranks 2 "$1" exit_in_pass cuda

INLAY_EMULATION_NCCL_FAULT=network \
  expect 1 '*rank 1*NCCL could not complete a transfer: the network is down*is aborted*' on_ranks 2 "$1" gpu
[[ $output != *'went on'* && $output != *averaged* ]] || fail "a rank went on after the abort: $output"

INLAY_EMULATION_NCCL_FAULT=argument \
  expect 1 '*rank 1*NCCL could not exchange: a bad argument*is aborted*' on_ranks 2 "$1" gpu
[[ $output != *'went on'* ]] || fail "a rank went on after the abort: $output"
