// Sources disagree on whether the hardware's range check includes the scalar offset. Both readings give the
// same here: a lane that is on has every part of its offset inside the buffer, and one that is off has its
// own part so far outside that nothing added brings it back.
#include <algorithm>

#include "backend/amd/lower.h"
#include "index/condition.h"

namespace swell::backend::amd {
namespace {

using ir::Opcode;
using ir::ValueId;

constexpr std::uint64_t kOutside = 0x80000000;
constexpr std::int64_t kImmediateLimit = 4096;

/// The values that loops carry, and that all lanes of a wave agree on.
ir::ValueSet running_offsets(const ir::Function& function) {
  ir::ValueSet lanes, carried;
  ir::walk(function.body, [&](const ir::Op& op) {
    const bool is_lane = op.code == Opcode::hardware && op.get<ir::Hardware>() == ir::Hardware::lane;
    if (is_lane || op.code == Opcode::load || op.code == Opcode::atomic_add)
      lanes.insert(op.results.begin(), op.results.end());
    if (op.code == Opcode::loop)
      carried.insert(op.regions.front().arguments.begin() + 1, op.regions.front().arguments.end());
  });
  for (const ValueId value : ir::dependents(function.body, lanes)) carried.erase(value);
  std::erase_if(carried, [&](ValueId value) {
    return function.type(value) != ir::Type{Scalar::i32} || function.values[value].range.low < 0;
  });
  return carried;
}

/// The offset with its top bit set where the access is off. A guard's own sign bit does that with no
/// comparison, whose result would hold two scalar registers.
ValueId turn_off(ir::Builder& builder, ValueId offset, ir::Op& access) {
  const auto bits = [&](std::uint64_t value) { return builder.constant({Scalar::i32}, value); };
  ValueId signs = bits(0);
  if (access.mask != ir::kNoValue)
    signs = builder.add({Opcode::select, {std::exchange(access.mask, ir::kNoValue), signs, bits(kOutside)}},
                        {Scalar::i32});
  for (const Expr& guard : std::exchange(access.guards, {})) {
    signs =
        builder.compute(Opcode::bit_or, {signs, builder.index(guard.range().within(index::kInt32Range)
                                                                  ? guard
                                                                  : index::max(index::min(guard, 0), -1))});
  }
  return builder.compute(Opcode::bit_or,
                         {builder.compute(Opcode::bit_and, {offset, bits(ir::kSmallBufferBytes - 1)}),
                          builder.compute(Opcode::bit_and, {signs, bits(kOutside)})});
}

void use_window(ir::Op& op, ir::Builder& builder, const ir::ValueSet& running) {
  ir::Function& function = builder.function();
  auto& access = op.get<ir::Access>();
  Expr own = op.indices.front() - function.address_of(access.buffer), shared;
  std::int64_t immediate = 0;
  if (own.variable_part().range().low >= 0 && own.constant() >= 0) {
    // An offset that the guards look at may run past the buffer while its lanes are off.
    const auto advances = [&](int symbol) { return running.contains(symbol); };
    const bool steady =
        std::ranges::none_of(op.guards, [&](const Expr& guard) { return index::mentions(guard, advances); });
    const Expr moving = index::split(own, advances).wanted;
    // LLVM omits a wait state after a wide store whose scalar offset is a register.
    if (steady && op.code != Opcode::store && moving.as_symbol() && (own - moving).range().low >= 0)
      shared = moving;
    immediate = own.constant() % kImmediateLimit;
    // A direct load adds its immediate to the shared address too, which must not start below 0.
    if (op.code == Opcode::direct_load && op.indices[1].range().low < immediate) immediate = 0;
  }
  ValueId offset = builder.index(own - shared - immediate);
  if (!op.guards.empty() || op.mask != ir::kNoValue) offset = turn_off(builder, offset, op);
  op.indices.front() = function.symbol(offset) + immediate;
  op.indices.push_back(shared);
  op.operands.push_back(builder.index(function.buffers[access.buffer].span_bytes()));
  access.window = true;
}

/// Whether a buffer instruction makes the addition. gfx942 has none for bf16.
bool adds_in_window(const ir::Function& function, const ir::Op& op, const target::Target& target) {
  const ir::Type& type = function.type(op.operands.front());
  return op.results.empty() && is_float(type.element) && byte_size(type.element) * type.width == 4 &&
         (type.element != Scalar::bf16 || target.name != "gfx942");
}

}  // namespace

void use_windows(ir::Function& function, const target::Target& target) {
  const ir::ValueSet running = running_offsets(function);
  ir::rewrite(function, [&](ir::Op& op, ir::Builder& builder) {
    const auto* access = std::get_if<ir::Access>(&op.attribute);
    if (access != nullptr && access->buffer != ir::kSharedMemory &&
        function.buffers[access->buffer].max_span_bytes != 0 && !access->is_volatile &&
        (op.code != Opcode::atomic_add || adds_in_window(function, op, target))) {
      use_window(op, builder, running);
    }
    builder.add(std::move(op));
  });
}

}  // namespace swell::backend::amd
