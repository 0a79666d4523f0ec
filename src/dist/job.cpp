// Finding out whether this process is one of several, and loading the MPI module if it is.
#include "dist/job.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

#include "dist/access.h"
#include "dist/buckets.h"
#include "tensor/backends.h"
#include "tensor/scope.h"

namespace inlay::dist {

using namespace core;

namespace {

// The module would be bound to the program's MPI, whose types and constants differ from those that it was built with.
void require_same_mpi(const kernels::SharedLibrary& module) {
  const void* of_program = dlsym(RTLD_DEFAULT, "PMPI_Init");
  if (of_program != nullptr && of_program != module.find<void>("PMPI_Init"))
    fail("the program uses another MPI than inlay was built with; build both with one");
}

kernels::SharedLibrary load_mpi() try { return load_module("mpi"); } catch (const Error& error) {
  fail("a launcher started this process, but inlay's MPI module was not built, or does not load ({})", error.what());
}

Job join() {
  if (find_launcher() == nullptr) return {};
  const kernels::SharedLibrary module = load_mpi();
  require_same_mpi(module);
  Job joined = {.before_leaving = Buckets::settle_early_sums};
  const char* refusal = module.find<const char*(Job*)>("inlay_mpi_join")(&joined);
  if (refusal != nullptr) fail("{}", refusal);
  return joined;
}

}  // namespace

long number_in(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? std::strtol(value, nullptr, 10) : -1;
}

// Slurm is last, since the others may run inside it.
const Launcher* find_launcher() {
  static constexpr Launcher known[] = {
      {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},  // Open MPI
      {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},    // MVAPICH
      {"PMI_RANK", "PMI_SIZE"},                          // MPICH, Intel MPI, and srun --mpi=pmi2
      {"PMI_ID", "MPI_LOCALNRANKS"},                     // MPICH with -pmi-port
      {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},             // any other srun
  };
  const Launcher* found = std::ranges::find_if(known, &Launcher::is_present);
  return found != std::end(known) ? found : nullptr;
}

const Job& job() {
  static const Job once = join();
  // An MPI that does not understand the launcher starts each process alone.
  const Launcher* launcher = once.world != nullptr && once.world->size() == 1 ? find_launcher() : nullptr;
  if (launcher != nullptr && launcher->has_started_several())
    fail(
        "by {} and {} this is one of several processes, but MPI finds no other; use the launcher of the MPI that inlay "
        "was built with, or unset them to run alone",
        launcher->rank, launcher->size);
  return once;
}

ProcessGroup& world_process_group() {
  static ProcessGroup* const process_group = new ProcessGroup(std::unique_ptr<Communicator>(job().world));
  return *process_group;
}

Group world(Caller caller) {
  const Scope scope("world", caller, untraced);
  return Access::group(world_process_group());
}

int local_rank(Caller caller) {
  const Scope scope("local_rank", caller, untraced);
  return job().local_rank;
}

}  // namespace inlay::dist
