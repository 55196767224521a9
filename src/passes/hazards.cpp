#include "passes/hazards.h"

#include <algorithm>

namespace swell::passes {
namespace {

using ir::Opcode;

// Barrier 0 is left for a target's own start-up.
constexpr int kComputeBarrier = 1;

}  // namespace

void Hazards::order(ir::Builder& builder, int waves, const ir::Op& op, const Touches& touches) {
  if (conflict(outgoing, touches)) {
    builder.add({Opcode::wait_copy_out});
    unordered.merge(outgoing);
    outgoing.clear();
  }
  const bool asynchronous = op.code == Opcode::mma || op.code == Opcode::copy_out;
  const bool publishes = asynchronous && conflict(unpublished, touches);
  if (publishes || conflict(unordered, touches)) {
    const bool global =
        std::ranges::any_of(unordered, [](const Touch& touch) { return touch.buffer != ir::kSharedMemory; });
    builder.add(
        {.code = Opcode::barrier, .attribute = ir::Barrier{kComputeBarrier, waves, publishes, global}});
    unordered.clear();
    if (publishes) unpublished.clear();
  }
  for (const Touch& touch : touches) {
    if (op.code != Opcode::mma) (asynchronous ? outgoing : unordered).insert(touch);
    if (touch.writes && touch.buffer == ir::kSharedMemory) unpublished.insert(touch);
  }
}

void Hazards::merge(const Hazards& other) {
  unordered.insert(other.unordered.begin(), other.unordered.end());
  unpublished.insert(other.unpublished.begin(), other.unpublished.end());
  outgoing.insert(other.outgoing.begin(), other.outgoing.end());
}

}  // namespace swell::passes
