#pragma once

#include "ir/function.h"
#include "lang/directives.h"
#include "target/target.h"

namespace swell::passes {

/// Turns the reads that the schedule stages in shared memory into copies of their bounding boxes into a ring,
/// and reads of that. A read that the copy engine cannot serve stays a plain masked load, with a note.
void stage_inputs(ir::Function& function, const lang::Directives& schedule, const target::Target& target);

}  // namespace swell::passes
