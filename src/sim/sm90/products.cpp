// wgmma. Each wave of a warpgroup does its own 16 rows, and reads memory only when a wait needs it.
// The layouts are the PTX ISA's. They are not taken from the compiler's tables, since they check those.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "formats/half.h"
#include "formats/numbers.h"
#include "sim/arithmetic.h"
#include "sim/sm90/operations.h"
#include "sim/sm90/short_sums.h"

namespace swell::sim::sm90 {
namespace {

constexpr int kWaveRows = 16, kDepthBytes = 32, kMostColumns = 256;
/// The side of a core matrix, in rows of a chunk each.
constexpr int kCoreRows = 8;

int depth_of(Scalar element) { return kDepthBytes / byte_size(element); }

/// A wave's part of an operand in shared memory. The rows of b are the result's columns.
struct SharedOperand {
  ir::MatrixDescriptor descriptor;
  std::int64_t start = 0;
  int first_row = 0, rows = 0;
  Scalar element = bf16;

  int chunk_elements() const { return kChunkBytes / byte_size(element); }

  std::int64_t address_of(std::int64_t row, std::int64_t k) const {
    const int bytes = byte_size(element);
    const std::int64_t pitch = descriptor.swizzle_bytes, row_elements = pitch / bytes;
    const std::int64_t offset =
        descriptor.transposed
            ? row / row_elements * descriptor.leading_bytes + row % row_elements * bytes +
                  k / kCoreRows * descriptor.stride_bytes + k % kCoreRows * pitch
            : row / kCoreRows * descriptor.stride_bytes + row % kCoreRows * pitch + k * bytes;
    return swizzled(start + offset, descriptor.swizzle_bytes);
  }

  /// Calls `visit` with the address of each chunk, and the row (from 0) and k of its first element.
  template <class Visit>
  void for_each_chunk(Visit visit) const {
    for (int row = 0; row < rows; row += descriptor.transposed ? chunk_elements() : 1) {
      for (int k = 0; k < depth_of(element); k += descriptor.transposed ? 1 : chunk_elements()) {
        visit(address_of(first_row + row, k), row, k);
      }
    }
  }
};

SharedOperand a_of(const PendingProduct& product, const Wave& wave) {
  return {product.op->get<ir::Wgmma>().a, product.a_address, wave.number % kWarpgroupWaves * kWaveRows,
          kWaveRows, product.op->get<ir::Wgmma>().element};
}

SharedOperand b_of(const PendingProduct& product) {
  const auto& shape = product.op->get<ir::Wgmma>();
  return {shape.b, product.b_address, 0, shape.n, shape.b_element.value_or(shape.element)};
}

/// An operand as f32, by k and then by row, and the poison of each row.
struct Operand {
  Operand(Scalar element, int rows) : numbers(std::int64_t{depth_of(element)} * rows), poison(rows) {}

