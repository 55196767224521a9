// The pure operations of thread IR as PTX.
#include <algorithm>
#include <bit>

#include "backend/ptx/writer.h"
#include "support/error.h"

namespace swell::backend::ptx {
namespace {

using ir::Opcode;

/// An instruction's spelling for floats and for integers, without its type.
struct Spelling {
  Opcode code;
  const char* for_floats;
  const char* for_integers;
};

// An explicit rounding keeps ptxas from fusing a product into a sum.
constexpr auto kSpellings = std::to_array<Spelling>({
    {Opcode::add, "add.rn", "add"},
    {Opcode::subtract, "sub.rn", "sub"},
    {Opcode::multiply, "mul.rn", "mul.lo"},
    {Opcode::divide, "div.rn", "div"},
    {Opcode::remainder, "", "rem"},
    {Opcode::minimum, "min.NaN", "min"},
    {Opcode::maximum, "max.NaN", "max"},
    {Opcode::equal, "setp.eq", "setp.eq"},
    {Opcode::not_equal, "setp.neu", "setp.ne"},
    {Opcode::less, "setp.lt", "setp.lt"},
    {Opcode::less_equal, "setp.le", "setp.le"},
    {Opcode::square_root, "sqrt.rn", ""},
    {Opcode::exp2, "ex2.approx", ""},
    {Opcode::exp2_normal, "ex2.approx.ftz", ""},
    {Opcode::log2, "lg2.approx", ""},
    {Opcode::reciprocal, "rcp.approx", ""},
});

std::string typed(Scalar element, int width = 1) {
  if (is_float(element)) return fmt::format(".{}{}", to_string(element), width == 2 ? "x2" : "");
  return fmt::format(".{}{}", is_signed_integer(element) ? "s" : "u", 8 * byte_size(element));
}

class ArithmeticPrinter {
 public:
  ArithmeticPrinter(Writer& writer, const ir::Op& op)
      : out_(writer),
        op_(op),
        type_(writer.type(op.result())),
        bits_(register_bits(type_)),
        result_(writer.reg(op.result())) {}

  void print() {
    switch (op_.code) {
      case Opcode::constant: return constant();
      case Opcode::hardware: return hardware();
      case Opcode::bit_and: return bitwise("and");
      case Opcode::bit_or: return bitwise("or");
      case Opcode::bit_xor: return bitwise("xor");
      case Opcode::shift_left:
      case Opcode::shift_right: return shift();
      case Opcode::negate:
      case Opcode::absolute: return sign();
      case Opcode::minimum:
      case Opcode::maximum: return is_signed_integer(type_.element) ? signed_extreme() : from_table();
      case Opcode::multiply_add: return ternary("fma.rn.f32");
      case Opcode::permute_bytes: return ternary("prmt.b32");
      case Opcode::select: return select();
      case Opcode::cast: return cast(result_, type_.element, operand(0), source().element);
      case Opcode::bitcast: return out_.line("mov{} {}, {}", untyped(bits_), result_, operand(0));
      case Opcode::pack: return pack();
      case Opcode::extract: return extract();
      case Opcode::divide:
      case Opcode::remainder: return divide();
      default: return from_table();
    }
  }

 private:
  std::string operand(std::size_t i) { return out_.reg(op_.operands[i]); }
  const ir::Type& source() const { return out_.type(op_.operands.back()); }

  void constant() {
    const std::uint64_t bits = op_.get<ir::Bits>().value;
    out_.constants()[op_.result()] = bits;
    const bool is_pair = byte_size(type_.element) == 2 && type_.width == 2;
    for (const std::string& name : out_.registers(op_.result()))
      out_.line("mov{} {}, {:#x}", untyped(bits_), name, is_pair ? bits * 0x10001 : bits);
  }

