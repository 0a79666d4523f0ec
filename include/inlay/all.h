// Every header that needs no third-party one. Unlike <inlay/inlay.h>, it may gain names in a later release.
#pragma once

#include "inlay/fusion.h"
#include "inlay/inlay.h"
