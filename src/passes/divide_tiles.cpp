#include "passes/divide_tiles.h"

#include <algorithm>

#include "ir/builder.h"
#include "ir/mapping.h"
#include "ir/walk.h"
#include "passes/pieces.h"
#include "support/error.h"

namespace swell::passes {
namespace {

using ir::Opcode;
using ir::ValueId;

class Divider {
 public:
  explicit Divider(ir::Function& function) : function_(function), last_site_(ir::last_site(function.body)) {}

  ir::Block divide(const ir::Block& block) {
    ir::Block result{define_all(block.arguments), {}};
    ir::Builder builder(function_, result.ops);
    for (const ir::Op& op : block.ops) {
      builder.set_location(op.location);
      divide(op, builder);
    }
    return result;
  }

 private:
  std::vector<Piece> pieces_of(ValueId value) const {
    std::vector<Piece> pieces = {{}};
    for (const ir::Axis& axis : function_.type(value).axes) {
      if (axis.dim < 0 || function_.dimensions[axis.dim].pieces == 1) continue;
      std::vector<Piece> longer;
      for (Piece piece : pieces) {
        for (piece[axis.dim] = 0; piece[axis.dim] < function_.dimensions[axis.dim].pieces; ++piece[axis.dim])
          longer.push_back(piece);
      }
      pieces = std::move(longer);
    }
    return pieces;
  }

  /// The part of `value` that goes with `piece`, which may have more dimensions.
  ValueId part(ValueId value, Piece piece) {
    std::erase_if(piece, [&](const auto& entry) { return !function_.type(value).has_dim(entry.first); });
    if (piece.empty()) return value;
    const auto [entry, is_new] =
        parts_.try_emplace({value, piece}, static_cast<ValueId>(function_.values.size()));
    if (is_new) {
      function_.values.push_back(ir::Value(function_.values[value]));
      for (ir::Axis& axis : function_.values.back().type.axes)
        axis.extent = function_.dimensions[axis.dim].tile;
    }
    return entry->second;
  }

  std::vector<ValueId> define_all(const std::vector<ValueId>& values) {
    std::vector<ValueId> all;
    for (const ValueId value : values) {
      for (const Piece& piece : pieces_of(value)) all.push_back(part(value, piece));
    }
    return all;
  }

  ir::Op for_piece(const ir::Op& op, const Piece& piece) {
    ir::Mapping mapping(function_);
    ir::for_each_use(op, [&](ValueId used) {
      if (const auto iota = iotas_.find(used); iota != iotas_.end()) {
        const int dim = function_.type(used).axes.front().dim;
        mapping.set_symbol(used, iota->second + piece.at(dim) * function_.dimensions[dim].tile);
      } else {
        mapping.set(used, part(used, piece));
      }
    });
    ir::Op copy = op;
    mapping.apply(copy);
    for (ValueId& result : copy.results) result = part(result, piece);
    if (auto* product = std::get_if<ir::Product>(&copy.attribute))
      product->tile_piece = piece_number(function_, piece);
    if (auto* access = std::get_if<ir::Access>(&copy.attribute); access != nullptr && !piece.empty()) {
      access->piece = piece_number(function_, piece);
      access->site = ++last_site_;
    }
    return copy;
  }

  /// Reduces each piece, and combines those.
  void divide_reduction(const ir::Op& op, Piece piece, ir::Builder& builder) {
    const auto [dim, combine] = op.get<ir::Reduce>();
    const ValueId result = part(op.result(), piece);
    ValueId total = ir::kNoValue;
    for (piece[dim] = 0; piece[dim] < function_.dimensions[dim].pieces; ++piece[dim]) {
      ir::Op copy = for_piece(op, piece);
      copy.indices.front() = copy.indices.front() - piece[dim] * function_.dimensions[dim].tile;
      const ValueId value = builder.add(std::move(copy), function_.type(result));
      total = total == ir::kNoValue ? value : builder.compute(combine, {total, value});
    }
    builder.add({.code = Opcode::broadcast, .operands = {total}, .results = {result}});
  }

  void divide(const ir::Op& op, ir::Builder& builder) {
    const auto is_divided = [&](int dim) { return function_.dimensions[dim].pieces > 1; };
    if (op.code == Opcode::yield || !op.regions.empty()) {
      ir::Op copy{op.code, define_all(op.operands), op.indices, op.attribute};
      for (const ir::Block& region : op.regions) copy.regions.push_back(divide(region));
      copy.results = define_all(op.results);
      builder.add(std::move(copy));
    } else if (op.code == Opcode::iota && is_divided(op.get<ir::Along>().dim)) {
      const ir::Axis axis{op.get<ir::Along>().dim, function_.dimensions[op.get<ir::Along>().dim].tile};
      iotas_[op.result()] = function_.symbol(builder.add(op, {Scalar::i32, {axis}}, {0, axis.extent - 1}));
    } else if (op.code == Opcode::mma && is_divided(op.get<ir::Product>().dim)) {
      fail_at(op.location, "this product sums over {}, which the schedule divides; cut it instead",
              function_.dimensions[op.get<ir::Product>().dim].name);
    } else {
      for (const Piece& piece : pieces_of(op.results.empty() ? op.operands.back() : op.result())) {
        if (op.code == Opcode::reduce && is_divided(op.get<ir::Reduce>().dim)) {
          divide_reduction(op, piece, builder);
        } else {
          builder.add(for_piece(op, piece));
        }
      }
    }
  }

  ir::Function& function_;
  int last_site_;
  std::map<std::pair<ValueId, Piece>, ValueId> parts_;
  std::map<ValueId, Expr> iotas_;
};

}  // namespace

void divide_tiles(ir::Function& function, const lang::Directives& schedule) {
  if (schedule.divide.empty()) return;
  for (const auto& [name, pieces] : schedule.divide) {
    ir::Dimension& dimension = *std::ranges::find(function.dimensions, name, &ir::Dimension::name);
    if (!dimension.on_grid || dimension.tile % pieces.value != 0) {
      fail_at(pieces.location,
              "{} must be spread over workgroups, and its tile of {} a multiple of {}, to be divided", name,
              dimension.tile, pieces.value);
    }
    dimension.pieces = pieces.value;
    dimension.tile /= pieces.value;
  }
  function.body = Divider(function).divide(function.body);
}

}  // namespace swell::passes
