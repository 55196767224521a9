// `run` on files.

#include <filesystem>

#include "common/matrices.h"
#include "common/paths.h"
#include "expect_refusal.h"
#include "support/files.h"
#include "swell/quantize.h"
#include "swell/safetensors.h"

namespace swell::test {
namespace {

using Words = std::vector<std::string>;
using Tensors = std::map<std::string, Array>;

constexpr std::int64_t kN = 40, kK = 96;

/// a is the identity, so that c is b's numbers, transposed.
class RunFile : public testing::Test {
 protected:
  RunFile() {
    std::vector<double> identity(kK * kK);
    for (std::int64_t i = 0; i < kK; ++i) identity[i * kK + i] = 1;
    a = Array::from_doubles(bf16, {kK, kK}, identity);
  }

  void save(const Tensors& tensors) const {
    SafetensorsWriter writer;
    for (const auto& [name, array] : tensors) writer.add(name, array);
    writer.write(input);
  }
  void save_parts(const PackedMatrix& matrix) const {
    save({{"a", a}, {"b", matrix.part("")}, {"b_scale", matrix.part("_scale")}});
  }
  Words command(const Words& more) const {
    Words words = {"run", "gemm", "--device", "cpu", "--in", input, "--out", output, "--set", "c=f32"};
    words.insert(words.end(), more.begin(), more.end());
    return words;
  }
  void expect_b_transposed(const Words& more = {}) const {
    const ProgramResult result = run_swell(command(more));
    ASSERT_EQ(result.status, 0) << result.err;
    const Array numbers = dequantize(b);
    const Array c(SafetensorsFile(output).view("c"));
    EXPECT_EQ(c.shape(), (Shape{kK, kN}));
    EXPECT_EQ(c.to_doubles(), Array(ArrayView{numbers.view().data, f32, {kK, kN}, {1, kK}}).to_doubles());
    std::filesystem::remove(output);
  }
  void expect_refused(const std::string& cause, const Words& more = {}) const {
    const int files = folder.entry_count();
    expect_refusal(command(more), cause);
    EXPECT_EQ(folder.entry_count(), files);
  }

