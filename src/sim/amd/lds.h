#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sim/amd/payload.h"

namespace swell::sim::amd {

/// A workgroup's shared memory. An access lasts from its issue until its own wave's covering wait, and only
/// a barrier after that wait orders it for other waves. A race is found in whichever order the waves run.
class Lds {
 public:
  Lds(std::int64_t bytes, int waves);

  /// These act for the wave's current instruction.
  Payload read(Wave& wave, std::uint32_t address, int bytes);
  void write(Wave& wave, std::uint32_t address, int bytes, const Payload& payload);
  /// Gives the earlier contents.
  Value update(Wave& wave, std::uint32_t address, const Atomic& atomic, Value data, Value compared);

  /// Notes that all waves have met at a barrier.
  void pass_barrier(std::span<const Wave> waves);

 private:
  static constexpr int kCellBytes = 16;

  enum class Kind : std::uint8_t { read, write, atomic };

  struct Access {
    const Instruction* instruction;
    std::int64_t ticket;
    /// One bit for each byte of the cell.
    std::uint16_t bytes;
    std::uint8_t wave, queue;
    Kind kind;
  };

  struct Cell {
    /// Those that a later access may race with.
    std::vector<Access> accesses;
    Origin origin;
  };

  void touch(const Wave& wave, Kind kind, std::uint32_t address, int bytes);
  void touch_cell(const Wave& wave, std::uint32_t cell, const Access& access);
  Payload peek(Wave& wave, std::uint32_t address, int bytes) const;
  void poke(const Wave& wave, std::uint32_t address, int bytes, const Payload& payload);

  std::vector<std::uint8_t> bytes_, poison_;
  std::vector<Cell> cells_;
  /// By wave: what it had waited for at the last barrier.
  std::vector<Tickets> published_;
};

}  // namespace swell::sim::amd
