// The accesses that lanes make themselves.
#include <bit>

#include "sim/sm90/operations.h"

namespace swell::sim::sm90 {
namespace {

using ir::Opcode;

constexpr int kWidestAccessBytes = 16;

Touch::Kind kind_of(const ir::Op& op) {
  if (op.code == Opcode::load) return Touch::Kind::read;
  return op.code == Opcode::store ? Touch::Kind::write : Touch::Kind::atomic;
}

Workgroup& owner_of(const Step& step) {
  const int peer = step.op.get<ir::Access>().peer;
  return peer != 0 ? step.peer(peer) : step.workgroup;
}

/// A lane's atomic addition that releases and acquires.
std::uint64_t add_synchronizing(const Step& step, int lane, std::byte* data, Scalar type,
                                std::uint64_t bits) {
  const auto known = std::make_shared<Clock>();
  step.wave.order.release(only_lane(lane), *known);
  std::vector<Released> sources =
      step.cluster.global.synchronize(std::bit_cast<std::int64_t>(data), {step.workgroup.number, known},
                                      [&] { bits = access_global(step.op, data, type, bits); });
  step.workgroup.acquisitions.push_back({step.wave.order.now(only_lane(lane)), std::move(sources)});
  return bits;
}

/// Checks and records one lane's access. Gives its bytes in global memory, or null for shared memory.
std::byte* admit(const Step& step, int lane, std::int64_t address, int bytes) {
  const auto& access = step.op.get<ir::Access>();
  const Touch touch = step.touch(kind_of(step.op), only_lane(lane));
  if (access.buffer == ir::kSharedMemory) {
    step.check_shared(address, bytes, bytes);
    if (!access.is_volatile) step.record_shared(owner_of(step), touch, only_lane(lane), address, bytes);
    if (access.peer != 0) oblige(owner_of(step), touch);
    return nullptr;
  }
  GlobalMemory& global = step.cluster.global;
  std::byte* data = global.locate(touch, access.buffer, address, bytes, bytes);
  if (!access.is_volatile)
    global.record(touch, {step.wave.order, only_lane(lane), step.workgroup.acquisitions}, access.buffer,
                  address, bytes);
  return data;
}

}  // namespace

void access(const Step& step) {
  const ir::Op& op = step.op;
  const ir::Type& type = step.type(op.code == Opcode::load ? op.result() : op.operands.back());
  const int element_bytes = byte_size(type.element), bytes = element_bytes * type.width;
  ensure(bytes <= kWidestAccessBytes && std::has_single_bit(static_cast<unsigned>(bytes)),
         "no instruction makes an access of this size");
  const LaneIndices addresses = step.index(0);
  const Value operand = op.code == Opcode::load ? nullptr : step.elements(op.operands.size() - 1, 1);
  const auto result = make_registers(type.element, type.width);
  for (std::int64_t i = 0; i < result->size(); ++i) result->set_bits(i, 0);

  for_each_lane(step.on, [&](int lane) {
    const std::int64_t address = swizzled(addresses[lane], op.get<ir::Access>().swizzle_bytes);
    std::byte* global = admit(step, lane, address, bytes);
    for (std::int64_t element = 0; element < type.width; ++element) {
      const std::int64_t i = element * kLanes + lane, offset = element * element_bytes;
      Number number = operand ? Number{operand->bits(i), operand->poison(i)} : Number{};
      if (global == nullptr) {
        number = owner_of(step).shared.access(op, address + offset, type.element, number);
      } else if (step.cluster.program.function.buffers[op.get<ir::Access>().buffer].use ==
                 ir::Buffer::Use::partial_sums) {
        number = step.cluster.global.access_partial_sum(op, global + offset, type.element, number);
      } else {
        step.wave.interpreter.require_written(number.poison, "global memory");
        number.bits = op.get<ir::Access>().synchronizes
                          ? add_synchronizing(step, lane, global, type.element, number.bits)
                          : access_global(op, global + offset, type.element, number.bits);
      }
      result->set_bits(i, number.bits);
      result->add_poison(i, number.poison);
    }
  });
  if (!op.results.empty()) step.wave.interpreter.define(result);
}

// Lanes 8m to 8m + 7 give the addresses of the rows of matrix m, which every lane has a part of in its
// register m: lane l holds columns 2(l % 4) and the next of row l / 4. Transposing swaps rows and columns.
void store_matrix(const Step& step) {
  constexpr int kSide = 8, kMatrices = 4;
  const auto& access = step.op.get<ir::Access>();
  const Value registers = step.elements(0, step.op.operands.size());
  ensure(registers->size() == std::int64_t{kMatrices} * kLanes && byte_size(registers->type()) == 4,
         "store_matrix takes four 32-bit registers");
  const LaneIndices addresses = step.index(0);
  const Touch touch = step.touch(Touch::Kind::write, kAllLanes);
  for (int lane = 0; lane < kLanes; ++lane) {
    const std::int64_t address = swizzled(addresses[lane], access.swizzle_bytes);
    step.check_shared(address, kChunkBytes, kChunkBytes);
    step.record_shared(step.workgroup, touch, kAllLanes, address, kChunkBytes);
    for (int position = 0; position < kSide; ++position) {
      const int row = access.transposed ? position : lane % kSide;
      const int column = access.transposed ? lane % kSide : position;
      const int i = lane / kSide * kLanes + row * 4 + column / 2, shift = column % 2 * 16;
      const Poison poison = registers->poison(i);
      step.workgroup.shared.write(address + position * 2L, u16,
                                  {registers->bits(i) >> shift, {poison.bits >> shift, poison.read}});
    }
  }
}

}  // namespace swell::sim::sm90
