#include "support/threads.h"

#include <gmock/gmock.h>

#include <atomic>
#include <vector>

#include "common/errors.h"
#include "support/error.h"

namespace swell {
namespace {

TEST(ParallelFor, VisitsEachIndexOnce) {
  for (const int count : {0, 1, 1000}) {
    std::vector<std::atomic<int>> visits(count);
    parallel_for(count, [&](std::int64_t i) { ++visits.at(i); });
    for (const auto& visit : visits) EXPECT_EQ(visit, 1);
  }
}

TEST(ParallelFor, RangesTileARaggedCount) {
  std::vector<std::atomic<int>> visits(1001);
  parallel_for_ranges(1001, 64, [&](std::int64_t begin, std::int64_t end) {
    EXPECT_LE(end - begin, 64);
    for (std::int64_t i = begin; i < end; ++i) ++visits.at(i);
  });
  for (const auto& visit : visits) EXPECT_EQ(visit, 1);
}

TEST(ParallelFor, RethrowsTheErrorOfTheLowestIndex) {
  const auto body = [](std::int64_t i) {
    if (i >= 700) fail("index {} of {:.1f}", i, 1000.0);
  };
  for (int attempt = 0; attempt < 20; ++attempt) {
    EXPECT_EQ(test::error_of([&] { parallel_for(1000, body); }), "index 700 of 1000.0");
  }
}

TEST(Errors, NameSourceFilesFromTheProjectRoot) {
  EXPECT_THAT(test::error_of([] { ensure(false, "broken"); }, Error::Kind::internal),
              testing::StartsWith("tests/support/threads_test.cpp:"));
}

}  // namespace
}  // namespace swell
