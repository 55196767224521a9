#include "passes/lower_records.h"

#include <algorithm>
#include <numeric>

#include "index/condition.h"
#include "passes/journal.h"

namespace swell::passes {
namespace {

using ir::Opcode;
using ir::ValueId;
using layout::Level;
using Values = std::vector<ValueId>;

/// Emits the accesses to one log, in tile IR or in thread IR.
class LogWriter {
 public:
  LogWriter(ir::Builder& builder, ir::Log log, bool on_tiles)
      : builder_(builder),
        function_(builder.function()),
        number_(add_log(function_, std::move(log))),
        log_(function_.logs.back()),
        on_tiles_(on_tiles) {}

  /// Zero where `on` is false.
  ValueId take_ticket(ValueId on) {
    const auto update = [&](int word, ValueId value, ir::Update how) {
      ir::Op op = access(Opcode::atomic_add, 2 * number_ + word, value, on);
      op.get<ir::Access>().update = how;
      return builder_.add(std::move(op), {Scalar::u32});
    };
    const ValueId ticket = update(0, builder_.constant({Scalar::u32}, 1), ir::Update::add);
    // The count may wrap.
    update(1, ticket, ir::Update::maximum);
    return ticket;
  }

  /// Starts the ticket's record, where `on` holds and the log has room. Lane 0 writes the keys.
  void open(ValueId ticket, ValueId on, const Expr& lane, std::span<const Expr> keys) {
    const Expr number = function_.symbol(ticket);
    on_ = builder_.compute(Opcode::bit_and, {on, builder_.test({log_.records - 1 - number})});
    Expr word = log_.first_word + number * log_.record_words();
    run_ = word + log_.key_words + lane * log_.run_words;
    const ValueId leads = builder_.compute(Opcode::bit_and, {on_, builder_.test({-lane})});
    for (const Expr& key : keys) {
      for (const ValueId half : words_of(builder_, builder_.index(key, Scalar::i64))) {
        builder_.add(access(Opcode::store, word, half, leads));
        word = word + 1;
      }
    }
  }

  /// Writes a word of the lane's run.
  void write(const Expr& word, ValueId value) {
    builder_.add(access(Opcode::store, run_ + word, value, on_));
  }

 private:
  ir::Op access(Opcode code, const Expr& word, ValueId value, ValueId on) const {
    const int journal = journal_of(function_);
    // No site of the kernel's own is negative.
    ir::Op op{code, {value}, {word}, ir::Access{.buffer = journal, .site = -1 - number_}, {}, on};
    if (on_tiles_) {
      op.operands.insert(op.operands.begin(), function_.buffers[journal].value);
    } else {
      op.indices = {journal_address(function_, word)};
    }
    return op;
  }

