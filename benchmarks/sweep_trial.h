#pragma once

#include <optional>
#include <string>

#include "gemm_space_sm_90a.h"

namespace swell::sweep {

/// The sizes that are not compiled in. Kernels that take all serve many trials, and so save compiles.
enum class AtLaunch { m, none, all };

/// A product that the sweep times plans on.
struct Case {
  kernels::Products products = {};
  /// Or else tensor scales, for the kinds that have either.
  bool has_row_scales = false;
  AtLaunch at_launch = AtLaunch::m;
  std::int64_t m = 0, n = 0, k = 0;

  kernels::GemmProblem problem() const;
  bool operator==(const Case&) const = default;
};

/// One time, which is one line of numbers in the sweep's output.
struct Trial {
  Case what;
  /// All zero for the schedule that gemm chooses by itself.
  kernels::Tiling tiling = {};
  int parts = 0;
  Reduction reduce = Reduction::ordered;
  int most_stages = 0;
  bool is_balanced = false;
  double microseconds = 0;

  bool is_default() const { return parts == 0; }
  /// Valid while this lives.
  kernels::GemmPlan plan() const { return {&tiling, parts, reduce, is_balanced}; }
};

std::string to_line(const Trial& trial);
Trial parse_trial(const std::string& line);

}  // namespace swell::sweep
