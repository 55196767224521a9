#pragma once

#include <functional>

#include "runtime/program.h"
#include "swell/schedule.h"
#include "target/target.h"

namespace swell::runtime {

/// Whether an AMD kernel's values do not fit its vector registers, or it needs scratch memory otherwise.
bool spills(const Code& program);

/// What a loop carries, in words, if that alone is sure to spill. Else nothing.
std::string carried_overflow(const ir::Function& thread, const target::Target& chip);

/// Refuses a program that spills. The message names a smaller tile that `build` was seen to fit.
[[noreturn]] void refuse_spills(const Program& program, Schedule schedule,
                                const std::function<std::shared_ptr<Program>(const Schedule&)>& build);

}  // namespace swell::runtime
