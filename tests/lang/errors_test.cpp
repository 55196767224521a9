// What an author is told of a mistake in a kernel: its cause, and the line that made it.
#include <gmock/gmock.h>

#include "common/errors.h"
#include "common/kernels.h"
#include "common/mistakes.h"

namespace swell::test {
namespace {

using testing::HasSubstr;

class KernelMistakes : public testing::Test {
 protected:
  KernelBuilder kernel{"mistaken"};
  const Tensor a = kernel.input("a", bf16, {M, K}), b = kernel.input("b", f16, {N, K});
  const Tensor c = kernel.output("c", f32, {M, N});
  const Tile zero = zeros(f32, {M, N}), count = zeros(i32, {M});
};

TEST_F(KernelMistakes, NothingConvertsSilently) {
  EXPECT_TRUE(refused([&] { zero + read(a); }, {"bf16", "f32", "cast it"}));
  EXPECT_TRUE(refused([&] { count * 0.5; }, {"0.5", "i32"}));
  EXPECT_TRUE(refused([&] { count + (std::int64_t{1} << 31); }, {"2147483648", "does not fit i32"}));
  EXPECT_TRUE(refused([&] { zero + position(M); }, {"an index", "f32"}));
  EXPECT_TRUE(refused([&] { write(c, cast(zero, bf16)); }, {"c holds f32", "bf16"}));
  EXPECT_TRUE(refused([&] { read(a, {.mask = count}); }, {"i32", "boolean"}));
  EXPECT_TRUE(refused([&] { bitcast(zero, bf16); }, {"f32 and bf16", "same bits"}));
  EXPECT_TRUE(refused([&] { return Index(zero); }, {"index", "f32"}));
}

TEST_F(KernelMistakes, AnOperationNamesTheTypesThatItTakes) {
  EXPECT_TRUE(refused([&] { zero << zero; }, {"does not take f32", "i32, u32, i64"}));
  EXPECT_TRUE(refused([&] { exp(read(a)); }, {"does not take bf16", "f32"}));
  EXPECT_TRUE(refused([&] { sum(read(a), K); }, {"f32, i32 or u32", "bf16"}));
  EXPECT_TRUE(refused([&] { atomic_add(kernel.output("d", i64, {M}), cast(count, i64)); }, {"not i64"}));
  EXPECT_TRUE(refused([&] { kernel.input("e", Scalar::f64, {M}); }, {"e cannot hold f64"}));
}

TEST_F(KernelMistakes, AProductNeedsOneTypeAndOneSummedDimension) {
  EXPECT_TRUE(refused([&] { mma(read(a), read(b), zero); }, {"bf16 and f16"}));
  EXPECT_TRUE(refused([&] { mma(read(b), read(b), zero); }, {"accumulator has dimension M"}));
  EXPECT_TRUE(refused([&] { mma(read(a), read(b), zeros(f32, {M})); }, {"only one operand", "N"}));
  EXPECT_TRUE(
      refused([&] { mma(read(a), read(b), zeros(f32, {M, N, K})); }, {"one dimension", "there are 0"}));
  EXPECT_TRUE(refused([&] { mma(read(a), cast(read(b), bf16), cast(zero, f16)); }, {"accumulator is f16"}));
  EXPECT_TRUE(
      refused([&] { mma(read(a), scaled(read(a), zero), zero); }, {"a dimension that its value lacks"}));
}

TEST_F(KernelMistakes, AnAccessNeedsOneIndexForEachDimension) {
  EXPECT_TRUE(refused([&] { read(a, {.at = {{N, 0}}}); }, {"dimension N", "tensor a lacks"}));
  EXPECT_TRUE(refused([&] { read(a, {.at = {{M, 0}, {M, 1}}}); }, {"M is given two indices"}));
  EXPECT_TRUE(refused([&] { write(c, sum(zero, N)); }, {"dimension N", "no index"}));
  EXPECT_TRUE(refused([&] { write(c, broadcast(zero, {K})); }, {"dimension K", "overwrite"}));
  EXPECT_TRUE(refused([&] { write(a, read(a)); }, {"a is an input"}));
  EXPECT_TRUE(refused([&] { sum(zero, K); }, {"no dimension K"}));
  EXPECT_TRUE(refused([&] { position(M) / 0; }, {"divided by 0"}));
}

TEST_F(KernelMistakes, NamesAreDistinct) {
  EXPECT_TRUE(refused([&] { kernel.input("a", f32, {M}); }, {"\"a\"", "taken"}));
  EXPECT_TRUE(refused([&] { kernel.input("square", f32, {M, M}); }, {"M is named twice"}));
  EXPECT_TRUE(refused([&] { named("c", zero); }, {"\"c\"", "a tensor's"}));
  kernel.input("w_scale", u8, {N});
  EXPECT_TRUE(refused([&] { kernel.input("w", Packing{Format::mxfp4}, {N, K}); }, {"w_scale"}));
}

TEST_F(KernelMistakes, ALoopsDimensionHasNoIndexOutsideIt) {
  iterate(K, [] {});
  EXPECT_TRUE(refused([&] { read(a); }, {"dimension K has no index", "iterate(K)"}));
}

TEST_F(KernelMistakes, ALoopBlamesAnEarlierUseOfItsDimension) {
  const int line = __LINE__ + 1;
  read(c);
  EXPECT_TRUE(refused([&] { iterate(M, [] {}); }, {"dimension M has no index"}, line));
}

TEST_F(KernelMistakes, AValueDoesNotOutliveItsLoop) {
  std::optional<Tile> escaped;
  iterate(K, [&] { escaped = zero + 1; });
  EXPECT_TRUE(refused([&] { write(c, *escaped); }, {"loop or branch that has ended"}));
}

TEST_F(KernelMistakes, ControlTakesScalars) {
  EXPECT_TRUE(refused([&] { when(zero < 1, [] {}); }, {"scalar boolean", "select"}));
  EXPECT_TRUE(refused([&] { iterate(Span(K, 0, Index(count)), [] {}); }, {"bound varies along M"}));
  EXPECT_TRUE(
      refused([&] { iterate(M, zero, [](const Tile& same) { return same; }); }, {"cannot carry", "M"}));
}

TEST_F(KernelMistakes, ABodyGivesWhatItWasGiven) {
  EXPECT_TRUE(
      refused([&] { iterate(K, zero, [&](const Tile&) { return count; }); }, {"value 0", "i32", "f32"}));
  EXPECT_TRUE(
      refused([&] { repeat(0, 2, {zero}, [](auto&, auto&) { return Tiles{}; }); }, {"0 values where 1"}));
}

TEST_F(KernelMistakes, LoopsOverOneDimensionDoNotNest) {
  EXPECT_TRUE(refused([&] { iterate(K, [] { iterate(K, [] {}); }); }, {"already inside a loop over K"}));
}

TEST_F(KernelMistakes, HandlesStayInTheirKernel) {
  const Index rows = size(M);
  KernelBuilder other("other");
  EXPECT_TRUE(refused([&] { zero + 1; }, {"tile belongs to another kernel"}));
  EXPECT_TRUE(refused([&] { read(a); }, {"tensor belongs to another kernel"}));
  EXPECT_TRUE(refused([&] { cast(rows, i32); }, {"index belongs to another kernel"}));
  EXPECT_TRUE(refused([&] { kernel.input("late", f32, {M}); }, {"newer one"}));
  other.finish();
  kernel.finish();
  EXPECT_TRUE(refused([&] { zeros(f32, {M}); }, {"no kernel is being built"}));
}

TEST_F(KernelMistakes, AnEncodingMustFitItsTensor) {
  Encoding encoding = encoding_of({Format::mxfp4});
  EXPECT_TRUE(refused([&] { kernel.input("cube", encoding, {M, N, K}); }, {"2 dimensions", "has 3"}));
  encoding.decode = [](const PartReader& part, const std::vector<Index>& at) { return part(2, at); };
  EXPECT_TRUE(refused([&] { read(kernel.input("v", encoding, {N, K})); }, {"part 2", "has 2"}));
  encoding.decode = [](const PartReader& part, const std::vector<Index>& at) { return part(1, {at[0]}); };
  EXPECT_TRUE(
      refused([&] { read(kernel.input("w", encoding, {N, K})); }, {"w_scale", "1 indices", "2 axes"}));
}

TEST_F(KernelMistakes, WorkgroupsMayNotOverwriteEachOther) {
  const int line = __LINE__ + 1;
  write(c, mma(read(a), cast(read(b), bf16), zero));
  const Kernel split = kernel.finish();
  EXPECT_TRUE(refused([&] { compile(split, Schedule().tile({{M, 64}, {N, 64}, {K, 64}})); },
                      {"workgroups along K", "same elements of c", "atomic_add"}, line));
}

TEST(SizeMistakes, NameTheDimension) {
  const Schedule tiled = Schedule().tile({{M, 64}, {N, 64}, {K, 64}});
  EXPECT_THAT(error_of([] { compile(matmul(), Schedule().tile({{M, 64}, {N, 64}})); }),
              HasSubstr("K has no tile size"));
  EXPECT_THAT(error_of([&] { compile(matmul(), tiled, {.shape = {{K, -1}}}); }), HasSubstr("K is -1"));
  EXPECT_THAT(error_of([&] { compile(matmul(), tiled, {.shape = {{L, 1}}}); }), HasSubstr("no dimension L"));
  EXPECT_THAT(error_of([&] { compile(matmul({Format::mxfp4}), tiled, {.shape = {{K, 48}}}); }),
              HasSubstr("K is 48, and the tensors' formats need a multiple of 32"));
}

}  // namespace
}  // namespace swell::test
