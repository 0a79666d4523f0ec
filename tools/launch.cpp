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

// For the shell, to which it is then one word, whatever it holds.
std::string shell_word(const std::string& text) {
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return word + "'";
}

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
  // mpirun takes words such as ":" and "--mca" for its own, even after the program. So it sees them quoted, and the
  // shell that takes the quotes off becomes the program.
  Words command = {
      mpirun, "-n", std::to_string(ranks), "/bin/sh", "-c", R"(eval exec "$@")", "sh", shell_word(program)};
  for (const std::string& argument : arguments) command.push_back(shell_word(argument));
  execute(mpirun, command);
}

}  // namespace inlay::tool
