// Finding out whether this process is one of several, and loading the MPI module if it is.
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "dist/team.h"
#include "tensor/scope.h"

namespace inlay::dist {

using namespace core;

namespace {

// Open MPI's mpirun sets the first, and Slurm's srun and MPICH's mpiexec one of the others.
bool has_launcher() {
  constexpr const char* signs[] = {"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"};
  return std::ranges::any_of(signs, [](const char* name) { return std::getenv(name) != nullptr; });
}

Job join() {
  if (!has_launcher()) return {};
  void* library = dlopen("libinlay_mpi.so", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr)
    fail("a launcher started this process, but inlay's MPI module was not built, or does not load ({})", dlerror());
  const std::string_view version = reinterpret_cast<const char* (*)()>(dlsym(library, "inlay_mpi_version"))();
  if (version != INLAY_MODULE_VERSION)
    fail("libinlay_mpi.so is of version {}, and the library of {}; install both from one build", version,
         INLAY_MODULE_VERSION);
  Job joined;
  const char* refusal = reinterpret_cast<const char* (*)(Job*)>(dlsym(library, "inlay_mpi_join"))(&joined);
  if (refusal != nullptr) fail("{}", refusal);
  return joined;
}

const Job& job() {
  static const Job once = join();
  return once;
}

}  // namespace

Team& world_team() {
  static Team* const team = new Team(job().world);
  return *team;
}

int rank_on_machine() { return job().local_rank; }

}  // namespace inlay::dist
