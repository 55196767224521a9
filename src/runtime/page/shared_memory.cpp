// Where the shared arrays lie, and the banks that the lanes of each access meet.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "ir/walk.h"
#include "runtime/page/sections.h"
#include "runtime/page/shared_accesses.h"

namespace swell::runtime::page {
namespace {

constexpr std::int64_t kBarPixels = 720, kRowPixels = 20, kBankBytes = 4, kSignalBytes = 16;

/// An array, with a copy for each slot or team.
struct Region {
  std::string name;
  std::int64_t offset = 0, bytes = 0, pitch = 0;
  int copies = 1, swizzle_bytes = 0;
};

std::vector<Region> regions_of(const ir::Function& function) {
  std::vector<Region> regions;
  ir::walk(function.body, [&](const ir::Op& op) {
    if (op.code != ir::Opcode::allocate) return;
    const ir::Placement& place = op.get<ir::Placement>();
    const ir::Value& array = function.values[op.result()];
    const int copies = place.ring >= 0 ? function.rings[place.ring].slots : function.grid.teams;
    regions.push_back({array.name.empty() ? "(exchange)" : array.name, place.offset_bytes, array.type.bytes(),
                       place.pitch_bytes, place.pitch_bytes == 0 ? 1 : copies,
                       array.type.layout.swizzle_bytes});
  });
  for (std::size_t i = 0; i < function.rings.size(); ++i) {
    const ir::Ring& ring = function.rings[i];
    if (ring.signal_offset_bytes > 0)
      regions.push_back(
          {fmt::format("(ring {}'s signals)", i), ring.signal_offset_bytes, kSignalBytes * ring.slots});
  }
  std::ranges::stable_sort(regions, {}, &Region::offset);
  return regions;
}

std::string map_table(const ir::Function& function) {
  const std::int64_t all = function.grid.shared_bytes;
  std::string html = fmt::format(
      "<table class=\"ruled\"><tr><th>array<th>offset<th>bytes<th>swizzle<th>0 to {} bytes\n", all);
  int number = 0;
  for (const Region& region : regions_of(function)) {
    html += fmt::format(
        R"(<tr><td>{}<td>{}<td>{}{}<td>{}<td><svg width="{}" height="{}" style="display:block">)",
        escaped(region.name), region.offset, region.copies > 1 ? fmt::format("{} × ", region.copies) : "",
        region.bytes, region.swizzle_bytes == 0 ? "" : std::to_string(region.swizzle_bytes), kBarPixels + 2,
        kRowPixels);
    for (int copy = 0; copy < region.copies; ++copy) {
      const std::int64_t start = region.offset + copy * region.pitch;
      html += fmt::format(
          R"(<rect x="{}" width="{}" height="{}" fill="{}" stroke="#59626e"><title>{} to {}</title></rect>)",
          start * kBarPixels / all, std::max<std::int64_t>(1, region.bytes * kBarPixels / all), kRowPixels,
          colour(number), start, start + region.bytes);
    }
    html += "</svg>\n";
    ++number;
  }
  return html + "</table>\n";
}

/// A row for each group of lanes that the chip serves together, and a column for each bank.
std::string bank_table(const SharedAccess& access, int banks) {
  const std::int64_t words = std::max<std::int64_t>(1, access.bytes / kBankBytes), together = banks / words;
  std::string html = fmt::format("<table class=\"grid\" style=\"width:{}px\"><tr><th>", 18 * (banks + 1));
  for (int bank = 0; bank < banks; ++bank) html += fmt::format("<th>{}", bank);
  for (std::int64_t first = 0; first < std::ssize(access.lanes); first += together) {
    // For each bank, the first lane that wants each of its words.
    std::vector<std::map<std::int64_t, int>> wanted(banks);
    for (std::int64_t i = first; i < std::min(first + together, std::ssize(access.lanes)); ++i) {
      for (std::int64_t word = access.offsets[i] / kBankBytes, left = words; left-- > 0; ++word)
        wanted[word % banks].emplace(word, access.lanes[i]);
    }
    html += fmt::format("\n<tr><th>{}", first / together);
    for (const std::map<std::int64_t, int>& lanes : wanted) {
      html += lanes.empty()       ? "<td>"
              : lanes.size() == 1 ? fmt::format("<td style=\"background:{}\">", colour(lanes.begin()->second))
                                  : "<td class=\"bad\">";
      for (const auto& [word, lane] : lanes) html += fmt::format("<div>{}</div>", lane);
    }
  }
  return html + "</table>\n";
}

}  // namespace

std::string shared_memory(const Program& program) {
  if (program.distributed.grid.shared_bytes == 0) return "<p>This kernel uses none.</p>\n";
  const target::Target& chip = target::find_target(program.target);
  std::string html = "<p>Arrays that overlap are in use at different times.</p>\n" +
                     map_table(program.distributed) + "<h3>Banks</h3>\n";
  // The worst of each line's accesses of one kind, and how many those are.
  std::map<std::tuple<std::string, std::string_view, int>, std::pair<SharedAccess, int>> kinds;
  for (const SharedAccess& access : shared_accesses(program.thread, chip)) {
    auto& [worst, count] = kinds[{to_string(access.location), info(access.code).name, access.bytes}];
    if (count++ == 0 || access.ways > worst.ways) worst = access;
  }
  if (kinds.empty())
    return html + "<p>No lane reads or writes it; only copies and matrix instructions do.</p>\n";
  html +=
      "<p>The lane that each bank serves, in the first wave and step, with every lane on and values from "
      "memory "
      "taken as 0. The lanes of a row are served together. Copies, and matrix instructions that read shared "
      "memory "
      "themselves, are left out.</p>\n";
  bool is_first = true;
  for (const auto& [kind, found] : kinds) {
    const auto& [worst, count] = found;
    const std::string verdict =
        worst.ways == 1 ? "no bank conflicts"
                        : fmt::format("<span class=\"bad\">{}-way bank conflicts</span>", worst.ways);
    html += details(fmt::format("{}: {} of {} bytes, the worst of {}: {}", escaped(std::get<0>(kind)),
                                std::get<1>(kind), worst.bytes, count, verdict),
                    bank_table(worst, chip.shared_banks), std::exchange(is_first, false) || worst.ways > 1);
  }
  return html;
}

}  // namespace swell::runtime::page
