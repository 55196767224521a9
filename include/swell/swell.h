#pragma once

// The whole public API.

#include "swell/arguments.h"
#include "swell/array.h"
#include "swell/cache.h"
#include "swell/compile.h"
#include "swell/control.h"
#include "swell/device.h"
#include "swell/device_quantize.h"
#include "swell/encoding.h"
#include "swell/error.h"
#include "swell/explanation.h"
#include "swell/format.h"
#include "swell/gemm.h"
#include "swell/kernel.h"
#include "swell/launcher.h"
#include "swell/packed.h"
#include "swell/quantize.h"
#include "swell/safetensors.h"
#include "swell/schedule.h"
#include "swell/tensor.h"
#include "swell/tile.h"
