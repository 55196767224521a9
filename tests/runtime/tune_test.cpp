#include "swell/tune.h"

#include <gmock/gmock.h>

#include <thread>

#include "common/devices.h"
#include "common/errors.h"
#include "common/kernels.h"
#include "common/matrices.h"
#include "common/numbers.h"
#include "common/paths.h"
#include "runtime/cost_model.h"
#include "runtime/executor.h"
#include "support/files.h"
#include "swell/gemm.h"

namespace swell::test {
namespace {

using testing::HasSubstr;

class Tuning : public DeviceTest {
 protected:
  const ScratchFolder folder;
  const TuneOptions options{.file = folder.file("tuned.json"), .most_timed = 4};
};
INSTANTIATE_TEST_SUITE_P(, Tuning, testing::Values("cpu", "cuda"), device_label);

TEST_P(Tuning, KeepsAUsersWinnerAndFindsItAgain) {
  const Array a = integers(bf16, {64, 256}, 1), b = integers(bf16, {128, 256}, 2),
              c = poisoned(f32, {64, 128});
  const Arguments arguments = {{"a", a}, {"b", b}, {"c", c}};
  const Schedule base =
      Schedule().tile({{M, 16}, {N, 64}, {K, 32}}).waves({{N, 4}}).stage({"a", "b"}, {.ahead = 1});
  std::set<std::string> stages;
  TuneOptions watched = options;
  watched.progress = [&](std::string_view stage, int, int) { stages.emplace(stage); };
  const Tuned first = tune(device(), matmul(), base, arguments, watched);
  EXPECT_GT(first.trials.size(), 30);
  EXPECT_THAT(stages, testing::IsSupersetOf({"compiling", "checking", "timing"}));
  const Tuned again = tune(device(), matmul(), base, arguments, options);
  EXPECT_THAT(again.trials, testing::IsEmpty());
  EXPECT_EQ(to_string(again.schedule), to_string(first.schedule));
  EXPECT_TRUE(c == poisoned(f32, {64, 128}));
  run(matmul(), first.schedule, arguments);
  EXPECT_TRUE(same_bits(c, product_of(a, b)));
}

TEST_P(Tuning, RejectsAScheduleThatChangesTheResult) {
  KernelBuilder builder("tile_sums");
  const Tile x = read(builder.input("x", f32, {M}));
  write(builder.output("y", f32, {M}), broadcast(sum(x, M), {M}));
  const Array from = integers(f32, {256}, 1, 1, 9), to(f32, {256});
  const Tuned tuned =
      tune(device(), builder.finish(), Schedule().tile({{M, 32}}), {{"x", from}, {"y", to}}, options);
  ASSERT_EQ(tuned.trials.size(), 3);
  EXPECT_EQ(tuned.trials[0].choice, "");
  EXPECT_THAT(tuned.trials[1].rejection + tuned.trials[2].rejection,
              testing::ContainsRegex("results differ.*results differ"));
}

TEST_P(Tuning, GivesGemmItsScheduleForLikeBatches) {
  const PackedMatrix b = pack_gemm_b(random_mxfp4(128, 256, 1, 126, 128), device().target());
  const Array a = integers(bf16, {20, 256}, 2);
  EXPECT_TRUE(tune_gemm(device(), {}, a, b, options).front().microseconds);
  const auto tunings = read_tunings(options.file);
  ASSERT_EQ(tunings.size(), 1);
  const std::string& key = tunings.begin()->first;
  const auto schedule = [&](std::int64_t m, const std::string& setting = "coalesce=on") {
    const Array rows(bf16, {m, 256}), c(bf16, {m, 128});
    return Gemm(device(), parse_gemm_settings({"tuning=" + options.file, setting}))
        .variant(rows, b, c)
        .explain()
        .schedule;
  };
  store_tuning(options.file, key, "tile=24x64x192");
  EXPECT_THAT(schedule(32), HasSubstr("K=192, M=24"));
  for (const std::string& other : {schedule(33), schedule(20, "stages=2"), schedule(20, "batch_invariant=on"),
                                   schedule(20, "tuning=none")})
    EXPECT_THAT(other, testing::Not(HasSubstr("M=24")));
  store_tuning(options.file, key, "split_k=2 reduce=atomic");
  EXPECT_THAT(error_of([&] { schedule(20); }), HasSubstr("tuned.json has a bad choice"));
}

TEST(TuningFiles, KeepWhatAllWritersAdd) {
  const ScratchFolder folder;
  {
    std::vector<std::jthread> writers;
    writers.reserve(8);
    for (int i = 0; i < 8; ++i)
      writers.emplace_back(
          [&, i] { store_tuning(folder.file("new/t.json"), std::to_string(i), "stages=2"); });
  }
  EXPECT_EQ(read_tunings(folder.file("new/t.json")).size(), 8);
}

TEST(TuningFiles, OfVersion1OpenAndOthersAreRefusedUntouched) {
  const ScratchFolder folder;
  const std::string file = folder.file("t.json");
  write_file(file, "\xEF\xBB\xBF{\"swell_tunings\": 1,\r\n \"choices\": {\"key\": \"stages=2\"}}\r\n");
  EXPECT_THAT(read_tunings(file), testing::ElementsAre(testing::Pair("key", "stages=2")));
  for (const auto& [text, cause] :
       {std::pair<std::string, std::string>(R"({"swell_tunings": 2, "choices": {}})", "has version 2"),
        {R"({"swell_tunings": 1, "choices": {"key": 3}})", "is no string"},
        {R"({"swell_tunings": 1, "cho)", "is no tuning file"}}) {
    write_file(file, text);
    EXPECT_THAT(error_of([&] { store_tuning(file, "key", ""); }), HasSubstr(cause));
    EXPECT_EQ(read_file(file), text);
  }
  EXPECT_THAT(error_of([&] { read_tunings(folder.file("missing.json")); }), HasSubstr("missing.json"));
}

TEST(CostModel, TellsHopelessSchedulesFromGoodOnes) {
  const auto cycles = [](std::int64_t m, std::int64_t n, const std::vector<std::string>& settings) {
    const CompiledKernel kernel =
        compile_gemm("sm_90a", parse_gemm_settings(settings), {{M, m}, {N, n}, {K, 4096}});
    const Array a(bf16, {m, 4096}), b(bf16, {n, 4096}), c(bf16, {m, n});
    const runtime::Program& program = runtime::Access::program_of(kernel);
    return runtime::estimate_cycles(program, runtime::bind(program.thread, {{"a", a}, {"b", b}, {"c", c}}));
  };
  EXPECT_LT(2 * cycles(2048, 2048, {"tile=256x128x64"}), cycles(2048, 2048, {"tile=32x64x64"}));
  EXPECT_LT(2 * cycles(16, 512, {"tile=16x64x128", "split_k=8"}),
            cycles(16, 512, {"tile=16x64x128", "split_k=1"}));
}

TEST(TuningDevices, DoNotIncludeSimulators) {
  const Array a(bf16, {8, 64});
  EXPECT_THAT(error_of([&] { tune_gemm(Device::open("sim:sm_90a"), {}, a, a); }),
              HasSubstr("does not model time"));
}

}  // namespace
}  // namespace swell::test
