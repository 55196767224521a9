#pragma once

#include "swell/tile.h"

// Numbers of 8 bits and fewer, decoded with ordinary operations so that every device has them.

namespace swell::lang {

bool is_fp8(Scalar type);

/// A tile of 8-bit floats as bf16, exactly.
Tile widen(const Tile& narrow, const Location& location);

/// The bf16 numbers whose bits are the low halves of u32 words.
Tile as_bf16(const Tile& words);

/// A quarter of an MXFP4 number, which is exact in bf16 for any scale, where the largest numbers themselves
/// would overflow. `tiny` is the code times 2^-126: what its bits mean at the bottom of bf16's fields.
Tile quarter_of_fp4(const Tile& tiny, const Tile& scale_byte);

/// Opcode::permute_bytes, on u32.
Tile permute_bytes(const Tile& low, const Tile& high, const Tile& selectors,
                   const Location& location = std::source_location::current());

}  // namespace swell::lang
