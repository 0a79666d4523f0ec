#include "kernels/cpu/products/blas.h"

#include <omp.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <optional>
#include <vector>

#include "inlay/error.h"
#include "kernels/cpu/memory.h"
#include "kernels/shared_library.h"

namespace inlay::kernels::cpu {
namespace {

constexpr int64_t buffer_bytes = int64_t{129} << 20;  // on x86-64, where it is largest
constexpr int64_t library_bytes = int64_t{64} << 20;

void require_room(int64_t bytes) {
  if (has_room_for(bytes)) return;
  free_cached_blocks();
  if (has_room_for(bytes)) return;
  throw OutOfMemoryError("out of memory on cpu: OpenBLAS wanted " + std::to_string(bytes) +
                         " bytes of address space; raise the limit that `ulimit -v` shows");
}

class OneThreadInEnvironment {
 public:
  OneThreadInEnvironment() {
    if (const char* given = std::getenv(variable)) before_ = given;
    setenv(variable, "1", 1);
  }
  OneThreadInEnvironment(const OneThreadInEnvironment&) = delete;
  OneThreadInEnvironment& operator=(const OneThreadInEnvironment&) = delete;
  ~OneThreadInEnvironment() {
    if (before_) {
      setenv(variable, before_->c_str(), 1);
    } else {
      unsetenv(variable);
    }
  }

 private:
  static constexpr const char* variable = "OMP_NUM_THREADS";
  std::optional<std::string> before_;
};

// As it loads, OpenBLAS maps a buffer for every core, unless OMP_NUM_THREADS names fewer threads. Changing the
// environment is unsafe while another thread reads it, so that is done only where loading would otherwise hang.
SharedLibrary open_library() {
  const int64_t cores = sysconf(_SC_NPROCESSORS_CONF);
  if (has_room_for(library_bytes + (cores + 1) * buffer_bytes)) return SharedLibrary(INLAY_OPENBLAS_SONAME);
  require_room(library_bytes + 2 * buffer_bytes);
  const OneThreadInEnvironment one_thread;
  return SharedLibrary(INLAY_OPENBLAS_SONAME);
}

class OpenBlas {
 public:
  static OpenBlas& get() {
    static auto* const blas = new OpenBlas;
    return *blas;
  }

  const BlasRoutines& routines() const { return routines_; }
  const char* config() const { return find<const char*()>("openblas_get_config")(); }

  void* find_routine(const std::string& name) const { return find<void>(name.c_str()); }

  void prepare(int threads) {
    std::unique_lock lock(mutex_);
    const int wanted = std::min(calling_ + threads, most_callers_);
    if (buffers_ >= wanted || !may_add_buffer()) return;
    ++waiting_to_add_;
    changed_.wait(lock, [&] { return calling_ == 0; });
    --waiting_to_add_;
    changed_.notify_all();  // the others go on once the lock is free
    add_buffers(wanted);
  }

  void enter() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return calling_ < buffers_ && waiting_to_add_ == 0; });
    if (calling_ == 0 && borrows_pool_) hosts_threads_ = exchange_threads(1);
    ++calling_;
  }
  void leave() {
    const std::lock_guard lock(mutex_);
    --calling_;
    if (calling_ == 0 && borrows_pool_) exchange_threads(hosts_threads_);
    changed_.notify_all();
  }

 private:
  OpenBlas()
      : is_hosts_(SharedLibrary::is_loaded(INLAY_OPENBLAS_SONAME)),
        library_(open_library()),
        get_threads_(find<int()>("openblas_get_num_threads")),
        set_threads_(find<void(int)>("openblas_set_num_threads")) {
    routines_ = {find<decltype(cblas_sgemm)>("cblas_sgemm"), find<decltype(cblas_dgemm)>("cblas_dgemm"),
                 find<decltype(cblas_cgemm)>("cblas_cgemm"), find<decltype(cblas_zgemm)>("cblas_zgemm"),
                 find<decltype(cblas_sgemv)>("cblas_sgemv"), find<decltype(cblas_dgemv)>("cblas_dgemv"),
                 find<decltype(cblas_cgemv)>("cblas_cgemv"), find<decltype(cblas_zgemv)>("cblas_zgemv")};
    constexpr const char* label = "MAX_THREADS=";
    const char* limit = std::strstr(config(), label);
    most_callers_ = limit != nullptr ? std::atoi(limit + std::strlen(label)) : 1;

    // A library that the program had loaded, as NumPy may have, keeps its threads for its other users.
    borrows_pool_ = is_hosts_ && find<int()>("openblas_get_parallel")() == OPENBLAS_THREAD;
    if (is_hosts_) return;
    // The OpenMP build also takes its thread count from each caller, and sets the caller's here.
    const int callers_thread_count = omp_get_max_threads();
    set_threads_(1);
    omp_set_num_threads(callers_thread_count);
  }

  int exchange_threads(int count) const {
    const int before = get_threads_();
    set_threads_(count);
    return before;
  }

  template <class Function>
  Function* find(const char* name) const {
    return library_.find<Function>(name);
  }

  // The first is needed. Others only add speed, so they leave room for tensors.
  bool may_add_buffer() const { return buffers_ == 0 || has_room_for(4 * buffer_bytes); }

  // OpenBLAS maps a buffer when all that it has are lent, and never unmaps one. No call is running.
  void add_buffers(int wanted) {
    if (buffers_ == 0) require_room(buffer_bytes);
    const auto borrow = find<void*(int)>("blas_memory_alloc");
    const auto give_back = find<void(void*)>("blas_memory_free");
    std::vector<void*> lent;
    lent.reserve(std::max(wanted, buffers_));
    while (std::ssize(lent) < buffers_) lent.push_back(borrow(0));
    for (; buffers_ < wanted && may_add_buffer(); ++buffers_) lent.push_back(borrow(0));
    for (void* buffer : lent) give_back(buffer);
  }

  const bool is_hosts_;
  SharedLibrary library_;
  int (*get_threads_)();
  void (*set_threads_)(int);
  // Whether it has a pool of its own, with one size for all callers. That is 1 only while ours are inside.
  bool borrows_pool_ = false;
  int hosts_threads_ = 1;
  BlasRoutines routines_ = {};
  int most_callers_ = 1;

  std::mutex mutex_;
  std::condition_variable changed_;
  int buffers_ = 0;
  int calling_ = 0;
  int waiting_to_add_ = 0;
};

}  // namespace

void prepare_blas(int threads) { OpenBlas::get().prepare(threads); }

void* find_blas_routine(const std::string& name) { return OpenBlas::get().find_routine(name); }

BlasTurn::BlasTurn() : routines_(OpenBlas::get().routines()), callers_thread_count_(omp_get_max_threads()) {
  OpenBlas::get().enter();
  omp_set_num_threads(1);
}

BlasTurn::~BlasTurn() {
  omp_set_num_threads(callers_thread_count_);
  OpenBlas::get().leave();
}

std::string blas_description() try { return OpenBlas::get().config(); } catch (const Error& error) {
  return std::string("none: ") + error.what();
}

}  // namespace inlay::kernels::cpu
