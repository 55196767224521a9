#pragma once

#include <string>

#include "swell/compile.h"

namespace swell {

/// One self-contained page on a kernel that was compiled for a chip: its pipeline, layouts, shared memory,
/// and the code of its loops beside their source lines. docs/debugging.md describes it.
std::string explain_html(const CompiledKernel& kernel);

}  // namespace swell
