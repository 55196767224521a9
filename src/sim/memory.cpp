#include "sim/memory.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>

#include "ir/evaluate.h"

namespace swell::sim {
namespace {

using ir::Opcode;

static_assert(std::endian::native == std::endian::little, "numbers are copied as their low bytes");

/// NaN in every float type that kernels compute in.
constexpr std::byte kGarbage{0xFF};

std::uint64_t updated(const ir::Op& op, Scalar type, std::uint64_t earlier, std::uint64_t value) {
  constexpr std::array kCodes = {Opcode::add,     Opcode::minimum, Opcode::maximum,
                                 Opcode::bit_and, Opcode::bit_or,  Opcode::bit_xor};
  const ir::Update update = op.get<ir::Access>().update;
  if (update == ir::Update::exchange) return value;
  if (update == ir::Update::add || type != Scalar::f32)
    return ir::evaluate(kCodes.at(static_cast<std::size_t>(update)), type, type, std::array{earlier, value});
  const auto rank = [](std::uint64_t bits) { return bits ^ (bits >> 31 != 0 ? 0xFFFF'FFFF : 0x8000'0000); };
  return (rank(value) < rank(earlier)) == (update == ir::Update::minimum) ? value : earlier;
}

/// Any byte but 0 is true.
std::uint64_t normalized(Scalar type, std::uint64_t bits) {
  return type == Scalar::boolean && bits != 0 ? 1 : bits;
}

template <class Word>
std::uint64_t access_word(const ir::Op& op, void* address, Scalar type, std::uint64_t operand) {
  const std::atomic_ref<Word> word(*static_cast<Word*>(address));
  if (op.code == Opcode::load) return normalized(type, word.load());
  if (op.code == Opcode::store) {
    word.store(static_cast<Word>(operand), std::memory_order_release);
    return 0;
  }
  Word earlier = word.load();
  while (!word.compare_exchange_weak(earlier, static_cast<Word>(updated(op, type, earlier, operand)))) {
  }
  return earlier;
}

}  // namespace

SharedMemory::SharedMemory(std::int64_t bytes) : bytes_(bytes, kGarbage), states_(bytes, kUnwritten) {}

Number SharedMemory::read(std::int64_t offset, Scalar type, ir::ValueId read) const {
  const int bytes = byte_size(type);
  Number number;
  std::memcpy(&number.bits, &bytes_[offset], bytes);
  number.bits = normalized(type, number.bits);
  for (int i = 0; i < bytes; ++i) {
    if (const Poison poison = poison_in(offset + i, 1, read)) {
      const bool bytewise = bytes == 2 || bytes == 4;
      number.poison =
          bytewise ? Poison{number.poison.bits | 0xFFU << 8 * i, poison.read} : spread(poison, type);
    }
  }
  return number;
}

void SharedMemory::write(std::int64_t offset, Scalar type, const Number& number) {
  const int bytes = byte_size(type);
  std::memcpy(&bytes_[offset], &number.bits, bytes);
  for (int i = 0; i < bytes; ++i) {
    states_[offset + i] = (number.poison.bits >> 8 * (i % 4) & 0xFF) != 0 ? number.poison.read : kClean;
  }
}

void SharedMemory::fill(std::int64_t offset, std::int64_t bytes, const std::byte* source,
                        std::int64_t valid) {
  std::fill_n(std::copy_n(source, valid, &bytes_[offset]), bytes - valid, std::byte{0});
  std::fill_n(&states_[offset], bytes, kClean);
}

Number SharedMemory::access(const ir::Op& op, std::int64_t offset, Scalar type, const Number& operand) {
  if (op.code == Opcode::store) {
    write(offset, type, operand);
    return {};
  }
  const Number earlier = read(offset, type, op.result());
  if (op.code == Opcode::atomic_add) {
    const Poison cause = earlier.poison && op.get<ir::Access>().update != ir::Update::exchange
                             ? earlier.poison
                             : operand.poison;
    write(offset, type, {updated(op, type, earlier.bits, operand.bits), spread(cause, type)});
  }
  return earlier;
}

Poison SharedMemory::poison_in(std::int64_t offset, std::int64_t bytes, ir::ValueId read) const {
  for (std::int64_t i = offset; i < offset + bytes; ++i) {
    if (states_[i] != kClean) return {~0U, states_[i] == kUnwritten ? read : states_[i]};
  }
  return {};
}

std::uint64_t access_global(const ir::Op& op, std::byte* address, Scalar type, std::uint64_t operand) {
  switch (byte_size(type)) {
    case 1: return access_word<std::uint8_t>(op, address, type, operand);
    case 2: return access_word<std::uint16_t>(op, address, type, operand);
    case 4: return access_word<std::uint32_t>(op, address, type, operand);
    default: return access_word<std::uint64_t>(op, address, type, operand);
  }
}

}  // namespace swell::sim
