#include "sim/sm90/step.h"

namespace swell::sim::sm90 {

LaneIndices Step::index(std::size_t position) const {
  const Value value = wave.interpreter.index(op.indices.at(position), {{kLaneDim, kLanes}});
  LaneIndices indices{};
  for_each_lane(on, [&](int lane) {
    const int i = value->size() == 1 ? 0 : lane;
    wave.interpreter.require_written(value->poison(i), "an address");
    indices[lane] = value->words<std::int64_t>()[i];
  });
  return indices;
}

Value Step::elements(std::size_t first, std::size_t count) const {
  std::vector<Value> parts;
  std::int64_t size = 0;
  for (std::size_t i = first; i < first + count; ++i) {
    const ir::ValueId id = op.operands.at(i);
    parts.push_back(expand(wave.interpreter.get(id), wave.interpreter.axes_of(type(id))));
    size += parts.back()->size();
  }
  if (count == 1) return parts.front();
  const auto all = make_registers(parts.at(0)->type(), size / kLanes);
  std::int64_t position = 0;
  for (const Value& part : parts) {
    for (std::int64_t i = 0; i < part->size(); ++i, ++position) {
      all->set_bits(position, part->bits(i));
      all->add_poison(position, part->poison(i));
    }
  }
  return all;
}

Touch Step::touch(Touch::Kind kind, LaneMask lanes) const {
  return {&op, wave.order.now(lanes), workgroup.number, static_cast<std::int16_t>(wave.number), kind, false};
}

Touch Step::touch_until(Touch::Kind kind, const Event& end) const {
  return {&op, end, workgroup.number, static_cast<std::int16_t>(wave.number), kind, true};
}

void Step::check_shared(std::int64_t address, std::int64_t bytes, std::int64_t alignment) const {
  if (address < 0 || address > workgroup.shared.size() - bytes) {
    fault("of {} bytes at shared address {} is outside the {} bytes of shared memory", bytes, address,
          workgroup.shared.size());
  }
  if (address % alignment != 0) fault("at shared address {} is not aligned to {} bytes", address, alignment);
}

void Step::record_shared(Workgroup& owner, const Touch& touch, LaneMask issuers, std::int64_t address,
                         std::int64_t bytes) const {
  if (const std::optional<Race> race = owner.shadow.touch(touch, {wave.order, issuers}, address, bytes)) {
    report_race(*race, fmt::format("workgroup {}'s shared memory", owner.number));
  }
}

Workgroup& Step::peer(std::int64_t rank) const {
  if (rank < 0 || rank >= std::ssize(cluster.workgroups)) {
    fault("names rank {} in a cluster of {}", rank, cluster.workgroups.size());
  }
  Workgroup& other = cluster.workgroups[rank];
  if (other.exited) fault("signals workgroup {} after its exit", other.number);
  return other;
}

std::shared_ptr<Elements> make_registers(Scalar element, std::int64_t width) {
  const ir::Axis lanes{kLaneDim, kLanes};
  return std::make_shared<Elements>(element, width == 1 ? Axes{lanes} : Axes{{kVectorDim, width}, lanes});
}

void oblige(Workgroup& workgroup, const Touch& touch) {
  workgroup.obligations[touch.event.component + std::countr_zero(touch.event.lanes)] = touch;
}

}  // namespace swell::sim::sm90