  ir::Builder& builder_;
  ir::Function& function_;
  int number_;
  ir::Log log_;
  bool on_tiles_;
  ValueId on_ = ir::kNoValue;
  Expr run_;
};

int probe_of(const ir::Op& op) { return static_cast<int>(op.get<ir::Bits>().value); }

std::vector<Expr> keys_of(const ir::Op& op) { return {op.indices.begin() + 1, op.indices.end()}; }

/// By register: how far its element's number is from that of the thread's first.
std::vector<std::int64_t> offsets_of(ThreadBuilder& builder, const ir::Op& op, const ir::Layout& whole) {
  const Expr first = builder.at(op.indices.front(), whole);
  std::vector<std::int64_t> offsets(layout::count(whole, Level::registers));
  for (std::int64_t number = 0; number < std::ssize(offsets); ++number)
    offsets[number] = (builder.at(op.indices.front(), whole, number) - first).constant();
  return offsets;
}

void lower_print(ThreadBuilder& builder, const ir::Op& op, const ir::Layout& whole) {
  const ir::Function& function = builder.function();
  int waves = 1;
  for (const layout::Digit& digit : whole.digits) {
    if (digit.level == Level::wave && digit.dim != layout::kCopy) waves *= static_cast<int>(digit.count);
  }
  LogWriter log(builder,
                {.probe = probe_of(op),
                 .records = function.probes[probe_of(op)].capacity * waves,
                 .lanes = function.grid.lanes,
                 .records_per_tile = op.indices.front().constant() == 0 ? waves : 0,
                 .offsets = offsets_of(builder, op, whole)},
                false);
  std::vector<Expr> guards = builder.at(op.guards);
  guards.push_back(whole.empty() ? -builder.wave() : -builder.coordinate(whole, Level::wave, layout::kCopy));
  const ValueId on = builder.test(guards);
  ValueId ticket = log.take_ticket(builder.compute(Opcode::bit_and, {on, builder.test({-builder.lane()})}));
  for (std::uint64_t bit = 1; bit < static_cast<std::uint64_t>(function.grid.lanes); bit *= 2) {
    const ValueId other = builder.add({Opcode::shuffle, {ticket}, {}, ir::Bits{bit}}, {Scalar::u32});
    ticket = builder.compute(Opcode::bit_or, {ticket, other});
  }
  log.open(ticket, on, builder.lane(), builder.at(keys_of(op)));
  std::int64_t word = 0;
  for (std::int64_t number = 0; number < layout::count(whole, Level::registers); ++number) {
    for (const ValueId words : op.operands) log.write(word++, builder.element_for(words, whole, number));
  }
  log.write(word, builder.index(builder.at(op.indices.front(), whole) + 1, Scalar::u32));
}

/// Of the elements that are on, each thread records its first.
void lower_check(ThreadBuilder& builder, const ir::Op& op, const ir::Layout& whole) {
  const std::vector<std::int64_t> offsets = offsets_of(builder, op, whole);
  std::vector<std::int64_t> last_first(offsets.size());
  std::iota(last_first.begin(), last_first.end(), 0);
  std::ranges::sort(last_first, std::greater(), [&](std::int64_t number) { return offsets[number]; });
  Values run(op.operands.size() + 1, builder.constant({Scalar::u32}, 0));
  for (const std::int64_t number : last_first) {
    const ValueId on = builder.compute(
        Opcode::bit_and, {builder.test(index::simplify_conditions(builder.at(op.guards, whole, number))),
                          builder.element_for(op.mask, whole, number)});
    for (std::size_t word = 0; word < run.size(); ++word) {
      const ValueId own = word < op.operands.size()
                              ? builder.element_for(op.operands[word], whole, number)
                              : builder.index(builder.at(op.indices.front(), whole, number) + 1, Scalar::u32);
      run[word] = builder.add({Opcode::select, {on, own, run[word]}}, {Scalar::u32});
    }
  }
  std::vector<Expr> guards = builder.first_copy(whole);
  guards.push_back(builder.function().symbol(run.back()) - 1);
  const ValueId on = builder.test(guards);
  LogWriter log(
      builder,
      {.probe = probe_of(op), .records = builder.function().probes[probe_of(op)].capacity, .offsets = {0}},
      false);
  log.open(log.take_ticket(on), on, 0, builder.at(keys_of(op)));
  for (std::int64_t word = 0; word < std::ssize(run); ++word) log.write(word, run[word]);
}

void lower_on_tiles(ir::Builder& builder, const ir::Op& op) {
  const ir::Function& function = builder.function();
  std::vector<std::int64_t> offsets(function.type(op.operands.front()).elements());
  std::iota(offsets.begin(), offsets.end(), 0);
  LogWriter log(
      builder, {.probe = probe_of(op), .records = function.probes[probe_of(op)].capacity, .offsets = offsets},
      true);
  const ValueId on = builder.test({});
  log.open(log.take_ticket(on), on, 0, keys_of(op));
  const std::int64_t words = std::ssize(op.operands);
  for (std::int64_t word = 0; word < words; ++word)
    log.write(op.indices.front() * words + word, op.operands[word]);
  log.write(std::ssize(offsets) * words, builder.constant({Scalar::u32}, 1));
}

}  // namespace

void lower_record(ThreadBuilder& builder, const ir::Op& op) {
  const ir::Layout whole = builder.function().type(op.operands.back()).layout;
  const bool prints = builder.function().probes[probe_of(op)].kind == ir::Probe::Kind::print;
  (prints ? lower_print : lower_check)(builder, op, whole);
}

void lower_records_on_tiles(ir::Function& function) {
  ir::rewrite(function, [](ir::Op& op, ir::Builder& builder) {
    if (op.code == Opcode::record) return lower_on_tiles(builder, op);
    builder.add(std::move(op));
  });
}

}  // namespace swell::passes
