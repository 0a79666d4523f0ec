// Programs of several processes, which mpirun or `inlay run -n` starts.
#pragma once

#include "inlay/dist/data_parallel.h"
#include "inlay/dist/group.h"
#include "inlay/dist/sharded.h"
#include "inlay/dist/sharded_ops.h"
#include "inlay/inlay.h"
