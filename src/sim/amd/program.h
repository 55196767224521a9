#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "backend/llvm/toolchain.h"
#include "sim/amd/emulator.h"
#include "sim/amd/instruction.h"
#include "swell/error.h"

namespace swell::sim::amd {

/// How the two chips differ, beyond the instructions that LLVM's disassembler accepts for each.
struct Chip {
  std::int64_t lds_bytes;
  /// Whether its 8-bit floats are FNUZ and not OCP's.
  bool fnuz;
  /// What a matrix result needs beyond gfx942's wait states.
  int extra_matrix_wait_states;
  /// Launch::as_strict_as_llvm.
  bool as_strict_as_llvm = true;
};

/// A kernel, decoded and ready to run.
struct Program {
  Program(const amdgpu::CodeObject& object, const Launch& launch);

  const amdgpu::KernelInfo& kernel;
  Chip chip;
  /// What the descriptor gives each lane.
  int vgprs = 0, agprs = 0;
  /// All of the code object's, by address, since a kernel may call functions.
  std::vector<Instruction> instructions;
  std::vector<amdgpu::LineRow> lines;

  /// The instruction that starts at `address`, or null.
  const Instruction* at(std::uint64_t address) const;
  Location location_of(const Instruction& instruction) const;
  /// Its text and its place in the kernel, for reports; then its source line, if `with_line`.
  std::string describe(const Instruction& instruction, bool with_line = true) const;
};

// The families of instructions. Each gives what an instruction does and fills in the rest of it, or gives
// nothing if it is not of that family.
Action bind_control(Instruction& instruction, const Chip& chip);
Action bind_scalar(Instruction& instruction, const Chip& chip);
Action bind_vector(Instruction& instruction, const Chip& chip);
Action bind_lanes(Instruction& instruction, const Chip& chip);
Action bind_matrix(Instruction& instruction, const Chip& chip);
Action bind_scalar_load(Instruction& instruction, const Chip& chip);
Action bind_vector_memory(Instruction& instruction, const Chip& chip);
Action bind_lds(Instruction& instruction, const Chip& chip);

}  // namespace swell::sim::amd
