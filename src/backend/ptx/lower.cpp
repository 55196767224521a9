#include "backend/ptx/lower.h"

#include <algorithm>
#include <set>

#include "passes/lower_to_threads.h"
#include "passes/touches.h"
#include "support/error.h"

namespace swell::backend::ptx {
namespace {

using ir::Opcode;
using passes::ThreadBuilder;

// PTX ISA, `setmaxnreg`: counts are multiples of 8, from 24 to 256.
constexpr int kRegisterUnit = 8, kMostComputeRegisters = 240;
// What ptxas 12 asks for beside one instruction's accumulator, and for an operand in registers.
constexpr int kRegistersBesideProduct = 26, kOperandRegisters = 4;

/// The rings that threads read themselves, and not only through the tensor cores.
std::set<int> loaded_rings(const ir::Function& function) {
  const passes::Placements placements = passes::placements_of(function.body);
  std::set<int> rings;
  ir::walk(function.body, [&](const ir::Op& op) {
    if (op.code != Opcode::mma && op.regions.empty()) rings.merge(passes::rings_read(op, placements));
  });
  return rings;
}

class Sm90Lowering final : public passes::ChipLowering {
 public:
  Sm90Lowering(const ir::Function& function, const target::Target& target)
      : target_(target), loaded_rings_(loaded_rings(function)) {}

  void begin(ThreadBuilder& builder) override { open_rings(builder); }

  void end(ThreadBuilder& builder) override { close_rings(builder); }

  void enter_role(ThreadBuilder& builder, bool producer) override {
    const ir::Grid& grid = builder.function().grid;
    if (grid.producer_waves != target_.group_waves) return;
    const int at_launch = target_.registers_per_processor / std::max(1, grid.persistent) / grid.threads() /
                          kRegisterUnit * kRegisterUnit;
    const int spare = (at_launch - kProducerRegisters) * grid.producer_waves / (grid.waves * grid.teams) /
                      kRegisterUnit * kRegisterUnit;
    if (spare <= 0) return;
    const int registers = producer ? kProducerRegisters : std::min(at_launch + spare, kMostComputeRegisters);
    builder.add(
        {.code = Opcode::set_registers, .attribute = ir::Bits{static_cast<std::uint64_t>(registers)}});
  }

  bool lower(ThreadBuilder& builder, const ir::Op& op) override {
    if (op.code == Opcode::barrier && op.get<ir::Barrier>().publishes) builder.add({Opcode::proxy_fence});
    // The copy engine is another proxy, and could otherwise overwrite a slot under a load.
    if (op.code == Opcode::release && loaded_rings_.contains(op.get<ir::RingUse>().ring))
      builder.add({Opcode::proxy_fence});
    if (op.code == Opcode::barrier && op.get<ir::Barrier>().cluster) {
      builder.add({Opcode::cluster_barrier});
      return true;
    }
    if (op.code == Opcode::barrier && op.get<ir::Barrier>().turn != ir::Barrier::Turn::none) {
      const int groups = builder.function().grid.waves / target_.group_waves;
      const int ahead = op.get<ir::Barrier>().turn == ir::Barrier::Turn::pass ? 1 : 0;
      const Expr group = builder.digit(layout::Level::wave, target_.group_waves, groups);
      builder.add({.code = op.code, .indices = {(group + ahead) % groups}, .attribute = op.attribute});
      return true;
    }
    if (op.code == Opcode::store) return lower_matrix_store(builder, op);
    if (op.code != Opcode::mma) return lower_copy(builder, op);
    check_registers(builder.function(), op);
    lower_product(builder, op, target_.matrices[op.get<ir::Product>().instruction]);
    return true;
  }

  int accumulator_width(const ir::Function& function, const ir::Op& product) const override {
    const target::MatrixInstruction& matrix = target_.matrices[product.get<ir::Product>().instruction];
    return instruction_columns(function, product, matrix) * matrix.rows /
           (target_.group_waves * target_.lanes);
  }

 private:
  /// ptxas spills other values, but an instruction must fit the registers that each thread is launched with.
  void check_registers(const ir::Function& function, const ir::Op& product) const {
    const ir::Grid& grid = function.grid;
    const int waves = grid.all_waves() * std::max(1, grid.persistent);
    const int rounded = (waves + target_.schedulers - 1) / target_.schedulers * target_.schedulers;
    const int available =
        target_.registers_per_processor / (rounded * grid.lanes) / kRegisterUnit * kRegisterUnit;
    const bool from_registers = function.type(product.operands.front()).kind == ir::Type::Kind::tile;
    const int needed = accumulator_width(function, product) + kRegistersBesideProduct +
                       (from_registers ? kOperandRegisters : 0);
    if (needed <= available) return;
    fail_at(
        product.location,
        "this mma needs {} registers in each thread, and {} waves on one processor leave {}; use a smaller "
        "tile, fewer waves or fewer persistent workgroups",
        needed, waves, available);
  }

  const target::Target& target_;
  std::set<int> loaded_rings_;
};

}  // namespace

void lower(ir::Function& function, const target::Target& target) {
  Sm90Lowering chip(function, target);
  passes::lower_to_threads(function, chip);
}

}  // namespace swell::backend::ptx
