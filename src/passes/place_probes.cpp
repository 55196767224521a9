#include "passes/place_probes.h"

#include <algorithm>
#include <map>
#include <utility>

#include "passes/journal.h"

namespace swell::passes {
namespace {

using ir::Opcode;

constexpr std::int64_t kDefaultElements = 1 << 22, kFewestTiles = 16, kMostTiles = 4096;

class Placer {
 public:
  explicit Placer(ir::Function& function) : function_(function), iotas_(ir::local_positions(function)) {
    std::map<int, Expr> origins;
    for (const ir::Op& op : function.body.ops) {
      if (op.code != Opcode::tile_index) continue;
      const int dim = op.get<ir::Along>().dim;
      origins[dim] = function.symbol(op.result()) * function.dimensions[dim].tile;
    }
    for (const auto& [dim, origin] : origins) {
      grid_dims_.push_back(dim);
      grid_origins_.push_back(origin);
    }
  }

  void place(ir::Block& block) {
    for (ir::Op& op : std::exchange(block.ops, {})) {
      ir::Builder builder(function_, block.ops, op.location);
      places_.push_back(++operations_);
      if (op.code == Opcode::record) complete(op, builder);
      if (op.code == Opcode::loop) {
        steps_.push_back(function_.symbol(op.regions.front().arguments.front()));
        place(op.regions.front());
        steps_.pop_back();
      }
      places_.pop_back();
      if (op.code == Opcode::branch) {
        for (ir::Block& region : op.regions) place(region);
      }
      builder.add(std::move(op));
    }
  }

 private:
  void complete(ir::Op& op, ir::Builder& builder) {
    ir::Probe& probe = function_.probes[op.get<ir::Bits>().value];
    const ir::Type type = function_.type(op.operands.front());
    if (probe.kind == ir::Probe::Kind::print) probe.axes = type.axes;
    if (probe.capacity == 0)
      probe.capacity = std::clamp(kDefaultElements / type.elements(), kFewestTiles, kMostTiles);
    probe.places = places_;
    probe.origins.insert(probe.origins.begin(), grid_dims_.begin(), grid_dims_.end());
    op.indices.insert(op.indices.begin() + std::ssize(probe.axes), grid_origins_.begin(),
                      grid_origins_.end());
    op.indices.insert(op.indices.end(), steps_.begin(), steps_.end());
    Expr number;
    for (const ir::Axis& axis : type.axes) number = number * axis.extent + iotas_[axis.dim];
    op.indices.insert(op.indices.begin(), number);
    op.operands = words_of(builder, op.operands.front());
  }

  ir::Function& function_;
  std::vector<Expr> iotas_, grid_origins_, steps_;
  std::vector<int> grid_dims_, places_;
  int operations_ = 0;
};

}  // namespace

void place_probes(ir::Function& function) { Placer(function).place(function.body); }

}  // namespace swell::passes
