// Every header that needs no third-party one. Unlike <inlay/inlay.h>, it may gain names in a later release.
#pragma once

#include "inlay/array.h"
#include "inlay/distributed.h"
#include "inlay/dlpack.h"
#include "inlay/functional.h"
#include "inlay/fusion.h"
#include "inlay/generator.h"
#include "inlay/inlay.h"
#include "inlay/layers.h"
#include "inlay/lending.h"
#include "inlay/linalg.h"
#include "inlay/module.h"
#include "inlay/more_dtypes.h"
#include "inlay/npz.h"
#include "inlay/operators.h"
#include "inlay/symbolic.h"
#include "inlay/training.h"
