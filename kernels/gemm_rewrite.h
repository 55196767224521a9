#pragma once

#include <optional>

#include "gemm_schedule.h"

namespace swell::kernels {

/// Multiplies a block-scaled a on a chip that has no block-scaled products. One kernel rewrites a as bf16, or
/// as e4m3 with a factor for each row, and marks the rows for which that would lose anything. A second
/// multiplies the new a, and a third the marked rows as they were. The host never waits. Safe to use from
/// several threads.
class RewritingGemm {
 public:
  /// For the problem's formats, at any sizes. a becomes e4m3 if `narrows`.
  RewritingGemm(const Device& device, const GemmSettings& settings, const GemmProblem& problem,
                std::optional<Scalar> bias, bool narrows);

  /// Whether to rewrite, and if so whether to narrow.
  static std::optional<bool> choose(const std::string& target, const GemmSettings& settings,
                                    const TensorView& a, const TensorView& b, const TensorView& c);

  /// As Gemm has them. `bias` may be null.
  void launch(const TensorView& a, const TensorView& b, const TensorView* bias, const TensorView& c,
              Stream stream) const;
  void run(const Arguments& arguments) const;
  CompiledKernel variant(const Arguments& arguments) const;
  std::vector<TuningTrial> tune(const TensorView& a, const TensorView& b, const TuneOptions& options) const;
  int compile_count() const;

 private:
  /// What the three kernels pass each other.
  struct Views;
  Views views_in(void* memory, const TensorView& a) const;
  /// Rewrites a in the host's memory.
  Views rewritten_in(const Array& scratch, const TensorView& a) const;

  Device device_;
  bool narrows_;
  GemmSettings rewritten_settings_;
  JitKernel rewrite_, mend_;
  Gemm multiply_;
  Launcher start_rewrite_, start_mend_;
};

}  // namespace swell::kernels
