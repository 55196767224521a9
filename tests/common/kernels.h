#pragma once

#include <string_view>

#include "swell/swell.h"

// What the compiler's tests have in common.

namespace swell::test {

inline const Dim B("B"), M("M"), N("N"), K("K"), L("L");

/// c[M, N] = a[M, K] * b[N, K]^T in f32, with a in bf16 and b stored as `b_packing`.
Kernel matmul(const Packing& b_packing = {});

/// How often `text` holds `piece`.
int occurrences(std::string_view text, std::string_view piece);

/// How often the kernel's PTX holds `piece`.
int count_in_ptx(const CompiledKernel& kernel, std::string_view piece);

}  // namespace swell::test