  void hardware() {
    const auto which = op_.get<ir::Hardware>();
    out_.line("mov.u32 {}, {}", result_,
              which == ir::Hardware::workgroup         ? "%ctaid.x"
              : which == ir::Hardware::workgroup_count ? "%nctaid.x"
                                                       : "%tid.x");
    if (which == ir::Hardware::lane) out_.line("and.b32 {0}, {0}, 31", result_);
    if (which != ir::Hardware::wave) return;
    // The shuffle tells ptxas that all lanes have the same number, so that it can use uniform registers.
    out_.line("shr.u32 {0}, {0}, 5", result_);
    out_.line("shfl.sync.idx.b32 {0}, {0}, 0, 31, -1", result_);
  }

  void bitwise(const char* name) {
    out_.line("{}{} {}, {}, {}", name, untyped(bits_), result_, operand(0), operand(1));
  }

  void ternary(const char* name) {
    out_.line("{} {}, {}, {}, {}", name, result_, operand(0), operand(1), operand(2));
  }

  void shift() {
    std::string amount = operand(1);
    if (bits_ == 64) {
      const std::string clamped = out_.temporary(64);
      out_.line("min.u64 {}, {}, 64", clamped, amount);
      amount = out_.temporary(32);
      out_.line("cvt.u32.u64 {}, {}", amount, clamped);
    }
    out_.line("{} {}, {}, {}",
              op_.code == Opcode::shift_left ? "shl" + untyped(bits_) : "shr" + typed(type_.element), result_,
              operand(0), amount);
  }

  void sign() {
    const bool negates = op_.code == Opcode::negate;
    if (type_.element == Scalar::f32 && !negates) {
      // ptxas makes this a free modifier of the instructions that use it.
      out_.line("abs.f32 {}, {}", result_, operand(0));
    } else if (is_float(type_.element)) {
      const std::uint64_t sign_bit = std::uint64_t{1} << (bits_ - 1);
      out_.line("{}{} {}, {}, {:#x}", negates ? "xor" : "and", untyped(bits_), result_, operand(0),
                negates ? sign_bit : sign_bit - 1);
    } else {
      out_.line("{}.s{} {}, {}",
                negates                            ? "neg"
                : is_signed_integer(type_.element) ? "abs"
                                                   : "mov",
                bits_, result_, operand(0));
    }
  }

  /// ptxas 13.0 merges two signed minima or maxima into one of three operands, and drops a negation of the
  /// first one's. Unsigned ones are safe, and flipping the sign bit gives the same order.
  void signed_extreme() {
    ensure(bits_ == 8 * byte_size(type_.element), "a minimum's integers do not fill their registers");
    const auto flip = [&](const std::string& to, const std::string& from) {
      out_.line("xor{} {}, {}, {:#x}", untyped(bits_), to, from, std::uint64_t{1} << (bits_ - 1));
    };
    const std::string left = out_.temporary(bits_), right = out_.temporary(bits_);
    flip(left, operand(0));
    flip(right, operand(1));
    out_.line("{0}.u{1} {2}, {2}, {3}", op_.code == Opcode::minimum ? "min" : "max", bits_, left, right);
    flip(result_, left);
  }

  void select() {
    if (bits_ != 1)
      return out_.line("selp{} {}, {}, {}, {}", untyped(bits_), result_, operand(1), operand(2), operand(0));
    out_.line("mov.pred {}, {}", result_, operand(2));
    out_.line("@{} mov.pred {}, {}", operand(0), result_, operand(1));
  }

  std::string cast_to_new(Scalar to, const std::string& value, Scalar from) {
    std::string name = out_.temporary(register_bits({to}));
    cast(name, to, value, from);
    return name;
  }

