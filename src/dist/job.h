// The launcher that started this process, and the job that it is part of.
#pragma once

#include "dist/communicator.h"

namespace inlay::dist {

// -1 if it is not set.
long number_in(const char* variable);

// The variables by which a launcher tells each process its place.
struct Launcher {
  bool is_present() const { return number_in(rank) >= 0 || number_in(size) > 1; }
  bool has_started_several() const { return number_in(rank) > 0 || number_in(size) > 1; }

  const char* rank;
  const char* size;
};

// Null if there is none.
const Launcher* find_launcher();

// The first call joins it, and waits for every rank to.
const Job& job();

// Has a rank that ends inside a pass settle its sums before the libraries that are in use now shut down.
void settle_first_at_exit();

}  // namespace inlay::dist
