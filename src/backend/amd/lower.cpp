#include "backend/amd/lower.h"

#include "passes/lower_to_threads.h"

namespace swell::backend::amd {
namespace {

using ir::Opcode;
using ir::ValueId;
using passes::ThreadBuilder;

class AmdLowering final : public passes::ChipLowering {
 public:
  explicit AmdLowering(const target::Target& target) : target_(target) {}

  /// The cursors are each ring's taken slot, then each ring's filled one. They start one before the first.
  void begin(ThreadBuilder& builder) override {
    for (int kind = 0; kind < 2; ++kind) {
      for (const ir::Ring& ring : builder.function().rings)
        builder.cursors.push_back(last_slot(builder, ring));
    }
  }

  void end(ThreadBuilder& /*builder*/) override {}
  void enter_role(ThreadBuilder& /*builder*/, bool /*producer*/) override {}

  bool lower(ThreadBuilder& builder, const ir::Op& op) override {
    switch (op.code) {
      case Opcode::mma:
        lower_product(builder, op, target_.matrices[op.get<ir::Product>().instruction]);
        return true;
      case Opcode::load: return target_.transposes_reads && lower_transposed_load(builder, op);
      case Opcode::copy_in:
        lower_copy(builder, op,
                   builder.function().symbol(filled(builder, builder.ring_of(op.operands.front()))));
        return true;
      case Opcode::swap_lanes: lower_lane_swap(builder, op); return true;
      case Opcode::permute_bytes: lower_permutation(builder, op); return true;
      case Opcode::hardware: return lower_workgroup_count(builder, op);
      default: return move_cursors(builder, op);
    }
  }

  int accumulator_width(const ir::Function& /*function*/, const ir::Op& product) const override {
    return static_cast<int>(layout::count(
        target_.matrices[product.get<ir::Product>().instruction].accumulator, layout::Level::registers));
  }

 private:
  static ValueId last_slot(ThreadBuilder& builder, const ir::Ring& ring) {
    return builder.add(
        {.code = Opcode::constant, .attribute = ir::Bits{static_cast<std::uint64_t>(ring.slots - 1)}},
        {Scalar::i32}, {0, ring.slots - 1});
  }

  static ValueId& filled(ThreadBuilder& builder, int ring) {
    return builder.cursors[builder.function().rings.size() + ring];
  }

  static bool move_cursors(ThreadBuilder& builder, const ir::Op& op) {
    const auto* use = std::get_if<ir::RingUse>(&op.attribute);
    if (use == nullptr) return false;
    const ir::Ring ring = builder.function().rings[use->ring];
    ValueId& cursor = op.code == Opcode::take ? builder.cursors[use->ring] : filled(builder, use->ring);
    if (op.code == Opcode::drain) {
      builder.cursors[use->ring] = cursor = last_slot(builder, ring);
    } else if (op.code == Opcode::take || op.code == Opcode::acquire) {
      const Expr slot = builder.function().symbol(cursor);
      const ir::Op next =
          ring.slots == 2
              ? ir::Op{.code = Opcode::index, .indices = {1 - slot}}
              : ir::Op{Opcode::select,
                       {builder.test({slot + 1 - ring.slots}), builder.index(0), builder.index(slot + 1)}};
      cursor = builder.add(next, {Scalar::i32}, {0, ring.slots - 1});
    }
    return true;
  }

  /// With shifts. Only a layout for another chip has it.
  static void lower_permutation(ThreadBuilder& builder, const ir::Op& op) {
    const ir::Layout whole = builder.function().type(op.result()).layout;
    const auto with = [&](Opcode code, ValueId value, int number) {
      return builder.compute(code, {value, builder.index(number, Scalar::u32)});
    };
    std::vector<ValueId> words(layout::count(whole, layout::Level::registers));
    for (std::int64_t number = 0; number < std::ssize(words); ++number) {
      const auto operand = [&](int i) { return builder.element_for(op.operands[i], whole, number); };
      words[number] = builder.index(0, Scalar::u32);
      for (int i = 0; i < 4; ++i) {
        const ValueId place = with(
            Opcode::bit_and, with(Opcode::shift_left, with(Opcode::shift_right, operand(2), 4 * i), 3), 56);
        // One of the two shifts is by 32 or more, and gives 0.
        const ValueId both = builder.compute(
            Opcode::bit_or,
            {builder.compute(Opcode::shift_right, {operand(0), place}),
             builder.compute(Opcode::shift_right, {operand(1), with(Opcode::bit_xor, place, 32)})});
        words[number] = builder.compute(
            Opcode::bit_or,
            {words[number], with(Opcode::shift_left, with(Opcode::bit_and, both, 0xFF), 8 * i)});
      }
    }
    builder.define(op.result(), std::move(words));
  }

  /// The chip does not know the size of its grid, so the launch passes it.
  static bool lower_workgroup_count(ThreadBuilder& builder, const ir::Op& op) {
    if (op.get<ir::Hardware>() != ir::Hardware::workgroup_count) return false;
    builder.function().parameters.push_back({ir::Parameter::Kind::workgroups, op.result()});
    return true;
  }

  const target::Target& target_;
};

}  // namespace

void lower(ir::Function& function, const target::Target& target) {
  count_waits(function);
  AmdLowering chip(target);
  passes::lower_to_threads(function, chip);
}

}  // namespace swell::backend::amd
