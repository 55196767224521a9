#pragma once

#include "backend/direct/liveness.h"

// What happens when one file of registers is full: values move to another, and come back for each instruction
// that cannot reach them there.

namespace swell::backend::direct {

/// How many words of a file are live at each time.
std::vector<int> pressure_of(const Code& code, const Lifetimes& lifetimes, File file);

/// Moves vector registers to the accumulator file until at most `limit` words are live at once, or none is
/// left that would help. Sums that no loop looks into go first, and then what is cheapest to fetch back.
/// Gives the number of words moved.
int evict_vectors(Code& code, const Lifetimes& lifetimes, int limit);

/// The same for scalar registers, each of which takes one lane of a vector register.
int evict_scalars(Code& code, const Lifetimes& lifetimes, int limit);

}  // namespace swell::backend::direct
