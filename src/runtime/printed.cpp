#include "runtime/printed.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>
#include <utility>

#include "support/error.h"
#include "swell/print.h"

namespace swell {
namespace {

/// Where the thread's prints go.
struct Destination {
  std::vector<Capture*> captures;
  const std::function<void(std::string_view)>* write = nullptr;
};

Destination& destination() {
  thread_local Destination own;
  return own;
}

/// A tile whose waves' records are coming in.
struct Assembly {
  int probe = 0;
  Printed printed;
  std::vector<bool> has;
};

Assembly begin_tile(const ir::Function& function, int number, std::span<const std::int64_t> keys) {
  const ir::Probe& probe = function.probes[number];
  Printed printed{probe.label, probe.location};
  Shape extents;
  auto key = keys.begin();
  for (const ir::Axis& axis : probe.axes) {
    printed.dims.emplace_back(function.dimensions[axis.dim].name);
    extents.push_back(*key++);
  }
  for (const int dim : probe.origins) printed.origin.push_back({Dim(function.dimensions[dim].name), *key++});
  printed.steps.assign(key, keys.end());
  printed.value = Array(probe.element, extents);
  const auto elements = static_cast<std::size_t>(printed.value.size());
  return {number, std::move(printed), std::vector<bool>(elements)};
}

/// Where an element of the whole tile lies among those that exist, if it is one of them.
std::optional<std::int64_t> place_of(std::int64_t number, const ir::Probe& probe, const Shape& extents) {
  std::int64_t place = 0, stride = 1;
  for (std::size_t axis = extents.size(); axis-- > 0;) {
    const std::int64_t position = number % probe.axes[axis].extent;
    if (position >= extents[axis]) return std::nullopt;
    place += position * std::exchange(stride, stride * extents[axis]);
    number /= probe.axes[axis].extent;
  }
  return place;
}

/// In the order in which they are shown.
using Assemblies = std::map<std::vector<std::int64_t>, Assembly>;

void add_log(const ir::Function& function, const runtime::Journal& journal, std::size_t number,
             Assemblies& tiles) {
  const ir::Log& log = function.logs[number];
  const ir::Probe& probe = function.probes[log.probe];
  const int bytes = byte_size(probe.element);
  runtime::for_each_run(function, journal, number, [&](const runtime::Run& run) {
    const auto [entry, is_new] = tiles.try_emplace(runtime::order_of(function, probe, run.keys));
    Assembly& tile = entry->second;
    if (is_new) tile = begin_tile(function, log.probe, run.keys);
    Array& value = tile.printed.value;
    for (std::size_t i = 0; i < log.offsets.size(); ++i) {
      const std::optional<std::int64_t> place = place_of(run.first + log.offsets[i], probe, value.shape());
      if (!place) continue;
      std::memcpy(&value.bytes()[*place * bytes], run.words + i * probe.element_words(), bytes);
      tile.has[*place] = true;
    }
  });
}

void write_text(const std::string& text) {
  if (text.empty()) return;
  if (destination().write != nullptr) return (*destination().write)(text);
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    fail("could not write what the kernel printed to standard output");
}

}  // namespace

Capture::Capture() { destination().captures.push_back(this); }
Capture::~Capture() { std::erase(destination().captures, this); }

std::optional<Error> runtime::deliver_prints(const ir::Function& function, const Journal& journal,
                                             bool has_ended) {
  Assemblies tiles;
  std::vector<std::int64_t> ran(function.probes.size()), kept(ran.size());
  for (std::size_t number = 0; number < journal.size(); ++number) {
    const ir::Log& log = function.logs[number];
    if (function.probes[log.probe].kind != ir::Probe::Kind::print) continue;
    add_log(function, journal, number, tiles);
    if (log.records_per_tile != 0) ran[log.probe] += journal[number].tickets / log.records_per_tile;
  }
  Capture* const capture = destination().captures.empty() ? nullptr : destination().captures.back();
  std::string text;
  for (auto& [order, tile] : tiles) {
    const bool whole = std::ranges::find(tile.has, false) == tile.has.end();
    if (!whole || kept[tile.probe] == function.probes[tile.probe].capacity) continue;
    ++kept[tile.probe];
    if (capture != nullptr) {
      capture->printed.push_back(std::move(tile.printed));
    } else {
      text += to_string(tile.printed);
    }
  }
  std::optional<Error> loss;
  for (std::size_t number = 0; number < ran.size(); ++number) {
    const ir::Probe& probe = function.probes[number];
    if (ran[number] <= probe.capacity) {
      ensure(!has_ended || kept[number] == ran[number], "a printed tile that had room did not arrive whole");
      continue;
    }
    const Error error(Error::Kind::bad_input,
                      fmt::format("print '{}' ran {} times, past its capacity of {}, and {} of those are "
                                  "missing; raise its capacity, or put it under `when`",
                                  probe.label, ran[number], probe.capacity, ran[number] - kept[number]),
                      probe.location);
    if (capture == nullptr) text += fmt::format("{}\n", error.what());
    if (capture != nullptr && !loss) loss = error;
  }
  write_text(text);
  return loss;
}

void runtime::redirect_prints(const std::function<void(std::string_view)>& write,
                              const std::function<void()>& work) {
  const auto* const outer = std::exchange(destination().write, &write);
  try {
    work();
  } catch (...) {
    destination().write = outer;
    throw;
  }
  destination().write = outer;
}

}  // namespace swell
