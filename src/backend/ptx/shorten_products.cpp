#include "backend/ptx/shorten_products.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ir/builder.h"
#include "ir/mapping.h"
#include "ir/walk.h"

namespace swell::backend::ptx {
namespace {

using ir::Opcode;
using ir::ValueId;
using Ops = std::span<const ir::Op>;

bool spans_share(const ir::Op& op) { return op.code == Opcode::wgmma && op.get<ir::Wgmma>().spans_share; }

bool holds_such_product(const ir::Op& op) {
  bool found = false;
  ir::walk(op, [&](const ir::Op& inner) { found = found || spans_share(inner); });
  return found;
}

bool lands_all(const ir::Op& op) {
  return op.code == Opcode::wait_products && op.get<ir::Pending>().groups == 0;
}

/// Also drops the additions of the sums that are no longer made.
void shorten(ir::Function& function, ir::Block& block, int columns) {
  ir::ValueSet shortened, unmade;
  ir::Mapping mapping(function);
  ir::walk(block, [&](ir::Op& op) {
    mapping.apply(op);
    if (spans_share(op) && columns < op.get<ir::Wgmma>().n) {
      op.get<ir::Wgmma>().n = columns;
      shortened.insert(op.result());
    } else if (op.code == Opcode::extract && shortened.contains(op.operands.front())) {
      if (std::cmp_greater_equal(op.get<ir::Bits>().value, columns / 2)) unmade.insert(op.result());
    } else if (op.code == Opcode::multiply_add && unmade.contains(op.operands.front())) {
      mapping.set(op.result(), op.operands.back());
    }
  });
}

class Versions {
 public:
  /// `rest` follows `ops`.
  Versions(ir::Function& function, Ops ops, Ops rest) : function_(function), ops_(ops) {
    ir::ValueSet used;
    for (const ir::Op& op : rest)
      ir::walk(op,
               [&](const ir::Op& each) { ir::for_each_use(each, [&](ValueId use) { used.insert(use); }); });
    for (const ir::Op& op : ops)
      std::ranges::copy_if(op.results, std::back_inserter(results_),
                           [&](ValueId each) { return used.contains(each); });
  }

  /// Appends a choice among versions with these lengths, the longest first, which defines what `ops` did.
  void emit(ir::Builder& builder, std::span<const int> lengths) const {
    ir::Block block = choice(lengths);
    block.ops.pop_back();
    block.ops.back().results = results_;
    for (ir::Op& op : block.ops) builder.add(std::move(op));
  }

 private:
  ir::Block choice(std::span<const int> lengths) const {
    if (lengths.size() == 1) return version(lengths.front());
    ir::Block block;
    ir::Builder builder(function_, block.ops, ops_.front().location);
    ir::Op branch{.code = Opcode::branch,
                  .operands = {builder.test({function_.balance->share - lengths[1] - 1})},
                  .regions = {version(lengths.front()), choice(lengths.subspan(1))}};
    for (const ValueId result : results_)
      branch.results.push_back(function_.add_value(function_.type(result)));
    const ir::Op yield{Opcode::yield, branch.results};
    builder.add(std::move(branch));
    builder.add(yield);
    return block;
  }

  ir::Block version(int length) const {
    ir::Block block;
    ir::Mapping mapping(function_);
    for (const ir::Op& op : ops_) block.ops.push_back(mapping.clone(op));
    // The versions' sums meet in other registers.
    if (!lands_all(block.ops.back()))
      block.ops.push_back({.code = Opcode::wait_products, .attribute = ir::Pending{0}});
    block.ops.push_back(mapping.clone({Opcode::yield, results_}));
    shorten(function_, block, length);
    return block;
  }

  ir::Function& function_;
  Ops ops_;
  std::vector<ValueId> results_;
};

/// Repeats all from the first product to the end of the last, in the outermost block that has a loop of them.
void repeat_products(ir::Function& function, ir::Block& block, std::span<const int> lengths) {
  const auto is_their_loop = [](const ir::Op& op) {
    return op.code == Opcode::loop && !op.get<ir::Loop>().over_grid && holds_such_product(op);
  };
  if (std::ranges::none_of(block.ops, is_their_loop)) {
    for (ir::Op& op : block.ops) {
      for (ir::Block& region : op.regions) repeat_products(function, region, lengths);
    }
    return;
  }
  const std::vector<ir::Op> ops = std::exchange(block.ops, {});
  const auto first = std::ranges::find_if(ops, holds_such_product);
  auto end = std::find_if(ops.rbegin(), ops.rend(), holds_such_product).base();
  if (const auto wait = std::find_if(end, ops.end(), lands_all); wait != ops.end()) end = wait + 1;
  block.ops.assign(ops.begin(), first);
  ir::Builder builder(function, block.ops);
  Versions(function, {first, end}, {end, ops.end()}).emit(builder, lengths);
  block.ops.insert(block.ops.end(), end, ops.end());
}

}  // namespace

void shorten_products(ir::Function& function, const lang::Directives& schedule) {
  const ir::Dimension& dimension = function.dimensions[function.balance->dim];
  const index::Range shares = function.balance->share.range();
  std::vector<int> lengths = {static_cast<int>(dimension.tile)};
  for (const int length : schedule.balance->value.lengths) {
    if (length >= lengths.back() || length < shares.low) continue;
    if (length >= shares.high) lengths.pop_back();
    lengths.push_back(length);
  }
  if (lengths.back() == dimension.tile) return;
  if (std::ranges::none_of(function.body.ops, holds_such_product)) {
    function.note(
        schedule.balance->location,
        fmt::format("the products keep their length, because none is of floats and has a whole tile "
                    "along {} as its instructions' columns",
                    dimension.name));
  } else if (lengths.size() == 1) {
    shorten(function, function.body, lengths.front());
  } else {
    repeat_products(function, function.body, lengths);
  }
}

}  // namespace swell::backend::ptx
