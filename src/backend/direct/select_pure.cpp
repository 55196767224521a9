// The pure operations of thread IR.
#include <algorithm>

#include "backend/direct/floats.h"
#include "backend/direct/integers.h"
#include "backend/direct/selector.h"
#include "support/error.h"

namespace swell::backend::direct {
namespace {

using ir::Opcode;

/// Selectors of `v_perm_b32`: the low halves of two words, and their low bytes.
constexpr std::uint32_t kLowHalves = 0x05040100, kLowBytes = 0x0C0C0400;

bool is_comparison(Opcode code) { return code >= Opcode::equal && code <= Opcode::less_equal; }

Alu bitwise(Opcode code) {
  return code == Opcode::bit_and ? Alu::bit_and : code == Opcode::bit_or ? Alu::bit_or : Alu::bit_xor;
}

class PureSelector {
 public:
  PureSelector(Selector& selector, const ir::Op& op)
      : selector_(selector), out_(selector.out), op_(op), type_(selector.type(op.result())) {}

  Operands select() {
    switch (op_.code) {
      case Opcode::constant: return constant_words();
      case Opcode::hardware: return {hardware()};
      case Opcode::select: return chosen();
      case Opcode::cast: return cast();
      case Opcode::bitcast: return operand(0);
      case Opcode::pack: return pack();
      case Opcode::extract: return extract();
      default:
        return source() == Scalar::boolean ? Operands{logic()} : is_float(source()) ? floating() : integer();
    }
  }

 private:
  Operands operand(std::size_t i) { return selector_.words(op_.operands[i]); }
  Scalar source() const { return selector_.type(op_.operands.back()).element; }
  int source_bits() const { return 8 * byte_size(source()); }
  /// An integer operand with its whole words in order.
  Operands exact(std::size_t i, bool is_signed) {
    Operands words = operand(i);
    words[0] = extended(out_, words[0], source_bits(), is_signed);
    return words;
  }
  Operand inverted(const Operand& mask) { return combine(out_, Alu::bit_xor, mask, constant(~0U, 2)); }

  Operands constant_words() const {
    const std::uint64_t bits = op_.get<ir::Bits>().value;
    if (type_.element == Scalar::boolean) return {constant(bits != 0 ? ~0U : 0, 2)};
    if (byte_size(type_.element) == 8) return number(bits, Operands(2));
    return Operands(word_count(type_),
                    constant(byte_size(type_.element) == 2 && type_.width == 2 ? bits * 0x10001 : bits));
  }

  Operand hardware() {
    const auto which = op_.get<ir::Hardware>();
    if (which == ir::Hardware::workgroup) return selector_.workgroup;
    if (which == ir::Hardware::lane) return compute(out_, Alu::bit_and, selector_.thread, constant(63));
    return compute(out_, Alu::shift_right, out_.in_scalar(selector_.thread), constant(6));
  }

  Operands chosen() {
    const Operand mask = operand(0)[0];
    if (type_.element != Scalar::boolean) return choose_wide(out_, mask, operand(1), operand(2));
    const Operand if_true = combine(out_, Alu::bit_and, mask, operand(1)[0]);
    return {combine(out_, Alu::bit_or, if_true, combine(out_, Alu::bit_and, inverted(mask), operand(2)[0]))};
  }

  Operand logic() {
    const Operand a = operand(0)[0], b = operand(1)[0];
    ensure(op_.code >= Opcode::bit_and && op_.code <= Opcode::not_equal, "booleans have no such operation");
    const Operand mask = combine(out_, bitwise(op_.code), a, b);
    return op_.code == Opcode::equal ? inverted(mask) : mask;
  }

  Operands pack() {
    Operands words;
    for (std::size_t i = 0; i < op_.operands.size(); ++i)
      std::ranges::copy(operand(i), std::back_inserter(words));
    if (source_bits() >= 32) return words;
    if (source_bits() == 8)
      words = {permute(out_, words[1], words[0], kLowBytes), permute(out_, words[3], words[2], kLowBytes)};
    return {permute(out_, words[1], words[0], kLowHalves)};
  }

  Operands extract() {
    const auto position = static_cast<int>(op_.get<ir::Bits>().value);
    const Operand word = operand(0)[position * source_bits() / 32];
    return {compute(out_, Alu::shift_right, word, constant(position * source_bits() % 32))};
  }

  /// A float operand's elements as f32.
  Operands reals(std::size_t i) {
    Operands words = operand(i);
    if (source() == Scalar::f32) return words;
    Operands elements(selector_.type(op_.operands[i]).width);
    for (int half = 0; half < std::ssize(elements); ++half)
      elements[half] = widened(out_, source(), words[0], half);
    return elements;
  }

  Operands cast() {
    const Scalar from = source(), to = type_.element;
    if (from == to) return operand(0);
    if (is_float(from)) {
      Operands values = reals(0);
      if (to == Scalar::boolean) return {compute_float(out_, Opcode::not_equal, values[0], constant(0))};
      if (to == Scalar::f32) return values;
      return is_float(to) ? Operands{narrowed(out_, to, values)} : float_to_integer(out_, values[0], to);
    }
    const bool is_signed = is_signed_integer(from);
    if (from != Scalar::boolean && to != Scalar::boolean && !is_float(to) && byte_size(to) <= byte_size(from))
      return word_count(type_) == 2 ? operand(0) : Operands{operand(0)[0]};
    Operands words = from == Scalar::boolean ? Operands{choose(out_, operand(0)[0], constant(1), constant(0))}
                                             : exact(0, is_signed);
    if (to == Scalar::boolean) return {compare(out_, Relation::not_equal, false, words, number(0, words))};
    // Narrow integers are exact in f32.
    if (is_float(to))
      return {narrowed(out_, to,
                       {integer_to_float(out_, words, is_signed, source_bits() < 32 ? Scalar::f32 : to)})};
    if (word_count(type_) == 2) words.push_back(is_signed ? sign_of(out_, words)[0] : constant(0));
    return words;
  }

