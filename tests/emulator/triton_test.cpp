// Code that Swell did not generate, and that is known to be right on hardware, against plain references.

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>

#include "common/paths.h"
#include "harness.h"
#include "support/files.h"

namespace swell::test {
namespace {

using Doubles = std::vector<double>;

constexpr int kThreads = 256;

std::filesystem::path folder() {
  return std::filesystem::path(program_path()).parent_path().parent_path() / "triton";
}

class Triton : public NeedsLlvm {
  void SetUp() override {
    NeedsLlvm::SetUp();
    if (!std::filesystem::exists(folder() / "gfx950.done"))
      GTEST_SKIP() << "Triton is missing; `make test` installs it";
  }
};

void run(const std::string& name, const std::string& chip, LaunchBuilder builder) {
  const std::string stem = folder() / (name + "." + chip);
  builder.launch.extra_lds_bytes = std::stoi(read_file(stem + ".txt"));
  EXPECT_NO_THROW(sim::amd::emulate(amdgpu::CodeObject(read_file(stem + ".hsaco")), builder.launch)) << stem;
}

TEST_F(Triton, MasksStopAtARaggedEnd) {
  const Array x = random_integers(f32, {1301}, -99, 99, 1), y = random_integers(f32, {1301}, -99, 99, 2);
  for (const std::string& chip : kAmdChips) {
    Array out(f32, {1301});
    run("masked_axpy", chip, LaunchBuilder(kThreads, 3).in(x).in(y).out(out).value(1301));
    for (int i = 0; i < out.size(); ++i)
      ASSERT_EQ(out.as<float>()[i], 3 * x.as<float>()[i] + y.as<float>()[i]);
  }
}

template <class T>
void check_division(const std::string& name, Scalar type, std::int64_t most) {
  const Array x = random_integers(type, {512}, -most, most, 1);
  Array y = random_integers(type, {512}, -most, most, 2);
  for (int i = 0; T& divisor : y.as<T>()) divisor = divisor >> i++ % (8 * sizeof(T) - 4) | 1;
  for (const std::string& chip : kAmdChips) {
    Array out(type, {512, 2});
    run(name, chip, LaunchBuilder(kThreads, 2).in(x).in(y).out(out));
    for (int i = 0; i < x.size(); ++i) {
      ASSERT_EQ(out.as<T>()[2 * i], x.as<T>()[i] / y.as<T>()[i]);
      ASSERT_EQ(out.as<T>()[2 * i + 1], x.as<T>()[i] % y.as<T>()[i]);
    }
  }
}

TEST_F(Triton, DividesIntegers) {
  check_division<std::int32_t>("divide_i32", i32, INT32_MAX);
  check_division<std::int64_t>("divide_i64", i64, 1LL << 52);
}

TEST_F(Triton, ReducesRows) {
  const Array x = random_integers(f16, {3, 1000}, -2000, 2000, 1);
  const Doubles values = x.to_doubles();
  for (const std::string& chip : kAmdChips) {
    Array sums(f32, {3}), places(i32, {3});
    run("row_statistics", chip, LaunchBuilder(kThreads, 3).in(x).out(sums).out(places).value(1000));
    for (int row = 0; row < 3; ++row) {
      const auto begin = values.begin() + 1000 * row;
      EXPECT_EQ(sums.as<float>()[row], std::accumulate(begin, begin + 1000, 0.0));
      EXPECT_EQ(places.as<int>()[row], std::max_element(begin, begin + 1000) - begin);
    }
  }
}

TEST_F(Triton, ComputesASoftmax) {
  const Array x = random_integers(f32, {500}, -9, 9, 1);
  double total = 0;
  for (const double value : x.to_doubles()) total += std::exp(value);
  for (const std::string& chip : kAmdChips) {
    Array out(f32, {500});
    run("softmax", chip, LaunchBuilder(kThreads).in(x).out(out).value(500));
    for (int i = 0; i < 500; ++i)
      ASSERT_NEAR(out.as<float>()[i] * total / std::exp(x.as<float>()[i]), 1, 4e-6);
  }
}

TEST_F(Triton, ScansAcrossLanesAndWaves) {
  const Array x = random_integers(i32, {1024}, -1000, 1000, 1);
  Doubles expected = x.to_doubles();
  std::partial_sum(expected.begin(), expected.end(), expected.begin());
  for (const std::string& chip : kAmdChips) {
    Array out(i32, {1024});
    run("prefix_sums", chip, LaunchBuilder(kThreads).in(x).out(out));
    EXPECT_EQ(out.to_doubles(), expected);
  }
}

Array transposed(const Array& matrix) {
  ArrayView view = matrix.view();
  return Array({view.data, view.type, {view.shape[1], view.shape[0]}, {1, view.shape[1]}});
}

TEST_F(Triton, TransposesThroughLds) {
  const Array x = random_integers(bf16, {64, 64}, -250, 250, 1);
  for (const std::string& chip : kAmdChips) {
    Array out(bf16, {64, 64});
    run("transpose", chip, LaunchBuilder(kThreads).in(x).out(out));
    EXPECT_TRUE(out == transposed(x));
  }
}

TEST_F(Triton, AtomicsFromManyWorkgroupsAllCount) {
  const Array x = random_integers(i32, {2000}, -500, 500, 1);
  Doubles counts(16), sums(16), largest(16);
  for (const int value : x.as<int>()) {
    counts[value & 15] += 1;
    sums[value & 15] += value;
    largest[value & 15] = std::max<double>(largest[value & 15], std::abs(value));
  }
  for (const std::string& chip : kAmdChips) {
    Array got_counts(i32, {16}), got_sums(f32, {16}), got_largest(i32, {16});
    run("histogram", chip,
        LaunchBuilder(kThreads, 8).in(x).out(got_counts).out(got_sums).out(got_largest).value(2000));
    EXPECT_EQ(got_counts.to_doubles(), counts);
    EXPECT_EQ(got_sums.to_doubles(), sums);
    EXPECT_EQ(got_largest.to_doubles(), largest);
  }
}

TEST_F(Triton, PackedAtomicsAddBothHalves) {
  for (const Scalar type : {bf16, f16}) {
    const Array x = random_integers(type, {12, 512}, -20, 20, 1);
    Doubles expected(512);
    for (int i = 0; const double value : x.to_doubles()) expected[i++ % 512] += value;
    for (const std::string& chip : kAmdChips) {
      Array sums(type, {512});
      run("column_sums_" + std::string(to_string(type)), chip, LaunchBuilder(kThreads, 12).in(x).out(sums));
      EXPECT_EQ(sums.to_doubles(), expected);
    }
  }
}

void check_conversion(Scalar from, Scalar to, const std::vector<std::string>& chips) {
  Doubles values = random_integers(i32, {4096}, -3800, 3800, 1).to_doubles();
  for (int i = 0; double& value : values) value = std::ldexp(value, -4 - i++ % 16);
  const Array x = Array::from_doubles(from, {4096}, values);
  for (const std::string& chip : chips) {
    Array out(to, {4096});
    run(std::string(to_string(from)) + "_to_" + std::string(to_string(to)), chip,
        LaunchBuilder(kThreads, 4).in(x).out(out));
    EXPECT_EQ(out.to_doubles(), Array::from_doubles(to, {4096}, x.to_doubles()).to_doubles())
        << chip << " " << to_string(to);
  }
}

TEST_F(Triton, ConvertsInEachChipsDialect) {
  check_conversion(f32, bf16, kAmdChips);
  check_conversion(f32, Scalar::e4m3, kAmdChips);
  check_conversion(Scalar::e4m3, bf16, kAmdChips);
  check_conversion(f32, Scalar::e4m3fnuz, {"gfx942"});
  check_conversion(Scalar::e4m3fnuz, f32, {"gfx942"});
}

/// a [m, k] times the transpose of b [n, k].
Doubles product(const Doubles& a, const Doubles& b, std::size_t k) {
  Doubles c;
  for (std::size_t i = 0; i < a.size(); i += k) {
    for (std::size_t j = 0; j < b.size(); j += k)
      c.push_back(std::inner_product(&a[i], &a[i] + k, &b[j], 0.0));
  }
  return c;
}

void check_dot(const std::string& name, Scalar a_type, Scalar b_type, const std::vector<std::string>& chips) {
  constexpr int kM = 70, kN = 80, kK = 400;
  const Array a = random_integers(a_type, {kM, kK}, -7, 7, 1),
              b = random_integers(b_type, {kN, kK}, -7, 7, 2);
  const Array stored_b = name.ends_with("_kn") ? transposed(b) : b;
  const Doubles expected = product(a.to_doubles(), b.to_doubles(), kK);
  for (const std::string& chip : chips) {
    for (const char* side : {"_16", "_32"}) {
      Array c(f32, {kM, kN});
      run(name + side, chip,
          LaunchBuilder(kThreads, 2, 2).in(a).in(stored_b).out(c).value(kM).value(kN).value(kK));
      EXPECT_EQ(c.to_doubles(), expected) << name << side << " on " << chip;
    }
  }
}

TEST_F(Triton, MultipliesSixteenBitFloats) {
  check_dot("dot_f16", f16, f16, kAmdChips);
  check_dot("dot_bf16_kn", bf16, bf16, kAmdChips);
  check_dot("dot_bf16_direct", bf16, bf16, {"gfx950"});
}

TEST_F(Triton, MultipliesEightBitFloats) {
  check_dot("dot_e4m3_e5m2_kn", Scalar::e4m3, Scalar::e5m2, {"gfx950"});
  check_dot("dot_e4m3fnuz", Scalar::e4m3fnuz, Scalar::e4m3fnuz, {"gfx942"});
}

/// A microscaled matrix and the numbers that it means.
struct Scaled {
  Array data, scales;
  Doubles values;