  std::vector<float> numbers;
  std::vector<Poison> poison;
};

float widen(Scalar element, std::uint16_t bits) {
  if (element == bf16) return bf16_to_f32(bits);
  if (element == f16) return f16_to_f32(bits);
  if (element == Scalar::i8) return static_cast<std::int8_t>(bits);
  static const auto kBytes = [] {
    std::array<std::array<float, 2>, 256> table{};
    for (std::size_t byte = 0; byte < table.size(); ++byte) {
      table[byte] = {static_cast<float>(decode_number(Scalar::e4m3, byte)),
                     static_cast<float>(decode_number(Scalar::e5m2, byte))};
    }
    return table;
  }();
  return kBytes[bits & 0xFF][element == Scalar::e4m3 ? 0 : 1];
}

Operand read_shared(const SharedMemory& shared, const SharedOperand& source, const ir::Op& op) {
  const Scalar element = source.element;
  const int bytes = byte_size(element), count = source.chunk_elements();
  const bool along_rows = source.descriptor.transposed;
  Operand operand(element, source.rows);
  source.for_each_chunk([&](std::int64_t address, int row, int k) {
    // One more byte, so that every element can be read as two.
    std::array<std::uint8_t, kChunkBytes + 1> chunk{};
    std::memcpy(chunk.data(), shared.data() + address, kChunkBytes);
    for (int i = 0; i < count; ++i) {
      std::uint16_t bits = 0;
      std::memcpy(&bits, &chunk[i * bytes], sizeof bits);
      operand.numbers[k * source.rows + row + i * (along_rows ? 1 : source.rows)] = widen(element, bits);
    }
    if (!shared.poison_in(address, kChunkBytes, op.result())) return;
    for (std::int64_t i = 0; i < count; ++i) {
      const Poison poison = shared.poison_in(address + i * bytes, bytes, op.result());
      if (poison) operand.poison[along_rows ? row + i : row] = poison;
    }
  });
  return operand;
}

/// Where a lane's element lies, in the accumulator or in an a that registers hold: runs of neighbouring
/// columns, alternately in two rows that are 8 apart.
struct Place {
  int row, column;
};
Place place_of(int lane, int element, int run = 2) {
  return {lane / 4 + element / run % 2 * 8, (element / run / 2 * 4 + lane % 4) * run + element % run};
}

Operand read_registers(const Elements& registers, Scalar element) {
  const int run = 4 / byte_size(element);
  Operand operand(element, kWaveRows);
  for (int part = 0; part < kWaveRows * depth_of(element) / kLanes; ++part) {
    for (int lane = 0; lane < kLanes; ++lane) {
      const auto [row, k] = place_of(lane, part, run);
      const int i = part / run * kLanes + lane;
      const auto bits = static_cast<std::uint16_t>(registers.bits(i) >> part % run * (32 / run));
      operand.numbers[k * kWaveRows + row] = widen(element, bits);
      if (registers.poison(i)) operand.poison[row] = spread(registers.poison(i), f32);
    }
  }
  return operand;
}

/// Registers for a result. Those past the instruction's columns are undefined.
auto make_sums(Scalar type, std::int64_t width, const ir::Op& op) {
  auto sums = make_registers(type, width);
  for (std::int64_t i = std::int64_t{op.get<ir::Wgmma>().n} / 2 * kLanes; i < sums->size(); ++i) {
    sums->set_bits(i, 0);
    sums->add_poison(i, {~0U, op.result()});
  }
  return sums;
}

/// The 8-bit instructions take their addend into the same short sum as the products.
void finish_short(const PendingProduct& product, const Operand& a, const Operand& b) {
  const auto& shape = product.op->get<ir::Wgmma>();
  const Value addend = expand(product.accumulator, product.result->axes());
  std::vector<float> sums(std::int64_t{kWaveRows} * shape.n);
  const auto for_each_sum = [&](auto visit) {
    for (int i = 0; i < shape.n / 2 * kLanes; ++i) {
      const Place place = place_of(i % kLanes, i / kLanes);
      visit(i, place, sums[place.row * shape.n + place.column]);
    }
  };
  if (!shape.overwrites) {
    for_each_sum([&](int i, Place, float& sum) {
      sum = std::bit_cast<float>(static_cast<std::uint32_t>(addend->bits(i)));
    });
  }
  for (int row = 0; row < kWaveRows; ++row) {
    std::array<float, kDepthBytes> own{};
    for (int k = 0; k < kDepthBytes; ++k) own[k] = a.numbers[k * kWaveRows + row];
    add_short_sums(std::span(sums).subspan(row * shape.n, shape.n), own, shape.element, b.numbers,
                   b_of(product).element);
  }
  for_each_sum([&](int i, Place place, float sum) {
    product.result->set_bits(i, std::isnan(sum) ? 0x7FFF'FFFF : std::bit_cast<std::uint32_t>(sum));
    for (const Poison& poison :
         {a.poison[place.row], b.poison[place.column], shape.overwrites ? Poison() : addend->poison(i)})
      product.result->add_poison(i, spread(poison, f32));
  });
}

void finish(const Step& step, const PendingProduct& product) {
  const ir::Op& op = *product.op;
  const SharedMemory& shared = step.workgroup.shared;
  const int columns = op.get<ir::Wgmma>().n;
  const Operand a = product.a ? read_registers(*product.a, op.get<ir::Wgmma>().element)
                              : read_shared(shared, a_of(product, step.wave), op);
  const Operand b = read_shared(shared, b_of(product), op);
  const Scalar type = op.get<ir::Wgmma>().element, sum_type = product.result->type();
  if (byte_size(type) == 1 && is_float(type)) return finish_short(product, a, b);

  // The sums of 32 products of i8 are exact in f32.
  std::vector<float> sums(std::int64_t{kWaveRows} * columns);
  for (int row = 0; row < kWaveRows; ++row) {
    for (int k = 0; k < depth_of(type); ++k) {
      const float factor = a.numbers[k * kWaveRows + row];
      for (int column = 0; column < columns; ++column) {
        sums[row * columns + column] += factor * b.numbers[k * columns + column];
      }
    }
  }

  const auto addend = make_sums(sum_type, step.type(op.result()).width, op);
  for (int element = 0; element < columns / 2; ++element) {
    for (int lane = 0; lane < kLanes; ++lane) {
      const auto [row, column] = place_of(lane, element);
      const int i = element * kLanes + lane;
      const float sum = sums[row * columns + column];
      addend->set_bits(i, sum_type == f32 ? std::bit_cast<std::uint32_t>(sum)
                                          : static_cast<std::uint32_t>(static_cast<std::int32_t>(sum)));
      addend->add_poison(i, a.poison[row] ? a.poison[row] : b.poison[column]);
    }
  }
  *product.result = op.get<ir::Wgmma>().overwrites
                        ? std::move(*addend)
                        : compute(ir::Opcode::add, sum_type, {addend, product.accumulator}, addend->axes());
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
  const auto is_byte = [](Scalar type) { return type == Scalar::e4m3 || type == Scalar::e5m2; };
  const Scalar b_element = shape.b_element.value_or(shape.element);
  const bool is_short = is_byte(shape.element);
  ensure(shape.n >= 8 && shape.n <= kMostColumns && shape.n % 8 == 0 &&
             (shape.element == Scalar::i8 ? b_element == Scalar::i8 && !shape.a.transposed &&
                                                !shape.b.transposed && (shape.n <= 32 || shape.n % 16 == 0)
              : is_short ? is_byte(b_element) && !shape.a.transposed && !shape.b.transposed
                         : (shape.element == bf16 || shape.element == f16) && b_element == shape.element) &&
             step.type(op.operands[0]).width >= shape.n / 2 && op.indices.size() == (a_in_registers ? 1 : 2),
         "no wgmma has this form");
  Interpreter& interpreter = step.wave.interpreter;
  ProductQueue& queue = step.wave.products;
  const auto address = [&](const Expr& index) {
    return interpreter.uniform_index(index, "an address") * kChunkBytes;
  };
  PendingProduct product{
      .op = &op,
      .group = queue.committed + 1,
      .accumulator = interpreter.slot(op.operands[0]).value,
      .a = a_in_registers ? step.elements(1, op.operands.size() - 1) : nullptr,
      .a_address = a_in_registers ? 0 : address(op.indices.front()),
      .b_address = address(op.indices.back()),
      .writers = fenced_writers(step),
      .result = make_sums(shape.element == Scalar::i8 ? i32 : f32, step.type(op.result()).width, op)};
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