  /// Halves are computed in f32, which has enough digits that rounding twice changes nothing.
  Operands floating() {
    if (op_.code == Opcode::multiply_add)
      return {out_.vector("v_fma_f32", {operand(0)[0], operand(1)[0], operand(2)[0]})};
    if (op_.code == Opcode::negate || op_.code == Opcode::absolute) {
      const std::uint32_t signs = source() == Scalar::f32 ? 0x80000000 : 0x80008000;
      return {op_.code == Opcode::negate ? compute(out_, Alu::bit_xor, operand(0)[0], constant(signs))
                                         : compute(out_, Alu::bit_and, operand(0)[0], constant(~signs))};
    }
    if (source() == Scalar::f16 && type_.width == 2 && op_.code <= Opcode::multiply) {
      return {out_.vector(op_.code == Opcode::multiply ? "v_pk_mul_f16" : "v_pk_add_f16",
                          {out_.in_vector(operand(0)[0]), out_.in_vector(operand(1)[0])},
                          op_.code == Opcode::subtract ? " neg_lo:[0,1] neg_hi:[0,1]" : "")};
    }
    Operands values = reals(0);
    const Operands others = reals(op_.operands.size() - 1);
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = compute_float(out_, op_.code, values[i], others[i]);
    return is_comparison(op_.code) || source() == Scalar::f32 ? values
                                                              : Operands{narrowed(out_, source(), values)};
  }

  /// The hardware takes the amount modulo the width.
  Operands shifted(bool is_signed) {
    const bool is_left = op_.code == Opcode::shift_left, keeps_sign = is_signed && !is_left;
    const Operands a = is_left ? operand(0) : exact(0, is_signed), amount = exact(1, false);
    const Alu alu = is_left ? Alu::shift_left : is_signed ? Alu::shift_right_signed : Alu::shift_right;
    const int log = a.size() == 2 ? 6 : 5;
    if (out_.significant_bits(amount[0]) <= log && (a.size() == 1 || amount[1].is(0)))
      return compute_wide(out_, alu, a, amount);
    const Operand fits = compare(out_, Relation::less, false, amount, number(1 << log, a));
    return choose_wide(out_, fits, compute_wide(out_, alu, a, amount),
                       keeps_sign ? sign_of(out_, a) : number(0, a));
  }

  Operands extreme(bool is_signed) {
    const Operands a = exact(0, is_signed), b = exact(1, is_signed);
    const bool is_least = op_.code == Opcode::minimum;
    if (a.size() == 2)
      return choose_wide(out_, compare(out_, Relation::less, is_signed, a, b), is_least ? a : b,
                         is_least ? b : a);
    const Alu alu = is_least ? (is_signed ? Alu::min_signed : Alu::min_unsigned)
                             : (is_signed ? Alu::max_signed : Alu::max_unsigned);
    return {compute(out_, alu, a[0], b[0])};
  }

  Operands integer() {
    const bool is_signed = is_signed_integer(source());
    switch (op_.code) {
      case Opcode::add: return compute_wide(out_, Alu::add, operand(0), operand(1));
      case Opcode::subtract: return compute_wide(out_, Alu::subtract, operand(0), operand(1));
      case Opcode::multiply: return compute_wide(out_, Alu::multiply, operand(0), operand(1));
      case Opcode::bit_and:
      case Opcode::bit_or:
      case Opcode::bit_xor: return compute_wide(out_, bitwise(op_.code), operand(0), operand(1));
      case Opcode::shift_left:
      case Opcode::shift_right: return shifted(is_signed);
      case Opcode::minimum:
      case Opcode::maximum: return extreme(is_signed);
      case Opcode::negate: return compute_wide(out_, Alu::subtract, number(0, operand(0)), operand(0));
      case Opcode::absolute:
        return is_signed ? with_sign(out_, operand(0), sign_of(out_, exact(0, true))) : operand(0);
      default: break;
    }
    const Operands a = exact(0, is_signed), b = exact(1, is_signed);
    if (is_comparison(op_.code)) {
      const auto relation =
          static_cast<Relation>(static_cast<int>(op_.code) - static_cast<int>(Opcode::equal));
      return {compare(out_, relation, is_signed, a, b)};
    }
    ensure(op_.code == Opcode::divide || op_.code == Opcode::remainder, "an operation has no instruction");
    Operands quotient = divide(out_, is_signed, a, b);
    if (op_.code == Opcode::divide) return quotient;
    return compute_wide(out_, Alu::subtract, a, compute_wide(out_, Alu::multiply, quotient, b));
  }

  Selector& selector_;
  Emitter& out_;
  const ir::Op& op_;
  const ir::Type& type_;
};

}  // namespace

Operands select_pure(Selector& selector, const ir::Op& op) { return PureSelector(selector, op).select(); }

}  // namespace swell::backend::direct
