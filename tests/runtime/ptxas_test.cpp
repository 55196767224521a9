#include "runtime/ptxas.h"

#include <gmock/gmock.h>

#include "common/errors.h"

namespace swell::runtime {
namespace {

using testing::HasSubstr;

TEST(Ptxas, ALogGivesRegistersSpillsAndWarnings) {
  const AssemblerReport report = parse_assembler_log(
      "ptxas info    : (C7512) Potential Performance Loss: products are serialized for want of 9 registers\n"
      "ptxas warning : an unused setting\n"
      "ptxas info    : Function properties for gemm\n"
      "    24 bytes stack frame, 20 bytes spill stores, 28 bytes spill loads\n"
      "ptxas info    : Used 168 registers, used 2 barriers\n");
  EXPECT_EQ(report.registers, 168);
  EXPECT_EQ(report.spill_bytes, 20);
  EXPECT_THAT(report.warnings, testing::ElementsAre(testing::StartsWith("(C7512)"), "an unused setting"));
  EXPECT_EQ(parse_assembler_log("").registers, std::nullopt);
}

TEST(Ptxas, GivesACubinOrItsComplaint) {
  const std::optional<std::string> ptxas = find_ptxas();
  if (!ptxas) GTEST_SKIP() << "ptxas is not installed";
  const auto with_body = [&](const std::string& body) {
    return assemble(*ptxas,
                    ".version 8.0\n.target sm_90a\n.address_size 64\n.visible .entry k() {" + body + "}",
                    "sm_90a");
  };
  const Assembled assembled = with_body("ret;");
  EXPECT_EQ(assembled.cubin.substr(1, 3), "ELF");
  EXPECT_GT(parse_assembler_log(assembled.log).registers, 0);
  EXPECT_EQ(parse_assembler_log(assembled.log).spill_bytes, 0);
  EXPECT_THAT(test::error_of([&] { with_body("bra nowhere;"); }, Error::Kind::fault), HasSubstr("nowhere"));
}

}  // namespace
}  // namespace swell::runtime
