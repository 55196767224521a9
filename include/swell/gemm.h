#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "swell/compile.h"
#include "swell/launcher.h"
#include "swell/packed.h"
#include "swell/tune.h"

// The library's matrix product, c[M, N] = a[M, K] * b[N, K]^T, summed in f32.

namespace swell {

/// A layout as a setting names it. `native` is the fastest on the target; `k_major` is only for data.
enum class GemmLayout : std::uint8_t { native, row_major, shuffled, k_major };

/// The settings of docs/command-line.md. What is left empty comes from the tensors, or is chosen.
struct GemmSettings {
  std::optional<Format> a, b;
  std::optional<Scalar> c;
  /// The first is for each operand of 8-bit floats that has no setting of its own. For a, `block128` means
  /// `row_block128`.
  std::optional<Scaling> scales, a_scales, b_scales;
  std::optional<GemmLayout> b_layout;
  /// The first is for each operand whose MX scales are an array and have no setting of their own.
  std::optional<GemmLayout> scale_layout, a_scale_layout, b_scale_layout;

  /// Along M, N and K.
  std::optional<std::array<std::int64_t, 3>> tile, waves;
  /// "simple", "double_buffer", "ping_pong", "asymmetric", "four_wave" or "producer_consumer".
  std::optional<std::string> schedule;
  std::optional<int> stages;
  /// As Schedule::split takes them, along K.
  std::optional<int> split_k;
  std::optional<Reduction> reduce;
  /// The rows of the matrix instruction on AMD's chips: 16 or 32.
  std::optional<int> instruction;
  /// Only with `fast` may MXFP4 weights go through 8-bit products with short sums.
  Accumulate accumulate = Accumulate::precise;
  bool coalesce = true, linearize = true, dependent_launch = false;
  /// A row of c has the same bits whatever other rows are multiplied with it.
  bool batch_invariant = false;
  /// The tuning file to take schedules from, or "none". By default, `default_tuning_file()` if that exists.
  std::string tuning;
  /// As in CompileOptions.
  std::string backend;

  /// The dimensions whose sizes stay out of the compiled code. For a Gemm, by default M.
  std::optional<std::vector<Dim>> dynamic;
  /// A call that breaks one is refused. By default, whatever useful divisibility a dynamic N or K has.
  std::optional<std::vector<Assumption>> assume;
};

/// Reads settings such as "b=mxfp4" and "tile=128x128x64". A key's last value counts.
GemmSettings parse_gemm_settings(const std::vector<std::string>& assignments);

/// Each key that `parse_gemm_settings` knows, as "c: bf16, f16, f32".
std::vector<std::string> describe_gemm_settings();

/// `a` with its scales in the layout that the settings name: by default, the fastest on `target`. Its data
/// is always row-major.
PackedMatrix pack_gemm_a(const PackedMatrix& a, const std::string& target, const GemmSettings& settings = {});

/// `b` in the layouts that the settings name: by default, the fastest on `target`.
PackedMatrix pack_gemm_b(const PackedMatrix& b, const std::string& target, const GemmSettings& settings = {});

/// The kernel for dense, aligned tensors "a", "b" and "c", by default of bf16. Of M, N and K, those that
/// `shape` lacks are dynamic.
CompiledKernel compile_gemm(const std::string& target, const GemmSettings& settings = {},
                            const std::vector<DimValue>& shape = {});

/// Finds the fastest schedule for matrices in the host's memory that are packed for the device, and keeps it
/// in the options' file. A later Gemm that reads that file uses it for the same formats, N and K, and a like
/// M.
std::vector<TuningTrial> tune_gemm(const Device& device, const GemmSettings& settings, const TensorView& a,
                                   const TensorView& b, const TuneOptions& options = {});

/// Multiplies matrices on one device. For each call it picks a schedule and a variant whose assumptions hold,
/// and compiles that once. Copies share their variants. Safe to use from several threads.
class Gemm {
 public:
  explicit Gemm(const Device& device, const GemmSettings& settings = {});

  /// Starts a product of tensors in the device's memory. Once a call has run, the same call can be captured
  /// in a CUDA graph, which this object must outlive.
  void launch(const TensorView& a, const TensorView& b, const TensorView& c, Stream stream = {}) const;
  /// The same plus `bias` [N], of bf16, f16 or f32, which is added to each row before it is rounded.
  void launch(const TensorView& a, const TensorView& b, const TensorView& bias, const TensorView& c,
              Stream stream = {}) const;
  /// A product of tensors in the host's memory, as CompiledKernel::run.
  void run(const TensorView& a, const TensorView& b, const TensorView& c) const;
  /// The same for tensors named "a", "b", "c" and perhaps "bias".
  void run(const Arguments& arguments) const;

  /// Compiles what such a call needs, and gives the kernel that multiplies. Where a is first rewritten in
  /// another format, that kernel takes the other.
  CompiledKernel variant(const TensorView& a, const TensorView& b, const TensorView& c) const;
  /// The same for tensors named "a", "b", "c" and perhaps "bias".
  CompiledKernel variant(const Arguments& arguments) const;
  /// How many variants it has compiled.
  int compile_count() const;

 private:
  struct Data;
  std::shared_ptr<Data> data_;
  Launcher plain_, with_bias_;
};

}  // namespace swell
