#pragma once

#include <string>
#include <vector>

#include "sweep_trial.h"

namespace swell::sweep {

/// Times what `draw_trials` gave, with cold caches, and prints a line for each plan that is not refused.
/// Processes that name the same lock file compile side by side, and take turns on the GPU.
void time_trials(const Device& device, const std::vector<std::vector<Trial>>& trials,
                 const std::string& lock_file);

}  // namespace swell::sweep
