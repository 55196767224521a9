#pragma once

#include <map>
#include <tuple>
#include <unordered_map>

#include "ir/builder.h"
#include "passes/rings.h"

namespace swell::passes {

/// Emits one lane's program for distributed IR, and knows which of its values hold each tile.
class ThreadBuilder : public ir::Builder {
 public:
  /// `distributed` is the body being lowered. The lane's numbers are computed at the end of `prelude`.
  ThreadBuilder(ir::Function& function, const ir::Block& distributed, std::vector<ir::Op>& prelude);

  /// Says which values hold a tile, in the order of its layout's registers: scalars, or vectors of one width.
  void define(ir::ValueId tile, std::vector<ir::ValueId> parts) { parts_[tile] = std::move(parts); }
  ir::ValueId element(ir::ValueId tile, std::int64_t number);
  /// `width` registers of the tile, from `first` on, as one value.
  ir::ValueId vector(ir::ValueId tile, std::int64_t first, int width);
  /// `words` 32-bit words that hold the 8- or 16-bit elements from `first` on.
  ir::ValueId packed_words(ir::ValueId tile, std::int64_t first, int words);
  /// The element of `tile` that goes with register `number` of a tile in the layout `whole`.
  ir::ValueId element_for(ir::ValueId tile, const ir::Layout& whole, std::int64_t number);

  /// An expression of distributed IR, for register `number` of a tile in the layout `whole`.
  Expr at(const Expr& expr, const ir::Layout& whole = {}, std::int64_t number = 0);
  std::vector<Expr> at(const std::vector<Expr>& exprs, const ir::Layout& whole = {}, std::int64_t number = 0);
  /// The same at given coordinates, by dimension. Nothing if the expression uses a tile other than `iota`.
  std::optional<Expr> at_coordinates(const Expr& expr, const std::map<int, Expr>& coordinates);

  /// The part of the coordinate along `dim` that this thread's lane or wave gives.
  Expr coordinate(const ir::Layout& layout, layout::Level level, int dim);
  /// (number / divisor) % count of the lane's or the wave's number.
  Expr digit(layout::Level level, std::int64_t divisor, std::int64_t count);
  /// Conditions that hold in just one of the threads that have the same elements.
  std::vector<Expr> first_copy(const ir::Layout& layout);
  const Expr& lane() const { return lane_; }
  /// With several teams, its number in its team. Producers count as further teams.
  const Expr& wave() const { return wave_; }
  const Expr& team() const { return team_; }

  /// Byte addresses. A shared one is not yet swizzled, and is that of the ring's taken slot or of the team's
  /// copy.
  Expr global_address(int buffer, std::span<const Expr> indices) const;
  Expr shared_address(ir::ValueId array, std::span<const Expr> indices) const;
  Expr array_address(ir::ValueId array, const Expr& slot) const;
  /// The address that a shared access has at `coordinates`, if `count` elements from there on along `dim` are
  /// proved to lie together, aligned.
  std::optional<Expr> row_address(const ir::Op& access, std::map<int, Expr> coordinates, int dim, int count);
  int ring_of(ir::ValueId array) const { return placements_.at(array).ring; }

  /// Integers that every loop and branch carries along, such as the rings' cursors. The first ones are each
  /// ring's taken slot, by ring.
  std::vector<ir::ValueId> cursors;

 private:
  std::vector<ir::Op>* prelude_;
  Placements placements_;
  Expr lane_, wave_, team_;
  std::unordered_map<ir::ValueId, std::vector<ir::ValueId>> parts_;
  std::unordered_map<ir::ValueId, int> iota_dims_;
  std::map<std::tuple<layout::Level, std::int64_t, std::int64_t>, Expr> digits_;
};

}  // namespace swell::passes
