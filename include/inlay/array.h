// The ops on arrays, but for those of neural networks and of namespaces linalg and fft.
#pragma once

#include "inlay/creation.h"
#include "inlay/elementwise.h"
#include "inlay/indexed.h"
#include "inlay/movement.h"
#include "inlay/products.h"
#include "inlay/random.h"
#include "inlay/reductions.h"
#include "inlay/signals.h"
#include "inlay/sorting.h"
