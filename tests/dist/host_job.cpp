// A program that starts and ends MPI itself, and has messages of its own under way. faults_test.sh runs it.
#include <inlay/distributed.h>
#include <mpi.h>

#include <thread>

using namespace inlay;

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int received = -1;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);

  const Tensor ranks = dist::all_gather(tensor(rank + 10));
  std::thread([rank] {
    try {
      dist::barrier();
    } catch (const Error& error) {
      if (rank == 0) print(error.what());
    }
  }).join();

  MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Finalize();
  if (rank != 0) return 0;
  print(ranks, received);
  dist::barrier();
  return 1;
} catch (const Error& error) {
  print(error.what());
}
