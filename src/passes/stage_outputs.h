#pragma once

#include "ir/function.h"
#include "lang/directives.h"
#include "target/target.h"

namespace swell::passes {

/// Sends the writes that the schedule stages through shared memory and the copy engine, which finishes them
/// while the waves go on. A write that the engine cannot make stays a plain masked store, with a note.
void stage_outputs(ir::Function& function, const lang::Directives& schedule, const target::Target& target);

}  // namespace swell::passes
