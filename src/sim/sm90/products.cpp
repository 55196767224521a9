// wgmma.m64nNk16. Each wave of a warpgroup does its own 16 rows, and reads memory only when a wait needs it.
// The layouts are the PTX ISA's. They are not taken from the compiler's tables, since they check those.
#include <algorithm>
#include <bit>
#include <cstring>

#include "formats/half.h"
#include "sim/arithmetic.h"
#include "sim/sm90/operations.h"

namespace swell::sim::sm90 {
namespace {

constexpr int kWaveRows = 16, kDepth = 16, kMostColumns = 256;
constexpr int kChunkElements = 8, kElementBytes = 2;
/// The side of a core matrix, in rows of a chunk each.
constexpr int kCoreRows = 8;

/// A wave's part of an operand in shared memory. The rows of b are the result's columns.
struct SharedOperand {
  ir::MatrixDescriptor descriptor;
  std::int64_t start = 0;
  int first_row = 0, rows = 0;

  std::int64_t address_of(std::int64_t row, std::int64_t k) const {
    const std::int64_t pitch = descriptor.swizzle_bytes, row_elements = pitch / kElementBytes;
    const std::int64_t offset =
        descriptor.transposed
            ? row / row_elements * descriptor.leading_bytes + row % row_elements * kElementBytes +
                  k / kCoreRows * descriptor.stride_bytes + k % kCoreRows * pitch
            : row / kCoreRows * descriptor.stride_bytes + row % kCoreRows * pitch + k * kElementBytes;
    return swizzled(start + offset, descriptor.swizzle_bytes);
  }

  /// Calls `visit` with the address of each chunk, and the row (from 0) and k of its first element.
  template <class Visit>
  void for_each_chunk(Visit visit) const {
    for (int row = 0; row < rows; row += descriptor.transposed ? kChunkElements : 1) {
      for (int k = 0; k < kDepth; k += descriptor.transposed ? 1 : kChunkElements) {
        visit(address_of(first_row + row, k), row, k);
      }
    }
  }
};

SharedOperand a_of(const PendingProduct& product, const Wave& wave) {
  return {product.op->get<ir::Wgmma>().a, product.a_address, wave.number % kWarpgroupWaves * kWaveRows,
          kWaveRows};
}

SharedOperand b_of(const PendingProduct& product) {
  const auto& shape = product.op->get<ir::Wgmma>();
  return {shape.b, product.b_address, 0, shape.n};
}

/// An operand as f32, by k and then by row, and the poison of each row.
struct Operand {
  explicit Operand(int rows) : numbers(std::int64_t{kDepth} * rows), poison(rows) {}

