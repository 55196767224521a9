#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace swell {

/// What the compiler made of a kernel. Later releases add fields.
struct Explanation {
  /// How often one step of a loop holds an operation.
  struct Count {
    std::string operation;
    /// Of a memory access or a copy: a buffer's name or "shared", and the bytes that each one moves.
    std::string memory;
    std::int64_t bytes = 0;
    int count = 0;
  };

  /// A loop with no loop inside it. Both sides of a branch are counted.
  struct Loop {
    /// The dimension that it walks and the author's line, where it has them.
    std::string dim, location;
    std::vector<Count> counts;
  };

  /// The loop of an AMD code object that has the most matrix instructions, counted from its disassembly.
  struct SteadyLoop {
    /// How many of the author's steps one trip takes. The counts are for a trip, and for one wave.
    int steps = 1;
    /// By kind, as "matrix" or "scalar"; and by mnemonic, where a memory access has the bytes of a lane.
    std::vector<Count> kinds, instructions;
    double others_per_matrix = 0;
  };

  std::string kernel, target, schedule;
  /// Of one workgroup. 0 for `cpu`.
  int threads = 0;
  std::int64_t shared_bytes = 0;
  /// Enough for all tiles; empty if that depends on sizes that a launch gives.
  std::optional<std::int64_t> workgroups;
  int cluster = 1;
  /// If not 0, at most this many workgroups start on each processor, and work through the tiles.
  int persistent = 0;
  std::vector<Loop> loops;
  /// The compiler's decisions, and the facts that it missed.
  std::vector<std::string> notes;

  /// For each thread, from the vendor's assembler or the driver. Empty if there is neither.
  std::optional<int> registers, spill_bytes;
  /// Which of the two gave those numbers, or why they are missing.
  std::string registers_source;
  /// The assembler's warnings, such as that it had to serialize products.
  std::vector<std::string> warnings;

  /// The rest is only for AMD's chips.
  std::optional<SteadyLoop> steady_loop;
  /// How many of `registers` are accumulators; and a wave's scalar registers.
  std::optional<int> accumulator_registers, scalar_registers;
  /// How many workgroups fit on one processor at a time.
  std::optional<int> occupancy;
};

/// The same as lines of text.
std::string to_string(const Explanation& explanation);

}  // namespace swell
