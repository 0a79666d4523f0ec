#!/usr/bin/env bash
# However a job goes wrong, it ends, with one message. usage: faults_test.sh FAULTY_JOB HOST_JOB INLAY_COMMAND
# shellcheck source=mpi.sh
source "$(dirname "$0")/mpi.sh"
job=$1

said_once() { (($(grep -c "$1" <<<"$output") == 1)) || fail "'$1' is not there just once: $output"; }

expect 0 '1 rank, and MPI is not loaded' "$job" none
expect 0 '' on_ranks 2 "$job" unused
expect 0 '' on_ranks 2 "$job" fork
expect 0 '' on_ranks 2 "$job" child
expect 0 '*rank 1 has ended*' on_ranks 3 "$job" exit_in_pass
# As under another MPI's launcher.
for rank in 0 1; do
  expect 1 '*PMI_SIZE this is one of several processes, but MPI finds no other*' env PMI_RANK=$rank PMI_SIZE=2 "$job" none
done

for fault in throw throw_in_thread throw_everywhere; do
  expect 1 '*error on rank ? of 3: no more data*' on_ranks 3 "$job" $fault
  said_once 'no more data'
done
expect 1 '*all_reduce: the ranks disagree*\[2\]*\[3\]*faulty_job.cpp:*' on_ranks 3 "$job" disagree
said_once disagree
for fault in return return_from_subgroup return_at_once; do
  expect 1 '*all_reduce: rank 1 has ended*' on_ranks 3 "$job" $fault
  said_once 'has ended'
done
expect 137 '*rank 1 *signal 9*' on_ranks 3 "$job" kill
expect 3 '*' on_ranks 3 "$job" fail

expect 0 'from step 0' on_ranks 2 "$job" train straight 0
expect 137 '*' on_ranks 2 "$job" train resumed 13
expect 0 'from step 10' on_ranks 2 "$job" train resumed 0
cmp straight resumed || fail "the restarted job ended elsewhere"

expect 0 '*only by the thread that started it*tensor(\[10, 11\]*) 1*finalized*' on_ranks 2 "$2"

cat >script.cpp <<'END'
#include <inlay/distributed.h>
using namespace inlay;
int main(int argc, char** argv) {
  const Tensor total = dist::all_reduce(tensor(dist::world().rank() + 1));
  std::string words;
  for (int i = 1; i < argc; ++i) words += std::string("<") + argv[i] + ">";
  if (dist::world().rank() == 0) print(total.item<int>(), words);
}
END
# shellcheck disable=SC2016
expect 0 '6 <-n><:><><--mca><a  b><it'\''s><$(id) "x">' "$3" run -n 3 script.cpp -n : '' --mca 'a  b' "it's" '$(id) "x"'
expect 0 '1 <alone>' "$3" run script.cpp alone
# A program with no call of dist:: is left alone, even at its end.
cat >alone.cpp <<'END'
#include <inlay/all.h>
int main() { inlay::print(inlay::ones({2}).sum().item<int>()); }
END
expect 0 2 "$3" run alone.cpp
expect 0 2 timeout 60 mpirun --oversubscribe -n 1 "$3" run alone.cpp : -n 1 true
expect 2 '*-n takes a number*' "$3" run -n two script.cpp
