#include "backend/direct/unrolling.h"

#include <numeric>

#include "ir/walk.h"
#include "passes/staging.h"

namespace swell::backend::direct {
namespace {

using ir::Opcode;

constexpr int kMostSteps = 4;

/// Gives 1 for a loop with other work, which is long enough as it is.
int period_of(const ir::Function& function, const ir::Op& loop, const lang::Directives& schedule) {
  const ir::Block& body = loop.regions.front();
  bool only_multiplies = ir::contains(body, Opcode::mma);
  int period = 1;
  ir::walk(body, [&](const ir::Op& op) {
    const bool computes =
        (op.code >= Opcode::add && op.code <= Opcode::reciprocal) || op.code == Opcode::cast;
    if (op.code == Opcode::loop || (computes && is_float(function.type(op.result()).element)))
      only_multiplies = false;
    if (op.code == Opcode::take) period = std::lcm(period, function.rings[op.get<ir::RingUse>().ring].slots);
    const auto* stage = passes::staging_of(schedule, function, op);
    if (stage != nullptr && stage->value.into == Memory::registers)
      period = std::lcm(period, stage->value.ahead + 1);
  });
  return only_multiplies && period <= kMostSteps ? period : 1;
}

}  // namespace

std::optional<lang::Directives> unrolled_by_slots(const ir::Function& function,
                                                  const lang::Directives& schedule) {
  lang::Directives unrolled = schedule;
  ir::walk(function.body, [&](const ir::Op& op) {
    if (!passes::is_pipelined(op) || op.get<ir::Loop>().dim < 0) return;
    if (const int period = period_of(function, op, schedule); period > 1)
      unrolled.unroll.try_emplace(function.dimensions[op.get<ir::Loop>().dim].name, period, op.location);
  });
  return unrolled.unroll.size() > schedule.unroll.size() ? std::optional(unrolled) : std::nullopt;
}

}  // namespace swell::backend::direct
