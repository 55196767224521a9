#pragma once

#include <vector>

#include "backend/direct/machine.h"

namespace swell::backend::direct {

/// From `begin` up to `end`. Instruction i reads at time 2 i, and writes at 2 i + 1.
struct Interval {
  int begin = 0, end = 0;
};

/// In order, and apart.
using Lifetime = std::vector<Interval>;

/// For each virtual register, when each of its words holds something.
using Lifetimes = std::vector<std::vector<Lifetime>>;

Lifetimes lifetimes_of(const Code& code);

bool meet(const Lifetime& a, const Lifetime& b);
void unite(Lifetime& into, const Lifetime& other);

}  // namespace swell::backend::direct
