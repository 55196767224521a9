// Operations that move numbers among a wave's registers.
#include <algorithm>

#include "sim/sm90/operations.h"

namespace swell::sim::sm90 {
namespace {

/// Defines the result by which number of `source` each of its numbers is.
template <class Position>
void define_permuted(const Step& step, const Elements& source, Position position) {
  const auto result = make_registers(source.type(), step.type(step.op.result()).width);
  for (std::int64_t i = 0; i < result->size(); ++i) {
    result->set_bits(i, source.bits(position(i)));
    result->add_poison(i, source.poison(position(i)));
  }
  step.wave.interpreter.define(result);
}

/// Defines the result as the bits of each lane's numbers, in elements of another size.
void define_regrouped(const Step& step, const Value& source) {
  const ir::Type& type = step.type(step.op.result());
  const auto result = make_registers(type.element, type.width);
  const std::int64_t from_bits = byte_size(source->type()) * 8L, to_bits = byte_size(type.element) * 8L;
  ensure(source->size() * from_bits == result->size() * to_bits, "bitcast changes a value's size");
  const std::int64_t piece_bits = std::min(from_bits, to_bits);
  const std::uint64_t piece_mask = (std::uint64_t{1} << piece_bits) - 1;
  for (std::int64_t i = 0; i < result->size(); ++i) {
    Number number;
    for (std::int64_t filled = 0; filled < to_bits; filled += piece_bits) {
      const std::int64_t bit = i / kLanes * to_bits + filled;
      const std::int64_t from = bit / from_bits * kLanes + i % kLanes, shift = bit % from_bits;
      number.bits |= (source->bits(from) >> shift & piece_mask) << filled;
      const Poison poison = source->poison(from);
      if (const std::uint64_t bits = poison.bits >> shift % 32 & piece_mask) {
        number.poison =
            result->is_wide()
                ? spread(poison, type.element)
                : Poison{number.poison.bits | static_cast<std::uint32_t>(bits << filled), poison.read};
      }
    }
    result->set_bits(i, number.bits);
    result->add_poison(i, number.poison);
  }
  step.wave.interpreter.define(result);
}

}  // namespace

void hardware(const Step& step) {
  Interpreter& interpreter = step.wave.interpreter;
  switch (step.op.get<ir::Hardware>()) {
    case ir::Hardware::wave: interpreter.define(scalar(i32, step.wave.number)); break;
    case ir::Hardware::workgroup: interpreter.define(scalar(i32, step.workgroup.number)); break;
    case ir::Hardware::workgroup_count: interpreter.define(scalar(i32, step.cluster.workgroup_count)); break;
    case ir::Hardware::lane: {
      const auto lanes = make_registers(i32, 1);
      for (int lane = 0; lane < kLanes; ++lane) lanes->set_bits(lane, lane);
      interpreter.define(lanes);
    }
  }
}

void elect(const Step& step) {
  const auto elected = make_registers(Scalar::boolean, 1);
  for (int lane = 0; lane < kLanes; ++lane) elected->set_bits(lane, lane == 0 ? 1 : 0);
  step.wave.interpreter.define(elected);
}

void pack(const Step& step) {
  const Value all = step.elements(0, step.op.operands.size());
  if (byte_size(all->type()) == 1) return define_regrouped(step, all);
  ensure(all->size() == std::int64_t{step.type(step.op.result()).width} * kLanes, "pack has a wrong width");
  step.wave.interpreter.define(all);
}

void extract(const Step& step) {
  const Value vector = step.elements(0, 1);
  const auto first = static_cast<std::int64_t>(step.op.get<ir::Bits>().value) * kLanes;
  ensure(first + std::int64_t{step.type(step.op.result()).width} * kLanes <= vector->size(),
         "extract is past its vector's end");
  define_permuted(step, *vector, [first](std::int64_t i) { return first + i; });
}

void shuffle(const Step& step) {
  const auto mask = static_cast<std::int64_t>(step.op.get<ir::Bits>().value);
  ensure(mask >= 0 && mask < kLanes, "shuffle's mask is no lane's number");
  define_permuted(step, *step.elements(0, 1), [mask](std::int64_t i) { return i ^ mask; });
}

void regroup(const Step& step) { define_regrouped(step, step.elements(0, 1)); }

}  // namespace swell::sim::sm90