  std::vector<float> numbers;
  std::vector<Poison> poison;
};

float widen(Scalar element, std::uint16_t bits) {
  return element == bf16 ? bf16_to_f32(bits) : f16_to_f32(bits);
}

Operand read_shared(const SharedMemory& shared, const SharedOperand& source, const ir::Op& op) {
  const Scalar element = op.get<ir::Wgmma>().element;
  const bool along_rows = source.descriptor.transposed;
  Operand operand(source.rows);
  source.for_each_chunk([&](std::int64_t address, int row, int k) {
    std::array<std::uint16_t, kChunkElements> bits{};
    std::memcpy(bits.data(), shared.data() + address, kChunkBytes);
    for (int i = 0; i < kChunkElements; ++i) {
      operand.numbers[k * source.rows + row + i * (along_rows ? 1 : source.rows)] = widen(element, bits[i]);
    }
    if (!shared.poison_in(address, kChunkBytes, op.result())) return;
    for (std::int64_t i = 0; i < kChunkElements; ++i) {
      const Poison poison = shared.poison_in(address + i * kElementBytes, kElementBytes, op.result());
      if (poison) operand.poison[along_rows ? row + i : row] = poison;
    }
  });
  return operand;
}

/// Where a lane's element lies, in the accumulator or in an a that registers hold: pairs of neighbouring
/// columns, alternately in two rows that are 8 apart.
struct Place {
  int row, column;
};
Place place_of(int lane, int element) {
  return {lane / 4 + element / 2 % 2 * 8, element / 4 * 8 + lane % 4 * 2 + element % 2};
}

Operand read_registers(const Elements& registers, Scalar element) {
  Operand operand(kWaveRows);
  for (int half = 0; half < kWaveRows * kDepth / kLanes; ++half) {
    for (int lane = 0; lane < kLanes; ++lane) {
      const auto [row, k] = place_of(lane, half);
      const int i = half / 2 * kLanes + lane;
      const auto bits = static_cast<std::uint16_t>(registers.bits(i) >> half % 2 * 16);
      operand.numbers[k * kWaveRows + row] = widen(element, bits);
      if (registers.poison(i)) operand.poison[row] = spread(registers.poison(i), f32);
    }
  }
  return operand;
}

void finish(const Step& step, const PendingProduct& product) {
  const ir::Op& op = *product.op;
  const SharedMemory& shared = step.workgroup.shared;
  const int columns = op.get<ir::Wgmma>().n;
  const Operand a = product.a ? read_registers(*product.a, op.get<ir::Wgmma>().element)
                              : read_shared(shared, a_of(product, step.wave), op);
  const Operand b = read_shared(shared, b_of(product), op);

  std::vector<float> sums(std::int64_t{kWaveRows} * columns);
  for (int row = 0; row < kWaveRows; ++row) {
    for (int k = 0; k < kDepth; ++k) {
      const float factor = a.numbers[k * kWaveRows + row];
      for (int column = 0; column < columns; ++column) {
        sums[row * columns + column] += factor * b.numbers[k * columns + column];
      }
    }
  }

  const auto addend = make_registers(f32, columns / 2);
  for (int element = 0; element < columns / 2; ++element) {
    for (int lane = 0; lane < kLanes; ++lane) {
      const auto [row, column] = place_of(lane, element);
      const int i = element * kLanes + lane;
      addend->set_bits(i, std::bit_cast<std::uint32_t>(sums[row * columns + column]));
      addend->add_poison(i, a.poison[row] ? a.poison[row] : b.poison[column]);
    }
  }
  *product.result = compute(ir::Opcode::add, f32, {addend, product.accumulator}, addend->axes());
}

void start_reading(const Step& step, const SharedOperand& operand, const Touch& touch) {
  const ir::MatrixDescriptor& descriptor = operand.descriptor;
  const int pitch = descriptor.swizzle_bytes;
  ensure((pitch == 32 || pitch == 64 || pitch == 128) && descriptor.leading_bytes % kChunkBytes == 0 &&
             descriptor.stride_bytes % kChunkBytes == 0,
         "no matrix descriptor has these fields");
  operand.for_each_chunk([&](std::int64_t address, int /*row*/, int /*k*/) {
    step.check_shared(address, kChunkBytes, kChunkBytes);
    step.record_shared(step.workgroup, touch, kAllLanes, address, kChunkBytes);
  });
}

/// The operations that wrote the instruction's registers. A fault if no fence lies between.
std::vector<const ir::Op*> fenced_writers(const Step& step) {
  std::vector<const ir::Op*> writers;
  for (const ir::ValueId id : step.op.operands) {
    const Slot& slot = step.wave.interpreter.slot(id);
    if (slot.writer == nullptr || slot.writer->code == ir::Opcode::wgmma) continue;
    if (slot.written_at > step.wave.products.fenced_at) {
      step.fault("reads registers that the {} wrote, with no wgmma_fence since", sim::describe(*slot.writer));
    }
    writers.push_back(slot.writer);
  }
  return writers;
}

}  // namespace

void pin(const Step& step) {
  for (const PendingProduct& product : step.wave.products.pending) {
    if (std::ranges::find(product.writers, &step.op) != product.writers.end()) {
      step.fault("overwrites registers that the {} still reads: no wait covers it",
                 sim::describe(*product.op));
    }
  }
  step.wave.interpreter.define(step.elements(0, step.op.operands.size()));
}

void wgmma_fence(const Step& step) { step.wave.products.fenced_at = step.wave.interpreter.steps(); }

void wgmma(const Step& step) {
  const ir::Op& op = step.op;
  const auto& shape = op.get<ir::Wgmma>();
  const bool a_in_registers = op.operands.size() > 1;
  ensure(shape.n >= 8 && shape.n <= kMostColumns && shape.n % 8 == 0 &&
             (shape.element == bf16 || shape.element == f16) &&
             step.type(op.operands[0]).width == shape.n / 2 && op.indices.size() == (a_in_registers ? 1 : 2),
         "no wgmma has this form");
  Interpreter& interpreter = step.wave.interpreter;
  ProductQueue& queue = step.wave.products;
  const auto address = [&](const Expr& index) {
    return interpreter.uniform_index(index, "an address") * kChunkBytes;
  };
  PendingProduct product{.op = &op,
                         .group = queue.committed + 1,
                         .accumulator = interpreter.slot(op.operands[0]).value,
                         .a = a_in_registers ? step.elements(1, op.operands.size() - 1) : nullptr,
                         .a_address = a_in_registers ? 0 : address(op.indices.front()),
                         .b_address = address(op.indices.back()),
                         .writers = fenced_writers(step),
                         .result = make_registers(f32, shape.n / 2)};
  ensure(!a_in_registers || (product.a->size() == 4L * kLanes && byte_size(product.a->type()) == 4),
         "wgmma takes a in four 32-bit registers");
  run_jointly(step, {product.a_address, product.b_address});

  const Touch touch = step.touch_until(Touch::Kind::read, {queue.component, product.group});
  if (!a_in_registers) start_reading(step, a_of(product, step.wave), touch);
  start_reading(step, b_of(product), touch);
  oblige(step.workgroup, touch);
  interpreter.define(product.result, product.group);
  queue.pending.push_back(std::move(product));
}

void wgmma_commit(const Step& step) { ++step.wave.products.committed; }

void wait_products(const Step& step) {
  ProductQueue& queue = step.wave.products;
  const std::int64_t allowed = step.op.get<ir::Pending>().groups;
  while (!queue.pending.empty() && queue.pending.front().group + allowed <= queue.committed) {
    const std::uint32_t group = queue.pending.front().group;
    finish(step, queue.pending.front());
    queue.pending.pop_front();
    step.wave.interpreter.land(group);
    step.wave.order.acquire(kAllLanes, Event{queue.component, group});
  }
}

}  // namespace swell::sim::sm90
