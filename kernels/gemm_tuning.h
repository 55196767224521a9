#pragma once

#include "gemm_schedule.h"

namespace swell::kernels {

/// What a tuning file knows a problem by. It has every size.
std::string tuning_key(const GemmProblem& problem);

/// Whether the settings leave the whole schedule to be chosen.
bool is_tunable(const GemmSettings& settings);

/// The settings with those of a tuned choice.
GemmSettings with_choice(GemmSettings settings, const std::string& choice);

/// The settings with what their tuning file, if any, chooses for the problem.
GemmSettings tuned_settings(const GemmSettings& settings, const GemmProblem& problem);

/// The tuner's candidates: tiles and splits in the first round, then variations of the best.
std::vector<std::string> tuning_choices(const GemmProblem& problem, const std::string& best, int round);

}  // namespace swell::kernels