  void cast(const std::string& name, Scalar to, const std::string& value, Scalar from) {
    const bool narrow_float = is_float(from) && from != Scalar::f32;
    if (to == Scalar::e4m3) {
      out_.line("mov.b32 {}, {}", out_.narrowed[op_.result()] = out_.temporary(32), value);
      out_.line("cvt.rn.satfinite.e4m3x2.f32 {}, 0f00000000, {}", name, value);
    } else if (to == Scalar::f32 && value == operand(0) && out_.widened.contains(op_.operands.front())) {
      out_.line("mov.b32 {}, {}", name, out_.widened.at(op_.operands.front()));
    } else if (to == Scalar::bf16 && from == Scalar::f32 && type_.width == 1) {
      // The instruction for pairs has four times the throughput.
      const std::string& word = out_.widened[op_.result()] = out_.temporary(32);
      out_.line("cvt.rn.bf16x2.f32 {}, {}, 0f00000000", word, value);
      out_.line("mov.b32 {{_, {}}}, {}", name, word);
    } else if (type_.width == 2) {
      out_.line("cvt.rn{}.f32 {}, {}, {}", typed(to, 2), name, out_.registers(op_.operands.front())[1],
                value);
    } else if (narrow_float && to != Scalar::f32) {
      cast(name, to, cast_to_new(Scalar::f32, value, from), Scalar::f32);
    } else if (from == Scalar::boolean) {
      const std::string number = out_.temporary(32);
      out_.line("selp.u32 {}, 1, 0, {}", number, value);
      cast(name, to, number, Scalar::u32);
    } else if (to == Scalar::boolean) {
      out_.line("setp{} {}, {}, {}", is_float(from) ? ".neu.f32" : ".ne" + untyped(register_bits({from})),
                name, value, is_float(from) ? "0f00000000" : "0");
    } else {
      const char* rounding = is_float(to) && !narrow_float     ? ".rn"
                             : is_float(from) && !is_float(to) ? ".rzi"
                                                               : "";
      // PTX converts no byte to or from bf16.
      const bool widens = byte_size(from) == 1 && is_float(to);
      out_.line("cvt{}{}{} {}, {}", rounding, typed(to), typed(widens ? Scalar::i32 : from), name,
                widens ? cast_to_new(Scalar::i32, value, from) : value);
      if (to == Scalar::i8) out_.line("and.b16 {0}, {0}, 0xff", name);
      if (is_float(from) && to == Scalar::i64) zero_if_nan(name, value);
    }
  }

  /// Of all integer types, PTX converts NaN to something else only for those of 64 bits.
  void zero_if_nan(const std::string& name, const std::string& value) {
    const std::string is_nan = out_.temporary(1);
    out_.line("setp.nan.f32 {0}, {1}, {1}", is_nan, value);
    out_.line("selp.b64 {0}, 0, {0}, {1}", name, is_nan);
  }

  /// The instruction converts two at once. ptxas drops the conversions of single ones that this leaves
  /// unused.
  void pack_narrowed() {
    const std::array halves = {out_.temporary(16), out_.temporary(16)};
    for (std::size_t i = 0; i < 2; ++i) {
      out_.line("cvt.rn.satfinite.e4m3x2.f32 {}, {}, {}", halves[i],
                out_.narrowed.at(op_.operands[2 * i + 1]), out_.narrowed.at(op_.operands[2 * i]));
    }
    out_.line("mov.b32 {}, {{{}, {}}}", result_, halves[0], halves[1]);
  }

  void pack() {
    if (std::ranges::all_of(op_.operands, [&](ir::ValueId byte) { return out_.narrowed.contains(byte); }))
      return pack_narrowed();
    if (type_.width == 1) {
      const std::string byte = out_.temporary(32);
      out_.line("mov.b32 {}, 0", result_);
      for (std::size_t i = 0; i < op_.operands.size(); ++i) {
        out_.line("cvt.u32.u16 {}, {}", byte, operand(i));
        out_.line("bfi.b32 {0}, {1}, {0}, {2}, 8", result_, byte, 8 * i);
      }
      return;
    }
    if (byte_size(type_.element) == 2)
      return out_.line("mov.b32 {}, {{{}, {}}}", result_, operand(0), operand(1));
    for (std::size_t i = 0; i < op_.operands.size(); ++i)
      out_.line("mov.b32 {}, {}", out_.registers(op_.result())[i], operand(i));
  }

