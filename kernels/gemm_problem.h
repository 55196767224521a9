#pragma once

#include "gemm_schedule.h"

// From gemm's settings and sizes to its schedule.

namespace swell::kernels {

/// Checks the formats against the settings. It holds none of their choices of a schedule yet.
GemmProblem problem_of(const std::string& target, const GemmSettings& settings, const Packing& a,
                       const Packing& b, Scalar c, const std::vector<DimValue>& shape);

/// As the settings say, or else their tuning file, or else the heuristic; with its assumptions.
Schedule schedule_for(GemmProblem problem, const GemmSettings& settings, const std::vector<Dim>& dynamic);

}  // namespace swell::kernels
