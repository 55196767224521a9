// `run --check` and `bench`, which generate their data.

#include <nlohmann/json.hpp>
#include <numeric>

#include "expect_refusal.h"
#include "random_data.h"
#include "runtime/timer.h"

namespace swell::test {
namespace {

using testing::HasSubstr;

TEST(Check, PassesForEachPairOfFormats) {
  for (const char* device : {"cpu", "sim:sm_90a"}) {
    for (const auto& [a, b] : {std::pair{"a=bf16", "b=bf16"},
                               {"a=f16", "b=f16"},
                               {"a=bf16", "b=mxfp4"},
                               {"a=mxfp4", "b=mxfp4"},
                               {"a=mxfp4", "b=bf16"}}) {
      const ProgramResult result = run_swell({"run", "gemm", "--device", device, "--shape",
                                              "M=33,N=130,K=288", "--set", a, "--set", b, "--check"});
      EXPECT_EQ(result.status, 0) << device << " " << a << " " << b << ": " << result.err;
      EXPECT_THAT(result.out, HasSubstr("all 4290 elements"));
    }
  }
}

TEST(Check, PassesForEightBitFormatsUnderEachScaling) {
  for (const auto& [a, b, scales] : {std::tuple{"a=e4m3", "b=e5m2", "scales=none"},
                                     {"a=f16", "b=e4m3", "scales=tensor"},
                                     {"a=e5m2", "b=e4m3fnuz", "scales=row"},
                                     {"a=e4m3", "b=e4m3", "scales=block128"},
                                     {"a=mxfp8", "b=mxfp8", "scales=none"}}) {
    const ProgramResult result =
        run_swell({"run", "gemm", "--device", "cpu", "--shape", "M=33,N=130,K=9024", "--set", a, "--set", b,
                   "--set", scales, "--set", "c=f32", "--check"});
    EXPECT_EQ(result.status, 0) << a << " " << b << " " << scales << ": " << result.err;
  }
}

TEST(Check, StaysExactForLongSumsAndTakesEmptyOnes) {
  for (const char* shape : {"M=3,N=5,K=262144", "M=0,N=5,K=64", "M=3,N=5,K=0"}) {
    const ProgramResult result = run_swell({"run", "gemm", "--shape", shape, "--set", "a=mxfp4", "--set",
                                            "b=mxfp4", "--set", "c=f32", "--check"});
    EXPECT_EQ(result.status, 0) << shape << ": " << result.err;
    EXPECT_THAT(result.err, HasSubstr("using the device "));
  }
}

TEST(Check, NeedsEverySizeAndRoomForIt) {
  expect_refusal({"run", "gemm", "--shape", "M=1,N=1", "--check"}, "K has no size");
  expect_refusal({"run", "gemm", "--shape", "M=2000000000,N=2000000000,K=32", "--check"}, "cannot allocate");
}

TEST(Selftest, ReportsEachCaseAsRunWouldTakeIt) {
  const ProgramResult result = run_swell({"selftest", "gemm", "--device", "sim:sm_90a"});
  EXPECT_EQ(result.status, 0) << result.out << result.err;
  EXPECT_THAT(result.out,
              HasSubstr("ok      gemm --shape M=33,N=200,K=608 --set b=mxfp4 --set dynamic=M,N,K\n"));
  EXPECT_THAT(result.out, HasSubstr("all 10 cases equal cpu"));
}

TEST(Bench, GivesRatesThatAgreeWithItsTime) {
  const ProgramResult result =
      run_swell({"bench", "gemm", "--shape", "M=16,N=128,K=256", "--set", "b=mxfp4", "--json"});
  ASSERT_EQ(result.status, 0) << result.err;
  const nlohmann::json json = nlohmann::json::parse(result.out);
  EXPECT_NEAR(json.at("tflops").get<double>() * json.at("microseconds").get<double>() * 1e6,
              2 * 16 * 128 * 256, 1);
  EXPECT_EQ(json.at("notes").at(0), "checked 8 of 16 rows against float64");
}

TEST(Bench, RefusesWhatHasNoMeaningfulTime) {
  expect_refusal({"bench", "gemm", "--shape", "M=1,N=1,K=1", "--device", "sim:sm_90a"},
                 "does not model time");
  expect_refusal({"bench", "gemm", "--shape", "M=0,N=1,K=1"}, "M is 0");
  expect_refusal({"bench", "gemm"}, "--shape M=...,N=...,K=...");
}

TEST(Bench, ContendersTakeTurnsInChangingOrder) {
  std::string order;
  const auto note = [&](char name) { return [&order, name](Stream) { order += name; }; };
  EXPECT_EQ(runtime::time_microseconds(Device::open("cpu"), {{note('a'), note('b')}, {note('c')}}).size(), 2);
  // One round warms up, and seven count.
  EXPECT_THAT(order, testing::MatchesRegex("abc(abc|cab){7}"));
  EXPECT_THAT(order, testing::ContainsRegex("^(...)+abc"));
  EXPECT_THAT(order, testing::ContainsRegex("^(...)+cab"));
}

TEST(Bench, DataIsStandardNormal) {
  const std::vector<double> numbers = cli::random_normal(bf16, {100'000}, 1).to_doubles();
  EXPECT_NEAR(std::accumulate(numbers.begin(), numbers.end(), 0.0) / 1e5, 0, 0.02);
  EXPECT_NEAR(std::inner_product(numbers.begin(), numbers.end(), numbers.begin(), 0.0) / 1e5, 1, 0.03);
}

}  // namespace
}  // namespace swell::test
