#pragma once

#include <string>

#include "sim/amd/emulator.h"

namespace swell::cli {

/// Fills in all of `launch` but its tensors, which the file's arguments may name.
void read_launch_file(const std::string& path, sim::amd::Launch& launch);

}  // namespace swell::cli
