// Loads, stores, atomics and direct copies.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

#include "backend/direct/floats.h"
#include "backend/direct/integers.h"
#include "backend/direct/selector.h"

namespace swell::backend::direct {
namespace {

using ir::Opcode;

// The last word of a buffer descriptor: 32-bit data, checked against the extent in bytes.
constexpr std::uint32_t kDescriptorFlags = 0x27000;

/// The ends of the mnemonics for 1, 2, 4, 8 and 16 bytes.
struct Widths {
  const char *global_load, *global_store, *shared_load, *shared_store;
};
constexpr auto kWidths = std::to_array<Widths>({
    {"ubyte", "byte", "u8", "b8"},
    {"ushort", "short", "u16", "b16"},
    {"dword", "dword", "b32", "b32"},
    {"dwordx2", "dwordx2", "b64", "b64"},
    {"dwordx4", "dwordx4", "b128", "b128"},
});

/// In the order of ir::Update. With no suffix, signed and unsigned numbers have an instruction each.
struct UpdateNames {
  const char *global, *shared, *shared_suffix;
};
constexpr auto kUpdates = std::to_array<UpdateNames>({
    {"add", "add", "_u32"},
    {"min", "min", ""},
    {"max", "max", ""},
    {"and", "and", "_b32"},
    {"or", "or", "_b32"},
    {"xor", "xor", "_b32"},
    {"swap", "wrxchg", "_b32"},
});

const Widths& widths_of(int bytes) { return kWidths.at(std::countr_zero(static_cast<unsigned>(bytes))); }

Operand in_either_file(Operand operand) {
  operand.either_file = true;
  return operand;
}

/// The operands that name a place in memory, and the modifiers that go with them.
struct Address {
  Operands sources;
  std::string modifiers;
};

class AccessSelector {
 public:
  AccessSelector(Selector& selector, const ir::Op& op)
      : selector_(selector), out_(selector.out), op_(op), access_(op.get<ir::Access>()) {}

  void select() {
    if (op_.code == Opcode::direct_load) return direct_copy();
    const ir::Type& type = selector_.type(op_.code == Opcode::load ? op_.result() : op_.operands.front());
    const int bytes = byte_size(type.element) * type.width;
    if (access_.synchronizes) return synchronizing_atomic(type);
    if (op_.code == Opcode::atomic_add) return bytes == 2 ? add_half(type.element) : atomic(type);
    if (op_.code == Opcode::load) {
      selector_.define(op_.result(), load(address(), bytes, mask()));
    } else {
      const Operand data = in_either_file(out_.tuple(selector_.words(op_.operands.front()), File::vector));
      const Widths& widths = widths_of(bytes);
      issue(is_shared() ? fmt::format("write_{}", widths.shared_store)
                        : fmt::format("store_{}", widths.global_store),
            address(), {}, {data}, cache_policy(), mask());
    }
    if (access_.is_volatile && !is_shared()) out_.add(make("wait_global"));
  }

 private:
  bool is_shared() const { return access_.buffer == ir::kSharedMemory; }
  Operand mask() { return op_.mask == ir::kNoValue ? Operand() : selector_.word(op_.mask); }
  const char* cache_policy() const {
    return is_shared() ? "" : access_.is_volatile ? " sc0 sc1" : access_.non_temporal ? " nt" : "";
  }

  Operand descriptor() {
    const auto base =
        std::ranges::find_if(selector_.function.parameters, [&](const ir::Parameter& parameter) {
          return parameter.kind == ir::Parameter::Kind::address && parameter.subject == access_.buffer;
        });
    const Operands pointer = selector_.words(base->value);
    return out_.tuple(Operands{pointer[0], compute(out_, Alu::bit_and, pointer[1], constant(0xFFFF)),
                               selector_.word(op_.operands.back()), constant(kDescriptorFlags)},
                      File::scalar);
  }

  /// As much of the index's constant as the instruction holds.
  std::int64_t immediate() const {
    const std::int64_t whole = op_.indices.front().constant(), limit = is_shared() ? 65536 : 4096;
    return whole < 0 ? 0 : whole % limit;
  }

