// A matrix instruction leaves four neighbours in a lane, which are 8 bytes of 16-bit results. If two lanes
// swap one such run each, both have 16.
#include <algorithm>

#include "backend/amd/lower.h"
#include "ir/walk.h"

namespace swell::backend::amd {
namespace {

using ir::Opcode;
using ir::ValueId;
using layout::Digit;
using layout::Level;

constexpr std::int64_t kRun = 4, kWideBytes = 16;

/// Whether 16 bytes along `dim` are one aligned piece of the buffer, wholly inside or outside it.
bool can_be_wide(const ir::Function& function, const ir::Op& store, const Expr& position) {
  const ir::Buffer& buffer = function.buffers[store.get<ir::Access>().buffer];
  const auto is_whole = [](const Expr& elements) { return elements % (2 * kRun) == 0; };
  bool found = false;
  for (std::size_t axis = 0; axis < buffer.shape.size(); ++axis) {
    const bool inner = buffer.strides[axis] == 1 && is_whole(store.indices[axis] - position);
    if (!is_whole(inner ? buffer.shape[axis] : buffer.strides[axis])) return false;
    found = found || inner;
  }
  return found && buffer.alignment_bytes >= kWideBytes;
}

/// Exchanges the lowest bit of a digit of the lanes with that of a digit of the registers.
void exchange_bits(std::vector<Digit>& digits, std::size_t lanes, std::size_t registers) {
  const Digit lane = digits[lanes], held = digits[registers];
  std::vector<Digit> result;
  for (std::size_t i = 0; i < digits.size(); ++i) {
    Digit digit = digits[i];
    if (i == lanes || i == registers) {
      const Digit& other = i == lanes ? held : lane;
      result.push_back({digit.level, 2, other.dim, other.stride});
      digit = {digit.level, digit.count / 2, digit.dim, 2 * digit.stride};
    }
    if (digit.count > 1) result.push_back(digit);
  }
  digits = std::move(result);
}

/// What one step of a digit adds to the number of a lane or a register.
std::int64_t place_of(const std::vector<Digit>& digits, std::size_t position) {
  std::int64_t place = 1;
  for (const Digit& digit : std::span(digits).first(position))
    place *= digit.level == digits[position].level ? digit.count : 1;
  return place;
}

void widen(ir::Op& store, ir::Builder& builder, const std::vector<Expr>& iotas) {
  const ir::Function& function = builder.function();
  ir::Type type = function.type(store.operands.back());
  std::vector<Digit>& digits = type.layout.digits;
  if (byte_size(type.element) != 2 || digits.empty()) return;
  const int dim = digits.front().dim;
  if (digits.front() != Digit{Level::registers, kRun, dim, 1}) return;
  const auto position_of = [&](auto wanted) -> std::size_t {
    return std::find_if(digits.begin() + 1, digits.end(),
                        [&](const Digit& digit) { return digit.count % 2 == 0 && wanted(digit); }) -
           digits.begin();
  };
  const std::size_t lanes = position_of([&](const Digit& digit) {
    return digit.level == Level::lane && digit.dim == dim && digit.stride == kRun;
  });
  std::size_t registers =
      position_of([&](const Digit& digit) { return digit.level == Level::registers && digit.dim == dim; });
  if (registers == digits.size())
    registers = position_of([](const Digit& digit) { return digit.level == Level::registers; });
  if (lanes == digits.size() || registers == digits.size()) return;
  const std::int64_t mask = place_of(digits, lanes);
  // Positions are the only tiles that are as much at home in the new layout.
  bool uses_tile = store.mask != ir::kNoValue;
  ir::for_each_use({.indices = store.indices, .guards = store.guards}, [&](ValueId used) {
    uses_tile = uses_tile || (!function.type(used).is_scalar() && iotas[used] == 0);
  });
  const auto position = std::ranges::find_if(iotas, [&](const Expr& iota) {
    return iota != 0 && function.type(*iota.as_symbol()).axes.front().dim == dim &&
           ir::uses({.indices = store.indices}, *iota.as_symbol());
  });
  if ((mask != 16 && mask != 32) || uses_tile || position == iotas.end() ||
      !can_be_wide(function, store, *position))
    return;
  const std::int64_t apart = place_of(digits, registers);
  exchange_bits(digits, lanes, registers);
  store.operands.back() = builder.add(
      {Opcode::swap_lanes, {store.operands.back()}, {apart}, ir::Bits{static_cast<std::uint64_t>(mask)}},
      type);
}

}  // namespace

void widen_stores(ir::Function& function) {
  // By value: the symbol of each `iota`, and 0 for the others.
  std::vector<Expr> iotas(function.values.size());
  ir::walk(function.body, [&](const ir::Op& op) {
    if (op.code == Opcode::iota && function.type(op.result()).elements() > 1)
      iotas[op.result()] = function.symbol(op.result());
  });
  ir::rewrite(function, [&](ir::Op& op, ir::Builder& builder) {
    if (op.code == Opcode::store && op.get<ir::Access>().buffer != ir::kSharedMemory &&
        !op.get<ir::Access>().is_volatile)
      widen(op, builder, iotas);
    builder.add(std::move(op));
  });
}

void lower_lane_swap(passes::ThreadBuilder& builder, const ir::Op& op) {
  const ValueId tile = op.operands.front();
  const ir::Type type = builder.function().type(tile), pair = ir::vector_of(type.element, 2);
  const std::int64_t apart = op.indices.front().constant();
  std::vector<ValueId> pairs(layout::count(type.layout, Level::registers) / 2);
  for (std::int64_t first = 0; first < 2 * std::ssize(pairs); first += 2) {
    if (first / apart % 2 != 0) continue;
    ir::Op swap{.code = Opcode::swap_lanes, .attribute = op.attribute};
    for (const std::int64_t number : {first, first + apart})
      swap.operands.push_back(
          builder.add({Opcode::bitcast, {builder.vector(tile, number, 2)}}, {Scalar::u32}));
    const ValueId both = builder.add(std::move(swap), ir::vector_of(Scalar::u32, 2));
    for (const std::uint64_t i : {0, 1}) {
      const ValueId word = builder.add({Opcode::extract, {both}, {}, ir::Bits{i}}, {Scalar::u32});
      pairs[(first + i * apart) / 2] = builder.add({Opcode::bitcast, {word}}, pair);
    }
  }
  builder.define(op.result(), std::move(pairs));
}

}  // namespace swell::backend::amd
