#pragma once

#include "gemm_operands.h"
#include "swell/safetensors.h"

namespace swell::cli {

/// A file's tensor, with its scales, as an operand of gemm. Its packing is in the metadata, or else it is
/// row-major. A scale tensor that would go unused is an error.
PackedMatrix load_operand(const SafetensorsFile& file, const std::string& tensor,
                          const kernels::OperandSettings& settings);

}  // namespace swell::cli
