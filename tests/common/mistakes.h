#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <initializer_list>
#include <string_view>

#include "swell/error.h"

namespace swell::test {

/// Whether `action` is refused with a message that holds all the `words`. The error must carry `line` of the
/// caller's file, or if that is 0, a line of the caller's statement.
testing::AssertionResult refused(const std::function<void()>& action,
                                 std::initializer_list<std::string_view> words, int line = 0,
                                 Location caller = std::source_location::current());

}  // namespace swell::test
