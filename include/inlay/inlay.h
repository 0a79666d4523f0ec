// Tensors, ops and autograd. <inlay/all.h> adds the rest.
#pragma once

#include "inlay/array.h"
#include "inlay/autograd.h"
#include "inlay/device.h"
#include "inlay/fft.h"
#include "inlay/functional.h"
#include "inlay/gradcheck.h"
#include "inlay/index.h"
#include "inlay/io.h"
#include "inlay/linalg.h"
#include "inlay/ode.h"
#include "inlay/optim.h"
#include "inlay/pictures.h"
#include "inlay/print.h"
#include "inlay/trace.h"
#include "inlay/transforms.h"
