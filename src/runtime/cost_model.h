#pragma once

#include "runtime/bind.h"
#include "runtime/program.h"

namespace swell::runtime {

/// A guess at a call's clock cycles, from its heaviest loop. It is good only for telling the hopeless
/// schedules of one kernel from the rest.
double estimate_cycles(const Program& program, const Call& call);

}  // namespace swell::runtime
