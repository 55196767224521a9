#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "backend/llvm/code_object.h"

// LLVM and lld for AMD's chips, in this process. They live in libswell_llvm.so, which the first call loads.
// Any threads may call these at once. What LLVM refuses is thrown as an Error with LLVM's message.

namespace swell::amdgpu {

/// As inline assembly: `compile` lets the products so far finish before the next conditional branch.
inline constexpr std::string_view kSettleProducts = "; products settle";

/// Tidies without unrolling, vectorizing or moving code between blocks. The attributor finds which of the
/// registers that hardware can set up a kernel does without.
inline constexpr std::string_view kLightPasses =
    "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,adce),amdgpu-attributor";

/// A linked HSA code object, and the text that it was assembled from.
struct Compiled {
  std::string code_object;
  std::string assembly;
};

/// Compiles LLVM IR for "gfx950" or "gfx942". The text needs no triple and no data layout.
/// `passes` run before the code generator, and are spelled as for `opt -passes`.
Compiled compile(std::string_view ir, std::string_view chip, std::string_view passes = kLightPasses);

/// Assembles and links, to a code object.
std::string assemble(std::string_view assembly, std::string_view chip);

/// One instruction of a code object.
struct Instruction {
  std::uint64_t address = 0;
  int size_bytes = 0;
  /// As LLVM prints it. Empty for four bytes that are no instruction.
  std::string text;
};

/// The instructions of all executable sections, by address. KernelInfo says which belong to a kernel.
std::vector<Instruction> disassemble(const CodeObject& object);

/// The source line of the instructions from `address` up to the next row's. Line 0 means none.
struct LineRow {
  std::uint64_t address = 0;
  std::string file;
  int line = 0;
};

/// The DWARF line table, by address. Empty if the code object has none.
std::vector<LineRow> read_lines(const CodeObject& object);

/// The row that covers `address`, or null if no line is known.
const LineRow* line_at(const std::vector<LineRow>& rows, std::uint64_t address);

/// Whether the component can be loaded. If not, the functions here throw an error that says what to install.
bool has_toolchain();

/// As "22.1.8".
std::string llvm_version();

}  // namespace swell::amdgpu
