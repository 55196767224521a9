#include "sim/shadow.h"

#include <algorithm>

#include "sim/program.h"
#include "support/error.h"
#include "support/sizes.h"

namespace swell::sim {
namespace {

using Kind = Touch::Kind;

std::string describe(const Touch& touch) {
  const bool one_lane = !touch.asynchronous && std::has_single_bit(touch.event.lanes);
  return fmt::format("the {} by {}{}", sim::describe(*touch.op),
                     one_lane ? fmt::format("lane {} of ", std::countr_zero(touch.event.lanes)) : "",
                     name_of_wave(touch.workgroup, touch.wave));
}

}  // namespace

bool Issuer::has_acquired(const Touch& other) const {
  return std::ranges::any_of(acquisitions, [&](const Acquisition& acquisition) {
    return std::ranges::any_of(acquisition.sources,
                               [&](const Released& source) {
                                 return source.workgroup == other.workgroup &&
                                        source.clock->covers(other.event);
                               }) &&
           order.has_seen(lanes, acquisition.event);
  });
}

Shadow::Shadow(std::int64_t bytes, Scope scope) : scope_(scope), cells_(ceil_div(bytes, kCellBytes)) {}

std::optional<Race> Shadow::touch(const Touch& touch, const Issuer& issuer, std::int64_t offset,
                                  std::int64_t bytes) {
  for (const std::int64_t end = offset + bytes; offset < end;) {
    const std::int64_t first = offset % kCellBytes, count = std::min(end - offset, kCellBytes - first);
    const Record access{touch, ((1U << count) - 1) << first};
    Cell& cell = cells_[offset / kCellBytes];
    if (std::optional<Race> race = check(cell, access, issuer)) {
      race->offset += offset - first;
      return race;
    }
    record(cell, access);
    offset += count;
  }
  return std::nullopt;
}

std::optional<Race> Shadow::check(const Cell& cell, const Record& access, const Issuer& issuer) const {
  const Touch& later = access.touch;
  for (const auto& [earlier, bytes] : cell) {
    const std::uint32_t common = bytes & access.bytes;
    if (common == 0 || (earlier.kind == later.kind && later.kind != Kind::write)) continue;
    const bool ordered = scope_ == Scope::cluster || earlier.workgroup == later.workgroup
                             ? issuer.order.has_seen(issuer.lanes, earlier.event)
                             : issuer.has_acquired(earlier);
    const bool needs_fence = scope_ == Scope::cluster && later.asynchronous && !earlier.asynchronous;
    if (ordered && (!needs_fence || issuer.order.has_seen_fence_after(issuer.lanes, earlier.event))) continue;
    const int first = std::countr_zero(common);
    return Race{earlier, later, first, std::countr_one(common >> first), ordered};
  }
  return std::nullopt;
}

void Shadow::record(Cell& cell, const Record& access) const {
  const Touch& touch = access.touch;
  bool needed = true, emptied = false;
  std::optional<std::int64_t> other_workgroup;
  for (auto& [earlier, bytes] : cell) {
    if (touch.kind == Kind::write) {
      // What comes after this write comes after all that it was checked against.
      bytes &= ~access.bytes;
    } else if (earlier.kind != touch.kind) {
      continue;
    } else if (scope_ == Scope::device && earlier.workgroup != touch.workgroup) {
      // Whatever conflicts with this access races with at least one of two other workgroups'.
      if ((access.bytes & ~bytes) != 0) continue;
      if (other_workgroup && other_workgroup != earlier.workgroup) needed = false;
      other_workgroup = earlier.workgroup;
    } else if (earlier.event.component == touch.event.component && (bytes & ~access.bytes) == 0) {
      if (bytes == access.bytes && earlier.op == touch.op && earlier.event.time == touch.event.time) {
        earlier.event.lanes |= touch.event.lanes;
        needed = false;
      } else {
        earlier.event.lanes &= ~touch.event.lanes;
      }
    }
    emptied = emptied || bytes == 0 || earlier.event.lanes == 0;
  }
  if (emptied)
    std::erase_if(cell, [](const Record& old) { return old.bytes == 0 || old.touch.event.lanes == 0; });
  if (needed) cell.push_back(access);
}

std::string name_of_wave(std::int64_t workgroup, int wave) {
  return fmt::format("wave {} of workgroup {}", wave, workgroup);
}

void report_race(const Race& race, std::string_view memory) {
  std::string_view cause = "nothing orders them";
  if (race.earlier.asynchronous) cause = "no wait orders the end of the second before the first";
  if (race.lacks_fence) cause = "its lane runs no proxy_fence between the second and what orders them";
  fault_at(race.later.op->location, "race on bytes {} to {} of {}: {} conflicts with {}, and {}", race.offset,
           race.offset + race.bytes - 1, memory, describe(race.later), describe(race.earlier), cause);
}

}  // namespace swell::sim