  Scaled(bool is_fp4, std::int64_t rows, std::int64_t k, bool k_first, int seed)
      : data(is_fp4 ? random_integers(u8, {rows, k}, 0, 15, seed)
                    : random_integers(Scalar::e4m3, {rows, k}, -7, 7, seed)),
        scales(random_integers(u8, {rows, k / 32}, 126, 129, seed + 1)),
        values(data.to_doubles()) {
    constexpr std::array kFp4 = {0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0};
    for (std::size_t i = 0; double& value : values) {
      if (is_fp4) value = (value < 8 ? 1 : -1) * kFp4[static_cast<int>(value) % 8];
      value = std::ldexp(value, scales.as<std::uint8_t>()[i++ / 32] - 127);
    }
    if (k_first) data = transposed(data);
    if (!is_fp4) return;
    Array packed(u8, {data.size() / 2});
    for (int i = 0; i < data.size(); ++i)
      packed.as<std::uint8_t>()[i / 2] |= data.as<std::uint8_t>()[i] << i % 2 * 4;
    data = packed;
  }
};

TEST_F(Triton, MultipliesMicroscaledFormats) {
  constexpr int kM = 64, kN = 128, kK = 512;
  for (const std::string name : {"mxfp4", "mxfp4_kn", "mxfp8_mxfp4"}) {
    const Scaled a(name.starts_with("mxfp4"), kM, kK, false, 1), b(true, kN, kK, name.ends_with("_kn"), 3);
    const Doubles expected = product(a.values, b.values, kK);
    for (const char* side : {"_16", "_32"}) {
      Array c(f32, {kM, kN});
      run(name + side, "gfx950",
          LaunchBuilder(kThreads, 1, 2)
              .in(a.data)
              .in(a.scales)
              .in(b.data)
              .in(b.scales)
              .out(c)
              .value(kN)
              .value(kK));
      EXPECT_EQ(c.to_doubles(), expected) << name << side;
    }
  }
}

}  // namespace
}  // namespace swell::test
