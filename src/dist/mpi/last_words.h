// How a job ends when an exception is not caught.
#pragma once

namespace inlay::dist::mpi {

// From now on std::terminate ends the whole job. Of the ranks that get there together, one prints its exception.
void end_job_on_terminate();

}  // namespace inlay::dist::mpi
