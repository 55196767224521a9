#include "runtime/cache.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <set>
#include <thread>

#include "common/paths.h"
#include "doubling.h"
#include "runtime/disk_cache.h"
#include "runtime/stored_form.h"
#include "support/files.h"

namespace swell::runtime {
namespace {

namespace fs = std::filesystem;
using test::M;
using test::N;

Kernel scaling(double factor, const AccessOptions& access = {}, int line = 1) {
  KernelBuilder kernel("scaling");
  const Tensor x = kernel.input("x", f32, {M, N});
  write(kernel.output("y", f32, {M, N}), read(x, access, {"author.cpp", line}) * factor);
  return kernel.finish();
}

std::vector<fs::path> files_in(const std::string& folder) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files.push_back(entry.path());
  }
  return files;
}

TEST(CacheKey, ChangesWithEachInputEvenOneThatTheIrDoesNotPrint) {
  const Schedule tiles = test::small_tiles();
  const std::vector<std::string> keys = {cache_key(scaling(2), tiles, {}),
                                         cache_key(scaling(3), tiles, {}),
                                         cache_key(scaling(2, {.non_temporal = true}), tiles, {}),
                                         cache_key(scaling(2, {}, 2), tiles, {}),
                                         cache_key(test::doubling(), tiles, {}),
                                         cache_key(test::doubling({.may_overlap = true}), tiles, {}),
                                         cache_key(scaling(2), test::small_tiles().coalesce(false), {}),
                                         cache_key(scaling(2), tiles, {.target = "cpu"}),
                                         cache_key(scaling(2), tiles, {.shape = {{N, 32}}}),
                                         cache_key(scaling(2), tiles, {.shape = {{M, 32}}}),
                                         cache_key(scaling(2), tiles, {.arrays = {{"x", {.dense = false}}}}),
                                         cache_key(scaling(2), tiles, {}, "another build")};
  EXPECT_EQ(std::set(keys.begin(), keys.end()).size(), keys.size());
  EXPECT_EQ(cache_key(scaling(2), tiles, {}), keys.front());
}

TEST(Cache, ASecondCompileGivesTheSameKernelWithoutCompiling) {
  const GemmSettings settings = parse_gemm_settings({"b=mxfp4"});
  const CompiledKernel first = compile_gemm("sm_90a", settings, {{N, 192}});
  const CacheCounts before = cache_counts();
  const CompiledKernel second = compile_gemm("sm_90a", settings, {{N, 192}});
  EXPECT_EQ(cache_counts().compiled, before.compiled);
  EXPECT_EQ(cache_counts().from_memory, before.from_memory + 1);
  for (const Form form : {Form::tile, Form::distributed, Form::thread, Form::assembly})
    EXPECT_EQ(second.text(form), first.text(form));
  EXPECT_EQ(second.header(), first.header());
}

TEST(Cache, AnotherBuildOfTheCompilerGetsItsOwnCode) {
  for (const std::string build : {"one build", "another", "one build"}) {
    const auto compile_it = [&] {
      auto program = std::make_shared<Program>();
      program->assembly = build;
      return program;
    };
    EXPECT_EQ(cached(cache_key(scaling(2), test::small_tiles(), {}, build), compile_it)->assembly, build);
  }
}

TEST(Cache, ThreadsThatCompileAtOnceEachGetTheirOwnKernel) {
  const Array x = test::counting({4, 32});
  std::vector<Array> results(8, Array(f32, {4, 32}));
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (int i = 0; i < std::ssize(results); ++i) {
      threads.emplace_back([&, i] {
        run(Device::open("cpu"), scaling(i % 4), test::small_tiles(), {{"x", x}, {"y", results[i]}});
      });
    }
  }
  for (int i = 0; i < std::ssize(results); ++i) EXPECT_EQ(results[i].to_doubles().back(), 127 * (i % 4));
}

TEST(DiskCache, ADamagedEntryIsNotFoundAndIsReplaced) {
  const test::ScratchFolder scratch;
  const DiskCache disk{scratch.file("cache"), 1 << 20};
  const std::string key = digest("key"), bytes("first\n\0second", 13);
  EXPECT_EQ(disk.find(key), std::nullopt);
  disk.store(key, bytes);
  const fs::path file = files_in(disk.folder).at(0);
  const std::string whole = read_file(file);
  for (std::size_t at = 0; at < whole.size(); at += 7) {
    std::string flipped = whole;
    flipped[at] ^= 1;
    for (const std::string& damaged : {whole.substr(0, at), flipped}) {
      write_file(file, damaged);
      EXPECT_EQ(disk.find(key), std::nullopt) << at;
    }
  }
  disk.store(key, bytes);
  EXPECT_EQ(disk.find(key), bytes);
}

TEST(DiskCache, StaysWithinItsLimitAndKeepsWhatIsInUse) {
  const test::ScratchFolder scratch;
  const DiskCache disk{scratch.file("cache"), 64 * 1024};
  const std::string bytes(1000, 'x'), used = digest("used");
  disk.store(used, bytes);
  for (int i = 0; i < 150; ++i) {
    disk.store(digest(std::to_string(i)), bytes);
    ASSERT_EQ(disk.find(used), bytes);
  }
  std::int64_t total = 0;
  for (const fs::path& file : files_in(disk.folder)) total += static_cast<std::int64_t>(fs::file_size(file));
  EXPECT_THAT(total, testing::AllOf(testing::Le(disk.limit_bytes), testing::Gt(disk.limit_bytes / 2)));
}

TEST(DiskCache, AFolderThatCannotBeMadeHoldsNothing) {
  const test::ScratchFolder scratch;
  write_file(scratch.file("file"), "");
  const DiskCache disk{scratch.file("file/cache"), 1 << 20};
  disk.store(digest("key"), "bytes");
  EXPECT_EQ(disk.find(digest("key")), std::nullopt);
}

}  // namespace
}  // namespace swell::runtime
