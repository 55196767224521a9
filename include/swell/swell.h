#pragma once

// The whole public API.

#include "swell/array.h"
#include "swell/control.h"
#include "swell/encoding.h"
#include "swell/error.h"
#include "swell/format.h"
#include "swell/kernel.h"
#include "swell/schedule.h"
#include "swell/tensor.h"
#include "swell/tile.h"
