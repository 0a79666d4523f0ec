// Every header that needs no third-party one.
#pragma once

#include "inlay/distributed.h"
#include "inlay/dlpack.h"
#include "inlay/fusion.h"
#include "inlay/inlay.h"
#include "inlay/layers.h"
#include "inlay/module.h"
#include "inlay/npz.h"
#include "inlay/sharing.h"
#include "inlay/symbolic.h"
#include "inlay/training.h"
