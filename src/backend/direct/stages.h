#pragma once

#include <optional>
#include <string>

#include "backend/direct/machine.h"
#include "ir/function.h"
#include "target/target.h"

// The stages of the direct back end, in their order.

namespace swell::backend::direct {

/// Thread IR as instructions on virtual registers. Accesses and products keep their order.
Code select(const ir::Function& function, const target::Target& target);

/// Drops arithmetic, copies and scalar loads whose results nothing reads.
void remove_unused(Code& code);

/// Makes the two sides of a copy one register wherever they are never live together, innermost loops first.
/// That is what keeps carried values in place, and lets loads fill the parts of a tuple.
void coalesce(Code& code);

/// The registers that a kernel takes.
struct Usage {
  int scalars = 0, vectors = 0, accumulators = 0;
  /// Scalar registers that wait in the lanes of vector ones.
  int parked_scalars = 0;
  /// If not empty, the kernel does not fit: what was live where the most were.
  std::string overflow;
};

/// Gives every operand real registers, of which a lane may have `budget`, both files together. What the
/// vector file cannot hold goes to the accumulators, sums first. Nothing ever goes to memory.
Usage allocate(Code& code, int budget);

/// Spells copies as moves, and masks as writes of EXEC.
void expand(Code& code);

/// Moves scalar arithmetic up, into the emptiest gaps between products.
void spread(Code& code);

/// Puts an `s_waitcnt` before each use of what may not have arrived, with the largest count that is right on
/// every path. It also covers older loads that should have arrived, which then need no waits of their own.
void insert_waits(Code& code);

/// Gives every hazard its wait states: later instructions that can move up, and `s_nop` for the rest.
void cover_hazards(Code& code, bool is_gfx950);

/// The assembler's text for one instruction.
std::string to_string(const Instruction& instruction);

/// The kernel with its descriptor, its metadata and a line table.
std::string print(const Code& code, const Usage& usage, const ir::Function& function,
                  const target::Target& target);

}  // namespace swell::backend::direct
