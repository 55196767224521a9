#include "passes/order_phases.h"

#include <algorithm>
#include <tuple>

#include "ir/reorder.h"
#include "ir/walk.h"
#include "passes/pieces.h"
#include "passes/rings.h"
#include "passes/staging.h"
#include "support/error.h"

namespace swell::passes {
namespace {

using ir::Opcode;

/// The order inside a phase.
enum class Turn : std::uint8_t { copy, take, read, multiply, end };

const std::string& name_read(const ir::Function& function, const lang::Directives& schedule,
                             const ir::Op& load) {
  const auto& access = load.get<ir::Access>();
  return staged_name(function, schedule, access.staged_from >= 0 ? access.staged_from : access.buffer);
}

/// Whether it is a `record`, or a branch that does nothing else. Nothing needs those, so they end the step.
bool only_records(const ir::Function& function, const ir::Op& op) {
  bool records = false, does_more = false;
  ir::walk(op, [&](const ir::Op& inner) {
    records = records || inner.code == Opcode::record;
    does_more = does_more || !(inner.code == Opcode::record || inner.code == Opcode::branch ||
                               inner.code == Opcode::yield || ir::is_repeatable(function, inner));
  });
  return records && !does_more;
}

/// Nothing for an operation that goes wherever it is needed.
std::optional<std::pair<int, Turn>> slot_of(const ir::Function& function, const ir::Op& op,
                                            const lang::Directives& schedule, const Placements& placements) {
  if (op.code == Opcode::copy_in)
    return std::pair(function.rings[ring_filled_by(op, placements)].copy_phase, Turn::copy);
  if (op.code == Opcode::take)
    return std::pair(function.rings[op.get<ir::RingUse>().ring].read_phase, Turn::take);
  if (op.code == Opcode::mma) {
    const auto& product = op.get<ir::Product>();
    return std::pair(
        place_of(function, schedule, Work::Kind::multiply, "", product.tile_piece, product.piece).phase,
        Turn::multiply);
  }
  if (op.code == Opcode::load && (op.get<ir::Access>().staged_from >= 0 || ir::is_repeatable(function, op))) {
    const auto& access = op.get<ir::Access>();
    const Place place = place_of(function, schedule, Work::Kind::read, name_read(function, schedule, op),
                                 access.piece, access.cut);
    // A piece that no phase names is read as soon as its slot is taken.
    if (access.staged_from >= 0)
      return std::pair(
          std::max(place.phase, function.rings[placements.at(op.operands.front()).ring].read_phase),
          Turn::read);
    // What was to be read ahead from shared memory, and could not be staged, is read when it is needed.
    return place.ahead != 0 ? std::nullopt : std::optional(std::pair(place.phase, Turn::read));
  }
  if (ir::info(op.code).effect <= ir::OpcodeInfo::Effect::pure || only_records(function, op))
    return std::nullopt;
  fail_at(schedule.phases.location,
          "phases order only copies, reads of inputs and products, and the step has a {} at {}",
          ir::info(op.code).name, to_string(op.location));
}

void order_step(const ir::Function& function, ir::Block& body, const lang::Directives& schedule,
                const Placements& placements) {
  std::vector<std::tuple<int, Turn, std::size_t>> slots;
  const std::size_t yield = body.ops.size() - 1;
  for (std::size_t position = 0; position < yield; ++position) {
    if (const auto slot = slot_of(function, body.ops[position], schedule, placements))
      slots.emplace_back(slot->first, slot->second, position);
  }
  for (int phase = 0; phase < std::ssize(schedule.phases.value); ++phase) {
    slots.emplace_back(phase, Turn::end, body.ops.size() - 1);
    body.ops.insert(body.ops.end() - 1, {Opcode::phase});
  }
  std::ranges::sort(slots);
  std::vector<std::size_t> anchors;
  anchors.reserve(slots.size());
  for (const auto& [phase, turn, position] : slots) anchors.push_back(position);
  if (const auto broken = ir::reorder(body, anchors)) {
    const auto describe = [&](std::size_t position) {
      const int phase = std::get<0>(slots[std::ranges::find(anchors, position) - anchors.begin()]);
      const ir::Op& op = body.ops[position];
      const std::string what = op.code == Opcode::load ? "read of " + name_read(function, schedule, op)
                                                       : std::string(ir::info(op.code).name);
      return fmt::format("{} at {} in phase {}", what, to_string(op.location), phase + 1);
    };
    fail_at(schedule.phases.location, "the {} needs the {}; move one of them, or read ahead",
            describe(broken->user), describe(broken->maker));
  }
}

}  // namespace

void order_phases(ir::Function& function, const lang::Directives& schedule) {
  if (schedule.phases.value.empty()) return;
  const Placements placements = placements_of(function.body);
  ir::for_each_block(function.body, [&](ir::Block& block, ir::Op* parent) {
    const bool multiplies = std::ranges::find(block.ops, Opcode::mma, &ir::Op::code) != block.ops.end();
    if (!multiplies || parent == nullptr || !is_pipelined(*parent)) return;
    order_step(function, block, schedule, placements);
    parent->get<ir::Loop>().staggered = schedule.stagger.value;
  });
}

}  // namespace swell::passes
