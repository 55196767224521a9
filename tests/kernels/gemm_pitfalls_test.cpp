// Inputs on which other kernel libraries have given wrong results.
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <cmath>

#include "common/devices.h"
#include "common/matrices.h"
#include "common/paths.h"
#include "gemm_reference.h"
#include "swell/gemm.h"

namespace swell::test {
namespace {

using testing::Each;
using testing::ElementsAre;

constexpr std::uint8_t kOnes = 0x22, kUnitScale = 127;
const std::array<std::string, 4> kLayouts = {"native", "row_major", "shuffled", "k_major"};

/// A copy of an array, in the middle of bytes of 0xFF.
class Surrounded {
 public:
  explicit Surrounded(const Array& array)
      : memory_(all_nan(u8, {std::ssize(array.bytes()) + 2 * kMargin})), view_(array.view()) {
    view_.data =
        std::ranges::copy(array.bytes(), memory_.bytes().data() + kMargin).out - array.bytes().size();
  }

  const ArrayView& view() const { return view_; }
  bool margins_intact() const {
    const auto intact = [](std::span<const std::byte> bytes) {
      return std::ranges::count(bytes, std::byte{0xFF}) == kMargin;
    };
    return intact(memory_.bytes().first(kMargin)) && intact(memory_.bytes().last(kMargin));
  }

 private:
  static constexpr std::int64_t kMargin = 4096;
  Array memory_;
  ArrayView view_;
};

class GemmPitfalls : public DeviceTest {
 protected:
  PackedMatrix packed(const PackedMatrix& b, const std::string& layout) const {
    return pack_gemm_b(b, device().target(), parse_gemm_settings({"b_layout=" + layout}));
  }

