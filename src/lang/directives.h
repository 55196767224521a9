#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "swell/schedule.h"

namespace swell::lang {

/// A directive's value and the line that gave it.
template <class T>
struct Directive {
  T value;
  Location location;
};

/// Numbers by the name of a dimension.
using PerDim = std::map<std::string, Directive<std::int64_t>>;

struct Balance {
  std::string dim;
  /// The longest first.
  std::vector<int> lengths;
};

/// A schedule as the passes read it. swell/schedule.h says what each directive means.
struct Directives {
  PerDim tile, waves, divisors, cut, divide, unroll;
  /// At most one entry each.
  PerDim cluster, bands, split, mirror;
  std::optional<Directive<Balance>> balance;
  Reduction reduction = Reduction::ordered;
  std::map<std::string, Directive<Staging>> stages;
  Directive<std::vector<std::vector<Work>>> phases;
  /// 0 leaves the choice to the target.
  Directive<int> instruction_rows = {0, {}};
  bool interleave = false, prioritize_products = false, spread_over_dies = false;
  /// Without it, interleaving spreads evenly.
  std::optional<Ratio> ratio;
  Directive<bool> stagger = {false, {}};
  Directive<int> teams = {1, {}};
  bool drain = true, dependent_launch = false;
  int persistent = 0;
  bool overlap_products = false, defer_products = false;
  Accumulate accumulate = Accumulate::precise;
  bool coalesce = true;
  bool linearize = true;
};

const Directives& directives_of(const Schedule& schedule);

/// The number given for `dim`, or `otherwise`.
std::int64_t number_for(const PerDim& numbers, const std::string& dim, std::int64_t otherwise);

}  // namespace swell::lang
