// A rank that ends before its first call. The others would wait for it for ever, inside MPI_Init. And one that
// ends inside a backward pass: see Note [Early sums].
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <span>
#include <string_view>

#include "dist/buckets.h"
#include "dist/job.h"
#include "tensor/scope.h"

namespace inlay::dist {
namespace {

// What a rank starts inherits its variables, but is no rank. A launcher's environment may be closed to us.
bool is_child_of(const Launcher& launcher) {
  const char* name = number_in(launcher.rank) >= 0 ? launcher.rank : launcher.size;
  const std::string own_entry = fmt::format("{}={}", name, number_in(name));
  std::ifstream of_parent(fmt::format("/proc/{}/environ", getppid()));
  for (std::string entry; std::getline(of_parent, entry, '\0');) {
    if (entry == own_entry) return false;
  }
  return true;
}

bool has_program_started_mpi() {
  int is_started = 0;
  if (void* ask = dlsym(RTLD_DEFAULT, "MPI_Initialized")) reinterpret_cast<int (*)(int*)>(ask)(&is_started);
  return is_started != 0;
}

// Whether a loaded file, other than this library, links to anything in inlay::dist.
int links_to_dist(dl_phdr_info* file, size_t /*size*/, void* /*argument*/) {
  for (const ElfW(Phdr) & segment : std::span(file->dlpi_phdr, file->dlpi_phnum)) {
    if (segment.p_type != PT_DYNAMIC) continue;
    // NOLINTBEGIN(performance-no-int-to-ptr): the loader gives addresses as integers
    const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(file->dlpi_addr + segment.p_vaddr);
    if (entry == _DYNAMIC) return 0;
    ElfW(Addr) names = 0;
    size_t bytes = 0;
    for (; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == DT_STRTAB) names = entry->d_un.d_ptr;
      if (entry->d_tag == DT_STRSZ) bytes = entry->d_un.d_val;
    }
    if (names < file->dlpi_addr) names += file->dlpi_addr;  // not every loader has done that
    const std::string_view symbols(reinterpret_cast<const char*>(names), bytes);
    // NOLINTEND(performance-no-int-to-ptr)
    return symbols.find("_ZN5inlay4dist") != std::string_view::npos ? 1 : 0;
  }
  return 0;
}

const pid_t rank_process = getpid();  // a child of fork is no rank either

// It joins the job now, and the module then leaves as usual. A program with no call of dist:: is left alone, and one
// that fails has the launcher end the others.
void join_at_exit(int status, void* /*argument*/) try {
  if (status != 0 || getpid() != rank_process || has_program_started_mpi()) return;
  if (dl_iterate_phdr(links_to_dist, nullptr) == 0) return;
  std::fflush(nullptr);
  job();
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): any rank that needs the others is refused likewise
}

// The handler must not outlive this library, which a program may have loaded as part of a plug-in.
bool stay_loaded() {
  Dl_info self = {};
  return dladdr(&rank_process, &self) != 0 &&
         dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) != nullptr;
}

[[gnu::constructor]] void prepare_to_join_at_exit() {
  const Launcher* launcher = find_launcher();
  if (launcher != nullptr && is_child_of(*launcher) && stay_loaded()) on_exit(join_at_exit, nullptr);
}

void settle_on_success(int status, void* /*argument*/) {
  if (status == 0 && getpid() == rank_process) Buckets::settle_early_sums();
}

}  // namespace

// The handlers run newest first.
void settle_first_at_exit() { [[maybe_unused]] static const int once = on_exit(settle_on_success, nullptr); }

}  // namespace inlay::dist
