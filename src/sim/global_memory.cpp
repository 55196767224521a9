#include "sim/global_memory.h"

#include <algorithm>
#include <bit>

#include "support/error.h"

namespace swell::sim {

GlobalMemory::GlobalMemory(const Program& program) : program_(program) {
  for (const ArrayView& view : program.launch.buffers) footprints_.emplace_back(view);
  for (const Footprint& footprint : footprints_) {
    bool written = false;
    for (std::size_t i = 0; i < footprints_.size(); ++i) {
      written = written || (program.function.buffers[i].written && footprint.may_overlap(footprints_[i]));
    }
    can_race_.push_back(written);
  }
}

std::byte* GlobalMemory::locate(const Touch& touch, int buffer, std::int64_t address, std::int64_t bytes,
                                std::int64_t alignment) const {
  const ir::Buffer& declared = program_.function.buffers.at(buffer);
  const ArrayView& view = program_.launch.buffers[buffer];
  const std::int64_t offset = address - address_of(buffer);
  const auto refuse = [&](const std::string& problem) {
    fault_at(touch.op->location, "in {}, {} of {} bytes at byte {} of '{}' {}",
             name_of_wave(touch.workgroup, touch.wave), ir::info(touch.op->code).name, bytes, offset,
             declared.name, problem);
  };
  if (!footprints_[buffer].contains(address, bytes)) {
    refuse(fmt::format("is outside its elements: it is {}{} with strides {}", to_string(view.type),
                       to_string(view.shape), to_string(view.strides)));
  }
  if (address % alignment != 0) refuse(fmt::format("is not aligned to {} bytes", alignment));
  if (touch.kind != Touch::Kind::read && !declared.written) refuse("changes an input");
  return static_cast<std::byte*>(view.data) + offset;
}

void GlobalMemory::record(const Touch& touch, const Issuer& issuer, int buffer, std::int64_t address,
                          std::int64_t bytes) {
  if (!can_race_[buffer]) return;
  for (const std::int64_t end = address + bytes; address < end;) {
    const std::int64_t page = address / kPageBytes, offset = address % kPageBytes;
    const std::int64_t count = std::min(end - address, kPageBytes - offset);
    Stripe& stripe = stripes_[page % kStripes];
    const std::scoped_lock lock(stripe.mutex);
    Shadow& shadow = stripe.pages.try_emplace(page, kPageBytes, Shadow::Scope::device).first->second;
    if (std::optional<Race> race = shadow.touch(touch, issuer, offset, count)) {
      race->offset += page * kPageBytes - address_of(buffer);
      report_race(*race, fmt::format("'{}'", program_.function.buffers[buffer].name));
    }
    address += count;
  }
}

std::vector<Released> GlobalMemory::synchronize(std::int64_t address, Released own,
                                                const std::function<void()>& update) {
  const std::scoped_lock lock(released_mutex_);
  update();
  std::vector<Released> earlier = released_[address];
  released_[address].push_back(std::move(own));
  return earlier;
}

Number GlobalMemory::access_partial_sum(const ir::Op& op, std::byte* address, Scalar type,
                                        const Number& operand) {
  const std::scoped_lock lock(poison_mutex_);
  const auto found = poison_.find(address);
  const Number earlier{access_global(op, address, type, operand.bits),
                       found == poison_.end() ? Poison() : found->second};
  if (op.code == ir::Opcode::store && (operand.poison || earlier.poison)) poison_[address] = operand.poison;
  return earlier;
}

std::int64_t GlobalMemory::address_of(int buffer) const {
  return std::bit_cast<std::int64_t>(program_.launch.buffers.at(buffer).data);
}

}  // namespace swell::sim
