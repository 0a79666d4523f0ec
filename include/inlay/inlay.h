// The core of inlay. It never gains a name that could clash with a program's own; <inlay/all.h> has the rest.
#pragma once

#include "inlay/autograd.h"
#include "inlay/creation.h"
#include "inlay/device.h"
#include "inlay/elementwise.h"
#include "inlay/gradcheck.h"
#include "inlay/index.h"
#include "inlay/io.h"
#include "inlay/nn.h"
#include "inlay/optim.h"
#include "inlay/print.h"
#include "inlay/random.h"
#include "inlay/tensor.h"
#include "inlay/trace.h"
