#pragma once

#include "swell/tile.h"

// More functions on f32. docs/language.md gives their errors.

namespace swell {

/// Exact. `round` takes ties to the even integer.
Tile floor(const Operand& a);
Tile ceil(const Operand& a);
Tile trunc(const Operand& a);
Tile round(const Operand& a);
/// The magnitude of `a` with the sign of `b`.
Tile copysign(const Operand& a, const Operand& b);

/// The same bits on every device, for arguments of any size.
Tile sin(const Operand& a);
Tile cos(const Operand& a);

/// Approximate on a GPU, as `exp2` is. `pow` has the special cases of C's.
Tile log(const Operand& a);
Tile rsqrt(const Operand& a);
Tile tanh(const Operand& a);
Tile erf(const Operand& a);
Tile pow(const Operand& base, const Operand& exponent);

}  // namespace swell
