#pragma once

#include "sim/amd/wave.h"

// Results appear at once in the emulator. These find the code that would meet them too early on hardware.

namespace swell::sim::amd {

/// A fault if the current instruction touches a register whose load no s_waitcnt has covered, or comes too
/// few wait states after another.
void check_timing(const Wave& wave);

/// Notes the registers of the current instruction, which has run, and lets its wait states pass.
void record_timing(Wave& wave);

/// The s_waitcnt that would cover operation `ticket` of a queue, for reports.
std::string covering_wait(const Wave& wave, Queue queue, std::int64_t ticket);

}  // namespace swell::sim::amd