  std::vector<double> multiply(const TensorView& a, const TensorView& b,
                               const std::vector<std::string>& settings = {}) const {
    const Surrounded c(all_nan(f32, {a.shape[0], b.shape[0]}));
    Gemm(device(), parse_gemm_settings(settings)).run(a, b, c.view());
    EXPECT_TRUE(c.margins_intact());
    return Array(c.view()).to_doubles();
  }
};
SWELL_ON_EVERY_DEVICE(GemmPitfalls);
SWELL_ON_AMD_EMULATORS(GemmPitfalls);

class Fp8Pitfalls : public GemmPitfalls {};
SWELL_ON_EVERY_DEVICE(Fp8Pitfalls);
SWELL_ON_AMD_EMULATORS(Fp8Pitfalls);

TEST_P(GemmPitfalls, ScalesAreNotReadPastK) {
  for (const std::string& layout : kLayouts) {
    std::vector<Surrounded> memory;
    const auto surround = [&](const PackedMatrix& matrix) {
      TensorView view(matrix);
      for (std::size_t i = 0; i < view.parts.size(); ++i)
        view.parts[i] = memory.emplace_back(matrix.parts()[i].array).view();
      return view;
    };
    memory.reserve(4);
    const TensorView a = surround(uniform_mxfp4(1, 2880, kOnes, kUnitScale));
    EXPECT_THAT(multiply(a, surround(packed(uniform_mxfp4(32, 2880, kOnes, kUnitScale), layout))), Each(2880))
        << layout;
  }
}

TEST_P(GemmPitfalls, PaddingDoesNotLeakIn) {
  for (const int padding : {0, 127, 255}) {
    const auto padded = [&](std::int64_t rows, DataLayout layout) {
      const PackedMatrix clean =
          pack(uniform_mxfp4(rows, 288, kOnes, kUnitScale), layout, ScaleLayout::shuffled);
      std::vector<Array> parts = {clean.part(""), clean.part("_scale")};
      for (Array& part : parts) std::ranges::replace(part.as<std::uint8_t>(), 0, padding);
      return PackedMatrix(clean.packing(), rows, 288, parts);
    };
    for (const DataLayout layout : {DataLayout::shuffled, DataLayout::k_major}) {
      EXPECT_THAT(multiply(padded(33, DataLayout::row_major), padded(48, layout)), Each(288)) << padding;
    }
  }
}

TEST_P(GemmPitfalls, OffsetsDoNotWrapAt32Bits) {
  constexpr std::int64_t kStride = std::int64_t{1} << 30;
  constexpr std::size_t kBytes = 8 * kStride + 4096;
  // Only the pages that are touched take memory.
  void* const memory =
      mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  const ArrayView wide_a{memory, bf16, {3, 64}, {kStride, 1}}, wide_c{memory, f32, {3, 4}, {kStride, 1}};
  for (int row = 0; row < 3; ++row)
    std::ranges::copy(filled(bf16, {64}, row + 1).as<std::uint16_t>(),
                      static_cast<std::uint16_t*>(memory) + row * kStride);
  EXPECT_THAT(multiply(wide_a, filled(bf16, {1, 64}, 1)), ElementsAre(64, 128, 192));
  EXPECT_THAT(multiply(wide_a, filled(bf16, {1, 64}, 1), {"stages=1", "schedule=simple", "tile=64x64x16"}),
              ElementsAre(64, 128, 192));
  Gemm(device()).run(Array(wide_a), filled(bf16, {4, 64}, 1), wide_c);
  EXPECT_THAT(Array(wide_c).to_doubles(),
              ElementsAre(64, 64, 64, 64, 128, 128, 128, 128, 192, 192, 192, 192));
  munmap(memory, kBytes);
}

TEST_P(GemmPitfalls, StridesAreHonoured) {
  std::vector<double> values(std::size_t{16} * 512);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = i % 512 < 256 ? 1 : 2;
  const Array whole = Array::from_doubles(bf16, {16, 512}, values);
  EXPECT_THAT(multiply(filled(bf16, {5, 256}, 1), ArrayView{whole.view().data, bf16, {16, 256}, {512, 1}}),
              Each(256));
}

TEST_P(GemmPitfalls, AlignmentIsNotAssumed) {
  const Array ones = filled(f16, {4 * 33 + 1}, 1);
  for (const int skew : {0, 1}) {
    void* const data = static_cast<std::uint16_t*>(ones.view().data) + skew;
    EXPECT_THAT(multiply(ArrayView{data, f16, {4, 33}}, ArrayView{data, f16, {3, 33}}), Each(33));
  }
}

TEST_P(GemmPitfalls, EmptyInputsGiveEmptyOrZeroOutputs) {
  EXPECT_THAT(multiply(Array(bf16, {0, 64}), filled(bf16, {8, 64}, 1)), testing::IsEmpty());
  for (const std::string dynamic : {"dynamic=M", "dynamic=M,N,K"}) {
    for (const PackedMatrix& b : {wrap({Format::bf16}, 8, 0, Array(bf16, {8, 0}).view()),
                                  packed(uniform_mxfp4(8, 0, 0, 0), "native")}) {
      const Array c = filled(f32, {5, 8}, 7);
      Gemm(device(), parse_gemm_settings({dynamic})).run(Array(bf16, {5, 0}), b, c);
      EXPECT_THAT(c.to_doubles(), Each(0));
    }
  }
}

TEST_P(GemmPitfalls, ShortAndOddLoopsAreRight) {
  // More tiles than the device has processors.
  const std::int64_t m = on_gpu() ? 1100 : 130, n = on_gpu() ? 1024 : 128;
  // Only a stream's workgroups have several tiles on AMD's chips.
  for (const std::string schedule :
       {"schedule=double_buffer", "schedule=producer_consumer", "schedule=ping_pong", "reduce=stream"}) {
    if (on_amd() && schedule != "schedule=double_buffer" && schedule != "reduce=stream") continue;
    for (const std::string stages : {"2", "3", "4"}) {
      if (schedule == "reduce=stream" && stages != "3") continue;
      const Gemm gemm(device(), parse_gemm_settings({"tile=64x64x64", "dynamic=M,K", "assume=K%64",
                                                     "stages=" + stages, schedule}));
      for (std::int64_t steps = 0; steps <= 9; ++steps) {
        std::vector<double> values(m * 64 * steps);
        for (std::int64_t i = 0; i < std::ssize(values); ++i)
          values[i] = static_cast<int>(i / 64 % steps) + 1;
        const Array c = all_nan(f32, {m, n});
        gemm.run(Array::from_doubles(bf16, {m, 64 * steps}, values), filled(bf16, {n, 64 * steps}, 1), c);
        EXPECT_TRUE(c == filled(f32, {m, n}, 32.0 * steps * (steps + 1)))
            << schedule << ", " << stages << " stages, " << steps << " steps";
      }
    }
  }
}

TEST_P(GemmPitfalls, ExtremeScalesNeitherOverflowNorVanish) {
  for (const std::string& layout : kLayouts) {
    SCOPED_TRACE(layout);
    for (const auto& [a_scale, b_scale] : {std::pair(0, 254), {254, 0}, {110, 144}}) {
      EXPECT_THAT(multiply(uniform_mxfp4(2, 32, kOnes, a_scale),
                           packed(uniform_mxfp4(3, 32, kOnes, b_scale), layout)),
                  Each(32));
      EXPECT_THAT(
          multiply(uniform_mxfp4(2, 32, 0x77, a_scale), packed(uniform_mxfp4(3, 32, 0x77, b_scale), layout)),
          Each(1152));
    }
    const PackedMatrix with_nan = wrap({Format::mxfp4}, 2, 32, filled(u8, {2, 16}, 0x77).view(),
                                       Array::from_doubles(u8, {2, 1}, std::vector{255.0, 0.0}).view());
    const PackedMatrix large = uniform_mxfp4(2, 32, 0x77, 254);
    const auto nan = testing::IsNan();
    EXPECT_THAT(multiply(with_nan, packed(large, layout)), ElementsAre(nan, nan, 1152, 1152));
    EXPECT_THAT(multiply(large, packed(with_nan, layout)), ElementsAre(nan, 1152, nan, 1152));
  }
}

TEST_P(GemmPitfalls, LayoutsAreNotMixedUpAfterCopyingSavingAndLoading) {
  constexpr std::int64_t kN = 72, kK = 160;
  std::vector<double> identity(kK * kK);
  for (std::int64_t i = 0; i < kK; ++i) identity[i * kK + i] = 1;
  // The narrower range takes the fast form of a native layout.
  for (const int highest_scale : {144, 150}) {
    const PackedMatrix b = random_mxfp4(kN, kK, 3, 100, highest_scale);
    std::vector<double> transposed(kK * kN);
    for (std::int64_t i = 0; i < kK * kN; ++i) transposed[i] = mxfp4_value(b, i % kN, i / kN);
    for (const std::string& layout : kLayouts) {
      const ScratchFolder folder;
      const PackedMatrix original = packed(b, layout);
      SafetensorsWriter writer;
      const std::vector<PackedMatrix> copies = {original};
      writer.add("b", copies.front());
      writer.write(folder.file("b.safetensors"));
      const PackedMatrix loaded = SafetensorsFile(folder.file("b.safetensors")).load_packed("b");
      const std::vector<double> got = multiply(Array::from_doubles(bf16, {kK, kK}, identity), loaded);
      EXPECT_EQ(got, transposed) << layout;
      EXPECT_TRUE(std::ranges::none_of(got, [](double number) {
        return number == 0 && std::signbit(number);
      })) << layout;
    }
  }
}

TEST_P(Fp8Pitfalls, StridesAreHonoured) {
  std::vector<double> values(std::size_t{16} * 512);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = i % 512 < 256 ? 1 : 2;
  const Array whole = Array::from_doubles(Scalar::e4m3, {16, 512}, values);
  EXPECT_THAT(multiply(filled(Scalar::e4m3, {5, 256}, 1),
                       ArrayView{whole.view().data, Scalar::e4m3, {16, 256}, {512, 1}}),
              Each(256));
}

TEST_P(Fp8Pitfalls, ATileMaySpanTwoScaleBlocks) {
  const auto ones = [](Scaling scaling, const std::vector<double>& scales) {
    return wrap({.format = Format::e4m3, .scaling = scaling}, 1, 256,
                filled(Scalar::e4m3, {1, 256}, 1).view(), Array::from_doubles(f32, {1, 2}, scales).view());
  };
  EXPECT_THAT(
      multiply(ones(Scaling::row_block128, {1, 4}), ones(Scaling::block128, {1, 1}), {"tile=32x64x256"}),
      ElementsAre(640));
}

TEST_P(Fp8Pitfalls, EachDialectMeansTheSameOnEveryChip) {
  for (const auto& [format, sum] : {std::pair(Format::e4m3, 128), {Format::e4m3fnuz, 32}}) {
    const PackedMatrix bytes = wrap({format}, 3, 128, filled(u8, {3, 128}, 0x38).view());
    EXPECT_THAT(multiply(bytes, bytes), Each(sum));
  }
}

TEST_P(Fp8Pitfalls, SmallProductsAreNotLostBesideALargeOne) {
  std::vector<double> values(4096, 1);
  std::fill_n(values.begin(), 128, 0);
  values[0] = 256;
  const Array row = Array::from_doubles(Scalar::e4m3, {1, 4096}, values);
  EXPECT_THAT(multiply(row, row), ElementsAre(69504));
}

}  // namespace
}  // namespace swell::test