  Address address(std::int64_t offset) {
    const std::string modifiers = offset == 0 ? "" : fmt::format(" offset:{}", offset);
    const Operands words =
        selector_.index(op_.indices.front() - offset, is_shared() || access_.window ? 1 : 2);
    if (!access_.window) return {plain_address(words), modifiers};
    Operand shared = out_.in_scalar(selector_.index(op_.indices.back())[0]);
    if (shared.is_constant() && shared.bits > 64) shared = out_.tuple(Operands{shared}, File::scalar);
    return {{out_.in_vector(words[0]), descriptor(), shared}, " offen" + modifiers};
  }
  Address address() { return address(immediate()); }

  Operands plain_address(const Operands& words) {
    if (is_shared()) return {out_.in_vector(words[0])};
    if (words[0].is_per_lane() || words[1].is_per_lane()) return {out_.tuple(words, File::vector), Operand()};
    return {out_.in_vector(constant(0)), out_.tuple(words, File::scalar)};
  }

  /// Lanes that are off get zeros in `results`.
  void issue(const std::string& verb, Address place, const Operands& results, const Operands& data,
             const std::string& modifiers, const Operand& lanes) {
    place.sources.insert(place.sources.begin() + (access_.window ? 0 : 1), data.begin(), data.end());
    Instruction instruction = make((is_shared()      ? "ds_"
                                    : access_.window ? "buffer_"
                                                     : "global_") +
                                       verb,
                                   results, std::move(place.sources), place.modifiers + modifiers);
    instruction.masked = lanes.file != File::none;
    if (instruction.masked) {
      for (const Operand& result : results) {
        out_.copy(result, constant(0, result.count));
        instruction.sources.push_back(hidden(result));
      }
      instruction.sources.push_back(hidden(lanes));
    }
    out_.add(std::move(instruction));
  }

  Operands load(const Address& place, int bytes, const Operand& lanes) {
    const Operand result = out_.with_bits(out_.fresh(File::vector, (bytes + 3) / 4), 8 * bytes);
    const std::string verb = access_.transposed ? "read_b64_tr_b16"
                             : is_shared()      ? fmt::format("read_{}", widths_of(bytes).shared_load)
                                                : fmt::format("load_{}", widths_of(bytes).global_load);
    issue(verb, place, {in_either_file(result)}, {}, cache_policy(), lanes);
    return words_of(result);
  }

  /// The instruction adds its immediate to both addresses, so copies that lie alike in both share one M0.
  /// amd::use_windows leaves no constant that exceeds the shared address.
  void direct_copy() {
    const Expr& target = op_.indices[1];
    const std::int64_t offset = op_.indices.front().is_constant() ? 0 : immediate();
    Address place = address(offset);
    const Operands sum = {out_.in_scalar(selector_.index(target.variable_part())[0]),
                          constant(target.constant() - offset)};
    if (std::exchange(out_.m0(), sum) != sum) {
      out_.add(sum[0].is(0) || sum[1].is(0) ? make("s_mov_b32", {kM0}, {sum[sum[0].is(0) ? 1 : 0]})
                                            : make("s_add_i32", {kM0}, out_.scalar_sources(sum)));
    }
    place.sources.push_back(hidden(kM0));
    issue(fmt::format("load_{}", widths_of(access_.lane_bytes).global_load), place, {}, {},
          std::string(cache_policy()) + " lds", {});
  }

  std::string atomic_verb(const ir::Type& type, bool returns) const {
    const auto& [global, shared, suffix] = kUpdates.at(static_cast<std::size_t>(access_.update));
    const char* pair = type.width == 2 ? "pk_" : "";
    const bool is_signed = is_signed_integer(type.element), orders = *suffix == 0;
    const std::string floats = is_float(type.element) ? fmt::format("_{}", to_string(type.element)) : "";
    if (!is_shared())
      return fmt::format("atomic_{}{}{}{}", pair, !orders ? "" : is_signed ? "s" : "u", global, floats);
    return fmt::format("{}{}{}{}", pair, shared, returns ? "_rtn" : "",
                       !floats.empty() ? floats
                       : !orders       ? suffix
                       : is_signed     ? "_i32"
                                       : "_u32");
  }

