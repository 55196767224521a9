#pragma once

#include "ir/function.h"

namespace swell::passes {

/// Where a loop carries parts cut from a word or vector that was read early, makes it carry the whole, and
/// cut it after. The parts then fold into their uses as if the read were in the same step. Says whether it
/// changed anything; after `simplify`, another run may then find more.
bool carry_words(ir::Function& function);

}  // namespace swell::passes
