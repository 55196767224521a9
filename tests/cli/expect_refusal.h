#pragma once

#include <gmock/gmock.h>

#include "common/program.h"

namespace swell::test {

/// Expects the exit status 2, a message that holds `cause`, and nothing on standard output.
inline void expect_refusal(const std::vector<std::string>& arguments, const std::string& cause) {
  const ProgramResult result = run_swell(arguments);
  EXPECT_EQ(result.status, 2) << cause;
  EXPECT_THAT(result.err, testing::HasSubstr(cause));
  EXPECT_EQ(result.out, "");
}

}  // namespace swell::test
