#include "passes/split_at_factors.h"

#include <algorithm>

#include "passes/reindex.h"
#include "support/error.h"

namespace swell::passes {
namespace {

using ir::Opcode;
using ir::ValueId;

// No matrix instruction sums fewer elements.
constexpr std::int64_t kSmallestBlock = 8;

/// The largest block in which the product's factors are constant; 0 if they have no summed dimension.
std::int64_t block_of(const ir::Function& function, const Reindexer& reindexer, const ir::Op& product) {
  const int dim = product.get<ir::Product>().dim;
  std::vector<ValueId> factors;
  for (const ValueId operand : std::span(product.operands).first(2)) {
    const ir::Op* parts = reindexer.original(operand, Opcode::scaled);
    if (parts != nullptr && function.type(parts->operands.back()).has_dim(dim))
      factors.push_back(parts->operands.back());
  }
  if (factors.empty()) return 0;
  const std::int64_t extent = function.dimensions[dim].tile;
  for (std::int64_t block = extent; block >= std::min(extent, kSmallestBlock); --block) {
    const auto constant = [&](ValueId factor) { return reindexer.is_constant_in_blocks(factor, dim, block); };
    const auto repeatable = [&](ValueId operand) {
      return block == extent || reindexer.is_constant_in_blocks(operand, dim, 1);
    };
    if (std::ranges::all_of(factors, constant) &&
        std::ranges::all_of(std::span(product.operands).first(2), repeatable))
      return block;
  }
  fail_at(product.location,
          "an operand's factor is not known to be constant in blocks of {} or more along {}, or the operands "
          "are not "
          "computed from inputs alone; use a tile that fits the blocks, or multiply the factor in",
          kSmallestBlock, function.dimensions[dim].name);
}

}  // namespace

void split_at_factors(ir::Function& function) {
  if (!ir::contains(function.body, Opcode::scaled)) return;
  Reindexer reindexer(function);
  ir::rewrite(function, [&](ir::Op& op, ir::Builder& builder) {
    const std::int64_t block = op.code == Opcode::mma ? block_of(function, reindexer, op) : 0;
    if (block == 0) return builder.add(std::move(op));
    const int dim = op.get<ir::Product>().dim;
    const std::int64_t extent = function.dimensions[dim].tile;
    const int inner = reindexer.smaller_dim(dim, extent / block);
    for (std::int64_t first = 0; first < extent; first += block) {
      ir::Op part = op;
      part.get<ir::Product>().dim = inner;
      part.indices.front() = part.indices.front() - first;
      for (ValueId& operand : std::span(part.operands).first(2)) {
        const ir::Op* parts = reindexer.original(operand, Opcode::scaled);
        operand = reindexer.at(builder, parts == nullptr ? operand : parts->operands.front(), dim, inner,
                               reindexer.local_position(inner) + first);
        if (parts == nullptr) continue;
        const ValueId factor = reindexer.at(builder, parts->operands.back(), dim, -1, first);
        operand =
            builder.add({Opcode::scaled, {operand, factor}}, {Scalar::f32, function.type(operand).axes});
      }
      if (first + block == extent) return builder.add(std::move(part));
      op.operands.back() = builder.add(std::move(part), function.type(op.result()));
    }
  });
  reindexer.finish();
}

}  // namespace swell::passes
