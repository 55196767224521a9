#include <gmock/gmock.h>

#include "common/program.h"

namespace swell {
namespace {

using test::run_swell;
using testing::HasSubstr;

TEST(Usage, HelpAndVersionSucceed) {
  const test::ProgramResult help = run_swell({"--help"});
  EXPECT_EQ(help.status, 0);
  EXPECT_THAT(help.out, HasSubstr("quantize"));
  const test::ProgramResult version = run_swell({"--version"});
  EXPECT_EQ(version.status, 0);
  EXPECT_THAT(version.out, testing::StartsWith("swell "));
}

TEST(Usage, AMistakeExitsWith2AndSaysWhatItWas) {
  const std::vector<std::pair<std::vector<std::string>, std::string>> mistakes = {
      {{}, "Usage"},
      {{"quantise"}, "quantise"},
      {{"quantize", "in", "out"}, "--format is required"},
      {{"quantize", "in", "out", "--format", "mxfp4", "--fast"}, "--fast"},
  };
  for (const auto& [arguments, cause] : mistakes) {
    const test::ProgramResult result = run_swell(arguments);
    EXPECT_EQ(result.status, 2) << cause;
    EXPECT_THAT(result.err, HasSubstr(cause));
    EXPECT_EQ(result.out, "");
  }
}

}  // namespace
}  // namespace swell
