#pragma once

#include <string>
#include <vector>

#include "backend/llvm/code_object.h"
#include "ir/function.h"
#include "swell/explanation.h"

namespace swell::runtime {

/// The instructions of the only kernel's steady loop, as LLVM prints them, from the loop's head on. That is
/// the loop with the most matrix instructions among those with no loop inside, or with none the longest.
/// Both sides of a branch are there. Empty if the kernel has no loop.
std::vector<std::string> steady_loop(const amdgpu::CodeObject& code);

/// The steps in one trip of that loop: the most that any loop of the thread IR is unrolled by.
int steps_of_steady_loop(const ir::Function& function);

/// Counts the instructions of one trip, which takes `steps` steps.
Explanation::SteadyLoop count_instructions(const std::vector<std::string>& loop, int steps = 1);

}  // namespace swell::runtime
