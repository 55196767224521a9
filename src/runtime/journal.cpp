#include "runtime/journal.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <exception>

#include "passes/journal.h"
#include "runtime/bounds_report.h"
#include "runtime/printed.h"
#include "support/error.h"

namespace swell::runtime {
namespace {

constexpr std::int64_t kWordBytes = sizeof(std::uint32_t);

std::int64_t joined(const std::uint32_t* halves) {
  return static_cast<std::int64_t>(std::uint64_t{halves[1]} << 32 | halves[0]);
}

/// On a GPU only the logs' pairs are zero, since there every run that has a ticket is completed.
std::shared_ptr<void> allocate_journal(const Executor& executor, const ir::Function& function,
                                       std::int64_t words) {
  if (executor.is_host) {
    const std::shared_ptr<void> memory(std::calloc(words, kWordBytes), std::free);
    if (memory == nullptr)
      fail("could not allocate {} bytes for what '{}' prints; lower the capacities", words * kWordBytes,
           function.name);
    return memory;
  }
  const std::shared_ptr<void> memory = executor.allocate(words * kWordBytes);
  const std::vector<std::uint32_t> zeros(2 * function.logs.size());
  executor.copy_in(memory.get(), zeros.data(), std::ssize(zeros) * kWordBytes);
  return memory;
}

Journal read_journal(const Executor& executor, const ir::Function& function, const void* memory) {
  const auto fetch = [&](std::int64_t first, std::int64_t count) {
    std::vector<std::uint32_t> words(count);
    if (count > 0)
      executor.copy_out(words.data(), static_cast<const std::uint32_t*>(memory) + first, count * kWordBytes);
    return words;
  };
  const std::vector<std::uint32_t> pairs = fetch(0, 2 * std::ssize(function.logs));
  Journal journal(function.logs.size());
  for (std::size_t i = 0; i < journal.size(); ++i) {
    const ir::Log& log = function.logs[i];
    if (function.probes[log.probe].kind == ir::Probe::Kind::address) {
      journal[i].finding = joined(&pairs[2 * i]);
    } else if (joined(&pairs[2 * i]) != 0) {
      journal[i].tickets = std::int64_t{pairs[2 * i + 1]} + 1;
      journal[i].words =
          fetch(log.first_word, std::min(journal[i].tickets, log.records) * log.record_words());
    }
  }
  return journal;
}

}  // namespace

void for_each_run(const ir::Function& function, const Journal& journal, std::size_t log,
                  const std::function<void(const Run&)>& visit) {
  const ir::Log& form = function.logs[log];
  const ir::Probe& probe = function.probes[form.probe];
  const std::vector<std::uint32_t>& words = journal[log].words;
  for (std::size_t record = 0; record < words.size(); record += form.record_words()) {
    std::vector<std::int64_t> keys(probe.keys());
    for (std::size_t key = 0; key < keys.size(); ++key) keys[key] = joined(&words[record + 2 * key]);
    for (int lane = 0; lane < form.lanes; ++lane) {
      const std::uint32_t* run = &words[record + form.key_words + lane * form.run_words];
      const std::int64_t mark = run[form.offsets.size() * probe.element_words()];
      if (mark != 0) visit({keys, mark - 1, run});
    }
  }
}

std::vector<std::int64_t> order_of(const ir::Function& function, const ir::Probe& probe,
                                   std::span<const std::int64_t> keys) {
  std::vector<std::int64_t> order;
  keys = keys.subspan(probe.axes.size());
  for (std::size_t i = 0; i < probe.origins.size(); ++i) {
    if (function.dimensions[probe.origins[i]].on_grid) order.push_back(keys[i]);
  }
  keys = keys.subspan(probe.origins.size());
  for (std::size_t i = 0; i < keys.size(); ++i) order.insert(order.end(), {probe.places[i], keys[i]});
  order.push_back(probe.places.back());
  return order;
}

std::string why_journal(const ir::Function& function) {
  const auto print = std::ranges::find(function.probes, ir::Probe::Kind::print, &ir::Probe::kind);
  if (print != function.probes.end())
    return fmt::format("it prints at {}; take that out", to_string(print->location));
  return "it checks bounds; compile it without check_bounds and SWELL_CHECK_BOUNDS";
}

void launch_with_journal(const Executor& executor, const Program& program, Call call, Stream stream) {
  const ir::Function& function = program.function();
  if (executor.is_capturing(stream)) {
    fail("the kernel '{}' cannot be captured in a graph, since its launch waits for it: {}", function.name,
         why_journal(function));
  }
  const int buffer = passes::journal_of(function);
  const std::int64_t words = function.buffers[buffer].shape.front().constant();
  const std::shared_ptr<void> memory = allocate_journal(executor, function, words);
  call.launch.buffers[buffer] = {memory.get(), Scalar::u32, {words}, {1}};
  for (std::size_t i = 0; i < function.parameters.size(); ++i) {
    if (function.parameters[i].kind == ir::Parameter::Kind::address &&
        function.parameters[i].subject == buffer)
      call.launch.parameters[i] = std::bit_cast<std::int64_t>(memory.get());
  }
  try {
    executor.launch(program, call, stream);
  } catch (const Error&) {
    // What led up to a simulator's fault is what its author wants to see.
    if (executor.is_host) deliver_prints(function, read_journal(executor, function, memory.get()), false);
    throw;
  }
  const Journal journal = read_journal(executor, function, memory.get());
  const std::optional<Error> loss = deliver_prints(function, journal, true);
  report_bounds(program, call, journal);
  if (loss) throw Error(*loss);
}

}  // namespace swell::runtime
