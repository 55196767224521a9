// When each ring's slots are filled and read, and what one step of each loop does.

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "ir/walk.h"
#include "runtime/page/sections.h"

namespace swell::runtime::page {
namespace {

using ir::Opcode;

/// The columns of a step's table, and their classes in the style sheet.
enum class Track : std::uint8_t { copy, wait, read, vector, matrix, write };
constexpr std::array kTracks = {"copy", "wait", "read", "vector", "matrix", "write"};

struct Event {
  Track track = Track::vector;
  std::string text;
  Location location;
  int count = 1;
};

/// The names of the arrays in a ring.
std::string arrays_of(const ir::Function& function, int ring) {
  std::vector<std::string> names;
  ir::walk(function.body, [&](const ir::Op& op) {
    if (op.code != Opcode::allocate || op.get<ir::Placement>().ring != ring) return;
    const std::string& name = function.values[op.result()].name;
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  });
  return fmt::format("{}", fmt::join(names, ", "));
}

std::optional<Event> ring_event(const ir::Function& function, const ir::Op& op) {
  if (op.code == Opcode::take) return std::nullopt;
  const ir::RingUse& use = op.get<ir::RingUse>();
  const char* const what = op.code == Opcode::acquire        ? "until a slot is free"
                           : op.code == Opcode::wait_copy_in ? "until the slot is full"
                           : op.code == Opcode::drain        ? "drain"
                           : use.previous                    ? "release the slot before"
                                                             : "release the slot";
  return Event{Track::wait, fmt::format("{} (ring {}: {})", what, use.ring, arrays_of(function, use.ring))};
}

std::optional<Event> event_of(const ir::Function& function, const ir::Op& op) {
  const std::string name(info(op.code).name);
  if (std::holds_alternative<ir::RingUse>(op.attribute)) return ring_event(function, op);
  if (const auto* copy = std::get_if<ir::Copy>(&op.attribute)) {
    return Event{Track::copy, fmt::format("{} {} {}", op.code == Opcode::copy_in ? "fetch" : "send",
                                          function.buffers[copy->buffer].name, fmt::join(copy->box, "×"))};
  }
  if (const auto* access = std::get_if<ir::Access>(&op.attribute)) {
    const std::string memory = access->buffer == ir::kSharedMemory
                                   ? "shared " + function.values[op.operands.front()].name
                                   : function.buffers[access->buffer].name;
    return Event{op.code == Opcode::load ? Track::read : Track::write, name + " " + memory};
  }
  if (const auto* pending = std::get_if<ir::Pending>(&op.attribute)) {
    return Event{Track::wait, fmt::format("until {} {} in flight", pending->groups,
                                          op.code == Opcode::wait_products ? "product(s)" : "copies")};
  }
  if (op.code == Opcode::mma) return Event{Track::matrix, "multiply"};
  if (op.code == Opcode::barrier) {
    using Turn = ir::Barrier::Turn;
    const Turn turn = op.get<ir::Barrier>().turn;
    return Event{Track::wait, turn == Turn::none   ? name
                              : turn == Turn::wait ? "until its turn"
                                                   : "pass the turn"};
  }
  if (op.code == Opcode::wait_copy_out) return Event{Track::wait, "until the copies out have read"};
  if (op.code == Opcode::phase) return Event{Track::wait, "end of a phase"};
  if (op.results.empty() || !op.regions.empty() || op.operands.empty() ||
      function.type(op.result()).axes.empty() || function.type(op.result()).kind != ir::Type::Kind::tile) {
    return std::nullopt;
  }
  return Event{Track::vector,
               op.code == Opcode::reduce || op.code == Opcode::join ? name : "operation on a tile"};
}

std::string step_table(const ir::Function& function, const ir::Block& block) {
  std::vector<Event> events;
  ir::walk(block, [&](const ir::Op& op) {
    std::optional<Event> event = event_of(function, op);
    if (!event) return;
    event->location = op.location;
    if (!events.empty() && events.back().text == event->text &&
        events.back().location.line == op.location.line) {
      ++events.back().count;
    } else {
      events.push_back(*event);
    }
  });
  std::string html = "<div class=\"scroll\"><table class=\"ruled\"><tr><th>time ↓";
  for (const char* track : kTracks) html += fmt::format("<th>{}", track);
  html += "<th>source\n";
  int order = 0;
  for (const Event& event : events) {
    html += fmt::format("<tr><td class=\"faint\">{}", ++order);
    for (std::size_t track = 0; track < kTracks.size(); ++track) {
      html += track != static_cast<std::size_t>(event.track)
                  ? "<td>"
                  : fmt::format("<td class=\"{}\">{}{}", kTracks.at(track), escaped(event.text),
                                event.count > 1 ? fmt::format(" ({} times)", event.count) : "");
    }
    html += fmt::format("<td class=\"faint\">{}\n", escaped(to_string(event.location)));
  }
  return html + "</table></div>\n";
}

/// A table for each loop with no loop inside. That of a role's first is open.
void add_loops(const ir::Function& function, const ir::Block& block, const std::string& role,
               std::string& html) {
  for (const ir::Op& op : block.ops) {
    if (std::holds_alternative<ir::Roles>(op.attribute)) {
      add_loops(function, op.regions[0], "The waves that compute", html);
      add_loops(function, op.regions[1], "The producer", html);
    } else if (op.code == Opcode::loop && !ir::contains(op.regions[0], Opcode::loop)) {
      const ir::Loop& loop = op.get<ir::Loop>();
      const std::string along = loop.over_grid  ? " over the grid"
                                : loop.dim >= 0 ? " over " + function.dimensions[loop.dim].name
                                                : "";
      html += details(
          fmt::format("{}: {} of the loop{}{}", role, loop.is_tail ? "the ragged last step" : "one step",
                      escaped(along), loop.staggered ? "; half of them run one barrier behind" : ""),
          step_table(function, op.regions[0]), html.find("<summary>" + role) == std::string::npos);
    } else {
      for (const ir::Block& region : op.regions) add_loops(function, region, role, html);
    }
  }
}

/// A row for each slot, and a column for each step.
std::string ring_table(const ir::Function& function, int number) {
  const ir::Ring& ring = function.rings[number];
  // A producer waits for nothing but a free slot.
  const int ahead = ring.by_producer ? ring.slots - 1 : ring.ahead;
  const int steps = std::max(6, ring.slots + 2);
  std::string html = fmt::format("<h3>Ring {}: {}, in {} slot(s), filled {} {} step(s) ahead</h3>\n", number,
                                 escaped(arrays_of(function, number)), ring.slots,
                                 ring.by_producer ? "by the producer, about" : "by all waves,", ahead);
  html += "<table class=\"ruled\"><tr><th>time →";
  for (int step = -ahead; step < steps; ++step)
    html += step < 0 ? "<th>before" : fmt::format("<th>step {}", step);
  for (int slot = 0; slot < ring.slots; ++slot) {
    html += fmt::format("\n<tr><th>slot {}", slot);
    for (int step = -ahead; step < steps; ++step) {
      html += "<td>";
      for (int tile = slot; tile <= step + ahead; tile += ring.slots) {
        const int read = tile - ring.read_ahead;
        if (step == tile - ahead) html += fmt::format("<div class=\"copy\">fetch {}</div>", tile);
        if (step > tile - ahead && step < read) html += "<div class=\"flight\">&nbsp;</div>";
        if (step == read) html += fmt::format("<div class=\"read\">read {}</div>", tile);
      }
    }
  }
  return html + "</table>\n";
}

}  // namespace

std::string pipeline(const Program& program) {
  const ir::Function& function = program.distributed;
  std::string html = "<p>These show the order of the work, not how long it takes.</p>\n";
  for (int ring = 0; ring < std::ssize(function.rings); ++ring) html += ring_table(function, ring);
  std::string loops;
  add_loops(function, function.body, "Every wave", loops);
  if (loops.empty())
    loops = details("Every wave: the whole kernel", step_table(function, function.body), true);
  return html + "<h3>In program order, with both sides of each branch</h3>\n" + loops;
}

}  // namespace swell::runtime::page
