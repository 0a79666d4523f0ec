#!/usr/bin/env bash
# However a job goes wrong, it ends, with one message. usage: faults_test.sh FAULTY_JOB HOST_JOB INLAY_COMMAND
# shellcheck source=mpi.sh
source "$(dirname "$0")/mpi.sh"
job=$1

said_once() { (($(grep -c "$1" <<<"$output") == 1)) || fail "'$1' is not there just once: $output"; }

expect 0 '1 rank, and MPI is not loaded' "$job" none
expect 0 '' on_ranks 2 "$job" unused
expect 0 '' on_ranks 2 "$job" fork

for fault in throw throw_in_thread throw_everywhere; do
  expect 1 '*error on rank ? of 3: no more data*' on_ranks 3 "$job" $fault
  said_once 'no more data'
done
expect 1 '*all_reduce: the ranks disagree*\[2\]*\[3\]*faulty_job.cpp:*' on_ranks 3 "$job" disagree
said_once disagree
for fault in return return_from_subgroup; do
  expect 1 '*all_reduce: rank 1 has ended*' on_ranks 3 "$job" $fault
  said_once 'has ended'
done
expect 137 '*rank 1 *signal 9*' on_ranks 3 "$job" kill
expect 3 '*' on_ranks 3 "$job" fail

expect 0 'from step 0' on_ranks 2 "$job" train straight 0
expect 137 '*' on_ranks 2 "$job" train resumed 13
expect 0 'from step 10' on_ranks 2 "$job" train resumed 0
cmp straight resumed || fail "the restarted job ended elsewhere"

expect 0 'tensor(\[10, 11\]*) 1*finalized*' on_ranks 2 "$2"

cat >script.cpp <<'END'
#include <inlay/distributed.h>
using namespace inlay;
int main(int, char** argv) {
  const Tensor total = dist::all_reduce(tensor(dist::world().rank() + 1));
  if (dist::world().rank() == 0) print(total.item<int>(), argv[1]);
}
END
expect 0 '6 -n' "$3" run -n 3 script.cpp -n
expect 0 '1 alone' "$3" run script.cpp alone
expect 2 '*-n takes a number*' "$3" run -n two script.cpp
