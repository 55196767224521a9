#pragma once

#include <string>
#include <string_view>

#include "runtime/program.h"
#include "swell/compile.h"

// What the cache keeps, as bytes. Structs are walked field by field, so a new field needs no change here.

namespace swell::runtime {

/// All that `compile` is given, the author's lines included. Equal bytes mean equal inputs.
std::string describe_inputs(const Kernel& kernel, const Schedule& schedule, const CompileOptions& options);

/// Only the build that made the bytes can read them.
std::string to_bytes(const Code& code);
Code code_from(std::string_view bytes);

}  // namespace swell::runtime
