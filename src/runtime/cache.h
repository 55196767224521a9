#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "runtime/program.h"
#include "swell/compile.h"

namespace swell::runtime {

/// A hash of the compiler's sources, and of how they were built. The build generates its definition.
std::string_view build_id();

/// Equal keys mean equal programs.
std::string cache_key(const Kernel& kernel, const Schedule& schedule, const CompileOptions& options,
                      std::string_view build = build_id());

/// The program that was stored under `key`, or else the one that `build` gives, which is then stored.
std::shared_ptr<Program> cached(const std::string& key,
                                const std::function<std::shared_ptr<Program>()>& build);

}  // namespace swell::runtime
