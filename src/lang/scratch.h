#pragma once

#include "swell/tensor.h"

namespace swell::lang {

/// A shared tensor for one tile, whose name starts with `use` and cannot clash with a kernel's own.
Tensor scratch_for(std::string_view use, Scalar type, const std::vector<Dim>& dims, const Location& location);

}  // namespace swell::lang
