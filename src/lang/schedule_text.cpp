// A schedule as one line of text.
#include <fmt/format.h>

#include <array>

#include "lang/directives.h"
#include "swell/schedule.h"

namespace swell {
namespace {

std::string show(std::string_view directive, const lang::PerDim& numbers, std::string_view separator = "=") {
  std::string text;
  for (const auto& [dim, number] : numbers) {
    text += fmt::format("{}{}{}{}", text.empty() ? "" : ", ", dim, separator, number.value);
  }
  return text.empty() ? "" : fmt::format(" {}({})", directive, text);
}

std::string show(const std::vector<Work>& phase) {
  constexpr std::array<const char*, 3> kKinds = {"multiply", "copy ", "read "};
  std::string text;
  for (const Work& work : phase) {
    text += fmt::format("{}{}{}", text.empty() ? "" : ", ", kKinds[static_cast<std::size_t>(work.kind)],
                        work.tensor);
    for (const auto& [dim, number] : work.piece) text += fmt::format(" {}={}", dim.name(), number);
    if (work.ahead != 0) text += " ahead";
  }
  return fmt::format(" phase({})", text);
}

}  // namespace

std::string to_string(const Schedule& schedule) {
  const lang::Directives& directives = lang::directives_of(schedule);
  std::string text = show("tile", directives.tile) + show("waves", directives.waves) +
                     show("assume", directives.divisors, "%");
  for (const auto& [name, directive] : directives.stages) {
    const Staging& staging = directive.value;
    text += fmt::format(" stage({}, {}, ahead={}{}{}{})", name,
                        staging.into == Memory::shared ? "shared" : "registers", staging.ahead,
                        staging.by == Role::producer ? ", producer" : "",
                        staging.slots != 0 ? fmt::format(", slots={}", staging.slots) : "",
                        staging.non_temporal ? ", non_temporal" : "");
  }
  text += show("cut", directives.cut) + show("cluster", directives.cluster) + show("bands", directives.bands);
  text += show("divide", directives.divide) + show("unroll", directives.unroll);
  constexpr std::array<const char*, 5> kSplits = {"split", "split_atomic", "split_stream", "split_cluster",
                                                  "split_fill"};
  text += show(kSplits.at(static_cast<std::size_t>(directives.reduction)), directives.split);
  for (const std::vector<Work>& phase : directives.phases.value) text += show(phase);
  if (directives.instruction_rows.value != 0)
    text += fmt::format(" instruction({})", directives.instruction_rows.value);
  if (directives.interleave) text += " interleave";
  if (const auto& ratio = directives.ratio)
    text += fmt::format("({}:{}:{})", ratio->products, ratio->global, ratio->shared);
  if (directives.stagger.value) text += " stagger";
  if (directives.teams.value != 1) text += fmt::format(" teams({})", directives.teams.value);
  if (directives.dependent_launch) text += " dependent_launch";
  if (!directives.drain) text += " drain(off)";
  if (directives.prioritize_products) text += " prioritize_products";
  if (directives.spread_over_dies) text += " spread_over_dies";
  if (directives.overlap_products) text += " overlap_products";
  if (directives.defer_products) text += " defer_products";
  for (const auto& [dim, tiles] : directives.mirror) text += fmt::format(" mirror({})", dim);
  if (directives.balance) {
    const auto& [dim, lengths] = directives.balance->value;
    text += fmt::format(" balance({}{}{})", dim, lengths.empty() ? "" : ", ", fmt::join(lengths, ", "));
  }
  if (directives.persistent != 0) text += fmt::format(" persistent({})", directives.persistent);
  if (directives.accumulate != Accumulate::precise)
    text += directives.accumulate == Accumulate::fast ? " accumulate(fast)" : " accumulate(exact)";
  if (!directives.coalesce) text += " coalesce(off)";
  if (!directives.linearize) text += " linearize(off)";
  return text.empty() ? text : text.substr(1);
}

}  // namespace swell
