#include "launch.h"

#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

namespace inlay::tool {
namespace {

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void set_unless_set(const char* name, const std::string& value) { setenv(name, value.c_str(), 0); }

}  // namespace

void launch(int ranks, const fs::path& program, const Words& arguments) {
  const fs::path mpirun = find_program("mpirun");
  if (mpirun.empty()) throw std::runtime_error("-n needs mpirun; install Open MPI, as ./setup install does");
  // The ranks share the cores. Open MPI would bind each to one, whatever its threads.
  set_unless_set("OMP_NUM_THREADS", std::to_string(std::max(usable_cores() / ranks, 1)));
  set_unless_set("OMPI_MCA_hwloc_base_binding_policy", "none");
  // So that it runs wherever the script would alone: on few cores, and in a container.
  set_unless_set("OMPI_MCA_rmaps_base_oversubscribe", "1");
  set_unless_set("OMPI_ALLOW_RUN_AS_ROOT", "1");
  set_unless_set("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1");
  execute(mpirun, joined({{mpirun, "-n", std::to_string(ranks), program}, arguments}));
}

}  // namespace inlay::tool
