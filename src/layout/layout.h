#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "index/expr.h"

namespace swell::layout {

/// What a digit counts.
enum class Level : std::uint8_t { registers, lane, wave, offset };

/// The `dim` of a digit whose every value holds the same elements.
inline constexpr int kCopy = -1;
/// The `dim` of a digit whose values hold partial sums of the same elements.
inline constexpr int kPartial = -2;

/// One mixed-radix digit of a register, lane or wave number, or of an offset in memory.
/// Its value, times `stride`, is a term of the element's coordinate along `dim`.
struct Digit {
  Level level;
  std::int64_t count;
  int dim;
  std::int64_t stride;

  bool operator==(const Digit&) const = default;
};

/// Which wave, lane and register (or which offset) holds which element of a tile.
/// Register tiles, shared tiles and matrix-instruction operands all use it.
struct Layout {
  /// The digits of each level are listed least significant first.
  std::vector<Digit> digits;
  /// In memory: rows of this many bytes (32, 64 or 128) have their 16-byte pieces XORed with the offset's
  /// bits from 7 up. 0 for none.
  int swizzle_bytes = 0;

  bool empty() const { return digits.empty(); }
  bool operator==(const Layout&) const = default;
};

/// A dimension of a tile and the number of elements along it.
struct Axis {
  int dim;
  std::int64_t extent;

  bool operator==(const Axis&) const = default;
};

/// How many registers, lanes, waves or offsets the layout spans.
std::int64_t count(const Layout& layout, Level level);

/// The part of the coordinate along `dim` that `number` of `level` gives.
std::int64_t coordinate(const Layout& layout, Level level, std::int64_t number, int dim);

/// The same layout with digits of one value dropped, neighbours merged and levels in order.
Layout normalize(Layout layout);

/// The layout of a tile that has only `axes`: lanes and waves along other dimensions hold copies.
Layout project(const Layout& layout, std::span<const Axis> axes);

/// Whether each thread holds the same elements in both, in any order of registers.
bool same_threads(const Layout& a, const Layout& b);

bool has_partial_sums(const Layout& layout);

/// Whether the layout holds every element of `axes` exactly once, apart from copies and partial sums.
bool covers(const Layout& layout, std::span<const Axis> axes);

/// Spreads a tile over `waves` waves of `lanes` lanes, with up to `vector` neighbours along the last axis in
/// each lane and neighbouring lanes next to each other, so that accesses coalesce.
Layout blocked(std::span<const Axis> axes, int lanes, int waves, int vector);

/// A row-major tile in memory.
Layout dense(std::span<const Axis> axes);

/// A tile in memory as swizzled panels, each `panel_bytes` of the last axis wide and all other axes long.
Layout panels(std::span<const Axis> axes, int element_bytes, int panel_bytes);

/// The offset in elements, before any swizzle, of the element at `coordinates` (one for each axis).
Expr offset_of(const Layout& layout, std::span<const Axis> axes, std::span<const Expr> coordinates);

/// Where the swizzle puts the byte at `offset`.
std::int64_t swizzle(std::int64_t offset, int swizzle_bytes);

/// The swizzle repeats after this many bytes, so a swizzled tile starts at a multiple of it.
inline constexpr int kSwizzlePeriodBytes = 1024;

/// The passes over `banks` banks of 4 bytes that a wave needs when each lane accesses `access_bytes` at its
/// entry of `byte_offsets`, relative to the fewest possible: 1 means free of conflicts.
int bank_conflicts(std::span<const std::int64_t> byte_offsets, int access_bytes, int banks);

/// `dim_names` is indexed by dimension.
std::string to_string(const Layout& layout, std::span<const std::string> dim_names);

}  // namespace swell::layout
