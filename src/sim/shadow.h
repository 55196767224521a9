#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/function.h"
#include "sim/order.h"

namespace swell::sim {

/// An access to memory, as race checks see it.
struct Touch {
  enum class Kind : std::uint8_t { read, write, atomic };

  const ir::Op* op = nullptr;
  Event event;
  std::int64_t workgroup = 0;
  std::int16_t wave = 0;
  Kind kind = Kind::read;
  /// Made by an engine that the wave started. It lasts until `event`, and needs a fence after a lane's
  /// access.
  bool asynchronous = false;
};

/// What a workgroup knew when it released to an address in global memory.
struct Released {
  std::int64_t workgroup = 0;
  std::shared_ptr<const Clock> clock;
};

/// A lane's acquiring what others released there. Whoever has seen the event has seen all that.
struct Acquisition {
  Event event;
  std::vector<Released> sources;
};

/// The lanes that make or start an access, and what they know.
struct Issuer {
  const WaveOrder& order;
  LaneMask lanes;
  /// Those of the workgroup so far.
  std::span<const Acquisition> acquisitions = {};

  /// Whether an access of another workgroup happens before this one.
  bool has_acquired(const Touch& other) const;
};

/// Two accesses, not both reads or both atomic, of which the earlier need not be over when the later starts.
struct Race {
  Touch earlier, later;
  std::int64_t offset = 0, bytes = 0;
  /// They are ordered but for a fence between a lane's access and an engine.
  bool lacks_fence = false;
};

/// Remembers, for each byte of some memory, the accesses that a later one must be ordered after.
/// A race is therefore found in whichever order the two accesses happen to run.
class Shadow {
 public:
  enum class Scope : std::uint8_t {
    /// Shared memory: clocks order all who can reach it.
    cluster,
    /// Global memory: only an acquisition orders two workgroups.
    device,
  };

  Shadow(std::int64_t bytes, Scope scope);

  /// Records an access, unless it races.
  std::optional<Race> touch(const Touch& touch, const Issuer& issuer, std::int64_t offset,
                            std::int64_t bytes);

 private:
  static constexpr int kCellBytes = 16;

  struct Record {
    Touch touch;
    /// One bit for each byte of the cell.
    std::uint32_t bytes;
  };
  using Cell = std::vector<Record>;

  std::optional<Race> check(const Cell& cell, const Record& access, const Issuer& issuer) const;
  void record(Cell& cell, const Record& access) const;

  Scope scope_;
  std::vector<Cell> cells_;
};

/// "wave 1 of workgroup 0", for reports.
std::string name_of_wave(std::int64_t workgroup, int wave);

/// Throws the fault, at the later access. `memory` names what the race's offset counts from.
[[noreturn]] void report_race(const Race& race, std::string_view memory);

}  // namespace swell::sim