  void extract() {
    const std::uint64_t position = op_.get<ir::Bits>().value;
    if (bits_ == 32)
      return out_.line("mov.b32 {}, {}", result_, out_.registers(op_.operands.front())[position]);
    if (type_.element == Scalar::bf16) {
      out_.line("{}.b32 {}, {}, {}", position == 0 ? "shl" : "and",
                out_.widened[op_.result()] = out_.temporary(32), operand(0),
                position == 0 ? "16" : "0xffff0000");
    }
    out_.line("mov.b32 {{{}, {}}}, {}", position == 0 ? result_ : "_", position == 0 ? "_" : result_,
              operand(0));
  }

  /// ptxas divides even by a constant through a reciprocal that it finds at run time. This is figure 4.1 of
  /// Granlund and Montgomery's "Division by Invariant Integers using Multiplication".
  void divide() {
    const auto known = out_.constants().find(op_.operands.back());
    if (type_.element != Scalar::u32 || known == out_.constants().end() || known->second < 2)
      return from_table();
    const std::uint64_t divisor = known->second;
    const int digits = std::bit_width(divisor - 1);
    const std::string high = out_.temporary(32), quotient = out_.temporary(32);
    out_.line("mul.hi.u32 {}, {}, {}", high, operand(0),
              (((std::uint64_t{1} << digits) - divisor) << 32) / divisor + 1);
    out_.line("sub.u32 {}, {}, {}", quotient, operand(0), high);
    out_.line("shr.u32 {0}, {0}, 1", quotient);
    out_.line("add.u32 {0}, {0}, {1}", quotient, high);
    out_.line("shr.u32 {}, {}, {}", result_, quotient, digits - 1);
    if (op_.code == Opcode::divide) return;
    out_.line("mul.lo.u32 {}, {}, {}", quotient, result_, divisor);
    out_.line("sub.u32 {}, {}, {}", result_, operand(0), quotient);
  }

  void from_table() {
    const auto* spelling = std::ranges::find(kSpellings, op_.code, &Spelling::code);
    ensure(spelling != kSpellings.end(), "an operation has no spelling in PTX");
    const Scalar element = source().element;
    if (op_.code == Opcode::divide && is_float(element) && element != Scalar::f32) {
      // f32 has more than twice the digits, so rounding twice gives the same as rounding once.
      const std::string wide = out_.temporary(32);
      out_.line("div.rn.f32 {}, {}, {}", wide, cast_to_new(Scalar::f32, operand(0), element),
                cast_to_new(Scalar::f32, operand(1), element));
      return cast(result_, element, wide, Scalar::f32);
    }
    out_.line("{}{} {}, {}{}", is_float(element) ? spelling->for_floats : spelling->for_integers,
              typed(element, source().width), result_, operand(0),
              op_.operands.size() == 2 ? ", " + operand(1) : "");
    if (!is_float(element) && (op_.code == Opcode::divide || op_.code == Opcode::remainder)) {
      const std::string by_zero = out_.temporary(1);
      out_.line("setp.eq{} {}, {}, 0", untyped(bits_), by_zero, operand(1));
      out_.line("selp{0} {1}, {2}, {1}, {3}", untyped(bits_), result_,
                op_.code == Opcode::divide ? "0" : operand(0), by_zero);
    }
  }

  Writer& out_;
  const ir::Op& op_;
  const ir::Type& type_;
  int bits_;
  std::string result_;
};

}  // namespace

bool print_arithmetic(Writer& writer, const ir::Op& op) {
  if (ir::info(op.code).effect > ir::OpcodeInfo::Effect::pure) return false;
  ArithmeticPrinter(writer, op).print();
  return true;
}

}  // namespace swell::backend::ptx