  ScratchFolder folder;
  std::string input = folder.file("in.safetensors"), output = folder.file("out.safetensors");
  Array a;
  PackedMatrix b = random_mxfp4(kN, kK, 1, 100, 150);
};

TEST_F(RunFile, TakesFormatsFromTheFileAndPacksAsTheSettingsSay) {
  save_parts(b);
  expect_b_transposed();
  expect_b_transposed(
      {"--set", "b_layout=shuffled", "--set", "scale_layout=shuffled", "--set", "dynamic=M,N,K"});
  save({{"a", a}, {"b", dequantize(b, bf16)}});
  expect_b_transposed({"--set", "b_layout=k_major"});
}

TEST_F(RunFile, TakesPackedBytesOnlyInLayoutsThatAreNamed) {
  save_parts(pack(b, DataLayout::shuffled, ScaleLayout::shuffled));
  expect_b_transposed(
      {"--packed", "--set", "b_layout=shuffled", "--set", "scale_layout=shuffled", "--shape", "N=40"});
  expect_refused("needs b's layout", {"--packed"});
  expect_refused("needs the layout of 'b_scale'", {"--packed", "--set", "b_layout=shuffled"});
  expect_refused("version", {"--packed", "--set", "b_layout=native"});
  save_parts(pack(b, DataLayout::shuffled));
  expect_refused("if padding hides N",
                 {"--packed", "--set", "b_layout=shuffled", "--set", "scale_layout=row_major"});
  save_parts(pack(b, DataLayout::k_major));
  expect_b_transposed({"--packed", "--set", "b_layout=k_major", "--set", "b_scale_layout=row_major"});
}

TEST_F(RunFile, TakesTheLayoutFromTheMetadata) {
  SafetensorsWriter writer;
  writer.add("a", a);
  writer.add("b", pack(b, native_layout("sm_90a", b)));
  writer.write(input);
  expect_b_transposed({"--packed"});
  expect_b_transposed({"--set", "b_layout=k_major"});
  expect_refused("the settings say b_layout=shuffled", {"--packed", "--set", "b_layout=shuffled"});
}

TEST_F(RunFile, TakesEightBitFloatsWithTheScalesThatAreNamed) {
  b = quantize(dequantize(b).view(), Format::e4m3, Scaling::row);
  save_parts(b);
  expect_b_transposed({"--set", "scales=row"});
  expect_refused("set scales to tensor, row or block128");
  save({{"a", a},
        {"b", Array(ArrayView{b.part("").view().data, u8, {kN, kK}})},
        {"b_scale", b.part("_scale")}});
  expect_b_transposed({"--set", "b=e4m3", "--set", "b_scales=row"});
  expect_refused("its format is unknown");
}

TEST_F(RunFile, TakesWhatPackWroteForAnotherChip) {
  b = quantize(dequantize(b).view(), Format::mxfp8);
  save_parts(b);
  ASSERT_EQ(run_swell({"pack", input, input, "--target", "gfx950"}).status, 0);
  expect_b_transposed({"--packed", "--set", "b_layout=native"});
}

TEST_F(RunFile, RefusesADamagedFile) {
  expect_refused(input);
  write_file(input, "");
  expect_refused(input);
  save_parts(b);
  std::filesystem::resize_file(input, std::filesystem::file_size(input) - 1);
  expect_refused("truncated");
}

TEST_F(RunFile, RefusesMissingAndSurplusTensors) {
  save({{"a", a}});
  expect_refused("'b'");
  save({{"a", a}, {"b", b.part("")}});
  expect_refused("no 'b_scale'");
  expect_refused("'b_scale'", {"--set", "b=mxfp4"});
  save({{"a", a}, {"b", a}, {"b_scale", b.part("_scale")}});
  expect_refused("has 'b_scale', which");
}

TEST_F(RunFile, RefusesWrongTypesAndShapes) {
  save({{"a", Array(f32, {2, kK})}, {"b", a}});
  expect_refused("'a' is F32");
  save({{"a", a}, {"b", a}});
  expect_refused("'b' is BF16", {"--set", "b=mxfp4"});
  expect_refused("N is 96 in the file but 5 in --shape", {"--shape", "N=5"});
  save({{"a", a}, {"b", Array(bf16, {kK})}});
  expect_refused("'b' has the shape [96]");
  save({{"a", a}, {"b", Array(bf16, {4, 64})}});
  expect_refused("K is 96 in 'a' but 64 in 'b'");
  save({{"a", a}, {"b", b.part("")}, {"b_scale", Array(u8, {kN, 2})}});
  expect_refused("[40, 3]");
}

TEST_F(RunFile, RefusesSizesThatOverflowOrCannotBeAllocated) {
  save({{"a", Array(bf16, {1LL << 40, 0})}, {"b", Array(bf16, {1, 0})}});
  expect_refused("at most 2147483647");
  save({{"a", Array(bf16, {1 << 24, 0})}, {"b", Array(bf16, {1 << 24, 0})}});
  expect_refused("cannot allocate");
  save({{"a", Array(bf16, {2147483647, 0})}, {"b", Array(bf16, {2147483647, 0})}});
  expect_refused("overflow");
}

TEST_F(RunFile, AFailureLeavesAnEarlierOutputAsItWas) {
  save_parts(b);
  write_file(output, "earlier");
  expect_refused("K % 64 == 0", {"--set", "assume=K%64"});
  EXPECT_EQ(read_file(output), "earlier");
}

TEST_F(RunFile, NeedsFilesOrACheckButNotBoth) {
  expect_refusal({"run", "gemm", "--in", input}, "both --in and --out");
  expect_refused("--check generates its own data", {"--check"});
  expect_refusal({"run", "gemm", "--in", input, "--out", output, "--device", "sim:gfx90a"},
                 "unknown device 'sim:gfx90a'");
}

}  // namespace
}  // namespace swell::test
