#pragma once

#include "backend/direct/emitter.h"
#include "ir/opcode.h"
#include "swell/scalar.h"

// Float arithmetic and conversions, with the results that ir/opcode.h defines.

namespace swell::backend::direct {

/// An operation on f32, or the mask of a comparison. A unary one takes `a`.
Operand compute_float(Emitter& out, ir::Opcode code, const Operand& a, const Operand& b);

/// An f32, or one half of a word of f16 or bf16, as f32.
Operand widened(Emitter& out, Scalar type, const Operand& word, int half = 0);

/// One f32 rounded to `type`, or two rounded to the halves of a word.
Operand narrowed(Emitter& out, Scalar type, const Operands& reals);

/// An integer, extended to its words, as an f32 that `narrowed` takes to the nearest number of type `to`.
Operand integer_to_float(Emitter& out, const Operands& words, bool is_signed, Scalar to);

/// Toward zero, saturating, and 0 for NaN.
Operands float_to_integer(Emitter& out, const Operand& real, Scalar to);

}  // namespace swell::backend::direct
