#pragma once

#include <string>

#include "lang/directives.h"
#include "runtime/program.h"

namespace swell::runtime {

/// The back end that a compile for `target` is to use: the one given, or else the one that the environment
/// variable SWELL_BACKEND names for AMD's chips, or else none in particular. A wrong name is an error.
std::string chosen_backend(const std::string& given, const std::string& target);

/// Takes the distributed IR to thread IR and to code for an AMD chip. With no back end named, `direct` is
/// taken where its steady loop is no longer than LLVM's.
void generate_amd_code(Code& code, const lang::Directives& schedule, const std::string& backend);

}  // namespace swell::runtime
