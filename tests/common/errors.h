#pragma once

#include <functional>
#include <string>

#include "swell/error.h"

namespace swell::test {

/// The message of the error that `action` throws. Fails the test unless it throws one of this kind.
std::string error_of(const std::function<void()>& action, Error::Kind kind = Error::Kind::bad_input);

}  // namespace swell::test