  void atomic(const ir::Type& type) {
    // Shared memory has no exchange that gives nothing.
    const bool returns = (!op_.results.empty() && selector_.is_used(op_.result())) ||
                         (is_shared() && access_.update == ir::Update::exchange);
    const std::string verb = atomic_verb(type, returns);
    const Operand data = out_.in_vector(selector_.word(op_.operands.front()));
    if (!returns) return issue(verb, address(), {}, {data}, "", mask());
    const Address place = address();
    const Operand result = out_.fresh(File::vector);
    // A buffer atomic returns the old value in the place of its data.
    if (access_.window) out_.copy(result, data);
    issue(verb, place, {access_.window ? hidden(result) : result}, {access_.window ? result : data},
          is_shared() ? "" : " sc0", mask());
    selector_.define(op_.result(), {result});
  }

  /// The dies' caches are not coherent: earlier stores are written back first, and later loads miss.
  void synchronizing_atomic(const ir::Type& type) {
    out_.add(make("buffer_wbl2", {}, {}, " sc1"));
    out_.add(make("wait_global"));
    atomic(type);
    out_.add(make("wait_global"));
    out_.add(make("buffer_inv", {}, {}, " sc1"));
  }

  /// No instruction adds 16 bits alone. Each lane swaps the word around them until none has come between.
  void add_half(Scalar type) {
    Operands words = selector_.index(op_.indices.front(), is_shared() ? 1 : 2);
    const Operand shift =
        compute(out_, Alu::shift_left, compute(out_, Alu::bit_and, words[0], constant(2)), constant(3));
    words[0] = compute(out_, Alu::bit_and, words[0], constant(~3U));
    const Address place{plain_address(words)};
    const Operand lanes = mask(), field = compute(out_, Alu::shift_left, constant(0xFFFF), shift);
    const Operand addend = widened(out_, type, selector_.word(op_.operands.front()));
    const int top = out_.new_label();
    out_.open(true);
    const Operand expected = out_.fresh(File::vector), waiting = out_.fresh(File::scalar, 2),
                  found = out_.fresh(File::vector);
    const Operand old = widened(out_, type, compute(out_, Alu::shift_right, expected, shift));
    const Operand sum = narrowed(out_, type, {compute_float(out_, Opcode::add, old, addend)});
    const Operand wanted =
        out_.vector("v_bfi_b32", {field, compute(out_, Alu::shift_left, sum, shift), expected});
    if (is_shared()) {
      issue("cmpst_rtn_b32", place, {found}, {expected, wanted}, "", waiting);
    } else {
      issue("atomic_cmpswap", place, {found}, {out_.tuple(Operands{wanted, expected}, File::vector)}, " sc0",
            waiting);
    }
    const Operand failed =
        combine(out_, Alu::bit_and, waiting, compare(out_, Relation::not_equal, false, {found}, {expected}));
    out_.copy(expected, choose(out_, failed, found, expected));
    out_.copy(waiting, failed);
    out_.test(waiting);
    std::vector<Instruction> body = out_.close();
    // A guess, since a plain load would race with the others.
    out_.copy(expected, constant(0));
    out_.copy(waiting, lanes.file == File::none ? constant(~0U, 2) : lanes);
    out_.add(numbered("label", top));
    out_.append(std::move(body));
    out_.add(branch_if(true, top));
    if (!op_.results.empty())
      selector_.define(op_.result(), {compute(out_, Alu::shift_right, expected, shift)});
  }

  Selector& selector_;
  Emitter& out_;
  const ir::Op& op_;
  const ir::Access& access_;
};

}  // namespace

void select_access(Selector& selector, const ir::Op& op) { AccessSelector(selector, op).select(); }

}  // namespace swell::backend::direct
