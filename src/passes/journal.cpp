#include "passes/journal.h"

#include <algorithm>

#include "passes/workspaces.h"
#include "support/error.h"
#include "support/sizes.h"

namespace swell::passes {
namespace {

using ir::Opcode;
using ir::ValueId;

/// Those of the widest access.
constexpr std::int64_t kAlignmentWords = 4;

}  // namespace

int add_log(ir::Function& function, ir::Log log) {
  const ir::Probe& probe = function.probes[log.probe];
  if (std::ssize(function.logs) == ir::kMostLogs) {
    fail_at(probe.location, "the kernel prints or checks bounds in more than {} places; use a loop",
            ir::kMostLogs);
  }
  if (function.logs.empty())
    add_workspace(function, ir::Buffer::Use::journal, "journal", Scalar::u32, 2 * ir::kMostLogs);
  if (log.records > 0) {
    log.key_words = round_up(2 * static_cast<std::int64_t>(probe.keys()), kAlignmentWords);
    log.run_words = round_up(std::ssize(log.offsets) * probe.element_words() + 1, kAlignmentWords);
  }
  Expr& words = function.buffers[journal_of(function)].shape.front();
  log.first_word = words.constant();
  words = words + log.records * log.record_words();
  function.logs.push_back(std::move(log));
  return static_cast<int>(function.logs.size() - 1);
}

int journal_of(const ir::Function& function) {
  return static_cast<int>(std::ranges::find(function.buffers, ir::Buffer::Use::journal, &ir::Buffer::use) -
                          function.buffers.begin());
}

Expr journal_address(const ir::Function& function, const Expr& word) {
  return function.address_of(journal_of(function)) + word * byte_size(Scalar::u32);
}

std::vector<ValueId> words_of(ir::Builder& builder, ValueId value) {
  const ir::Type type = builder.function().type(value);
  const auto as = [&](Opcode code, ValueId source, Scalar element) {
    if (builder.function().type(source).element == element) return source;
    return builder.add({code, {source}}, {element, type.axes});
  };
  const int bytes = byte_size(type.element);
  if (bytes == 8) {
    const ValueId high = builder.compute(Opcode::shift_right, {value, builder.constant({type.element}, 32)});
    return {as(Opcode::cast, value, Scalar::u32), as(Opcode::cast, high, Scalar::u32)};
  }
  if (type.element != Scalar::boolean)
    value = as(Opcode::bitcast, value, bytes == 1 ? Scalar::u8 : bytes == 2 ? Scalar::u16 : Scalar::u32);
  return {as(Opcode::cast, value, Scalar::u32)};
}

std::string_view authors_word(const ir::Function& function, const ir::Op& op) {
  const auto is_here = [&](const ir::Probe& probe) {
    return probe.kind == ir::Probe::Kind::print && same_line(probe.location, op.location);
  };
  return std::ranges::any_of(function.probes, is_here) ? "print" : ir::info(op.code).name;
}

ValueId violates(ir::Builder& builder, const std::vector<Expr>& conditions, ValueId mask,
                 const std::vector<ir::Axis>& axes) {
  const ir::Type type{Scalar::boolean, axes};
  const ValueId holds = builder.add({.code = Opcode::test, .indices = conditions}, type);
  const ValueId fails = builder.compute(Opcode::bit_xor, {holds, builder.constant({Scalar::boolean}, 1)});
  return mask == ir::kNoValue ? fails : builder.compute(Opcode::bit_and, {fails, mask});
}

}  // namespace swell::passes
