// The pure operations of thread IR as LLVM IR.
#include <algorithm>
#include <array>

#include "backend/llvm/writer.h"
#include "ir/evaluate.h"
#include "support/error.h"

namespace swell::backend::llvm {
namespace {

using ir::Opcode;

/// An instruction, or with a leading @ an intrinsic, for each family of types.
struct Spelling {
  Opcode code;
  std::string_view for_floats, for_signed, for_unsigned;
};

constexpr auto kSpellings = std::to_array<Spelling>({
    {Opcode::add, "fadd", "add", "add"},
    {Opcode::subtract, "fsub", "sub", "sub"},
    {Opcode::multiply, "fmul", "mul", "mul"},
    {Opcode::divide, "fdiv", "sdiv", "udiv"},
    {Opcode::remainder, "", "srem", "urem"},
    {Opcode::minimum, "@minimum", "@smin", "@umin"},
    {Opcode::maximum, "@maximum", "@smax", "@umax"},
    {Opcode::bit_and, "", "and", "and"},
    {Opcode::bit_or, "", "or", "or"},
    {Opcode::bit_xor, "", "xor", "xor"},
    {Opcode::shift_left, "", "shl", "shl"},
    {Opcode::shift_right, "", "ashr", "lshr"},
    {Opcode::equal, "fcmp oeq", "icmp eq", "icmp eq"},
    {Opcode::not_equal, "fcmp une", "icmp ne", "icmp ne"},
    {Opcode::less, "fcmp olt", "icmp slt", "icmp ult"},
    {Opcode::less_equal, "fcmp ole", "icmp sle", "icmp ule"},
    {Opcode::negate, "fneg", "", ""},
    {Opcode::absolute, "@fabs", "", ""},
    {Opcode::square_root, "@sqrt", "", ""},
    {Opcode::exp2, "@exp2", "", ""},
    {Opcode::log2, "@log2", "", ""},
});

constexpr std::string_view kFloatZero = "zeroinitializer";

/// How an intrinsic's name spells a type.
std::string mangled(const ir::Type& type) {
  const std::string element =
      is_float(type.element) ? std::string(to_string(type.element)) : type_name({type.element});
  return type.width == 1 ? element : fmt::format("v{}{}", type.width, element);
}

class ArithmeticPrinter {
 public:
  ArithmeticPrinter(Writer& writer, const ir::Op& op)
      : out_(writer), op_(op), type_(writer.type(op.result())), name_(type_name(type_)) {}

  Typed print() {
    switch (op_.code) {
      case Opcode::constant: return constant();
      case Opcode::hardware: return hardware();
      case Opcode::select: return select(operand(0), operand(1), operand(2));
      case Opcode::cast: return cast(operand(0), source().element, type_.element);
      case Opcode::bitcast: return out_.convert("bitcast", operand(0), name_);
      case Opcode::pack: return pack();
      case Opcode::extract:
        return out_.compute(name_, "extractelement {}, i32 {}", out_.opened(op_.operands.front()).text(),
                            op_.get<ir::Bits>().value);
      case Opcode::multiply_add: return out_.call(name_, "fma.f32", {operand(0), operand(1), operand(2)});
      case Opcode::exp2_normal: return out_.call(name_, "amdgcn.exp2.f32", {operand(0)});
      case Opcode::reciprocal:
        return out_.compute(name_, "fdiv float 1.0, {}, !fpmath !{{float 2.5}}", operand(0).name);
      default: return is_float(source().element) ? floating() : integer();
    }
  }

 private:
  const Typed& operand(std::size_t i) const { return out_.value(op_.operands[i]); }
  const ir::Type& source() const { return out_.type(op_.operands.back()); }
  Typed number(std::int64_t value) const { return {operand(0).type, std::to_string(value)}; }
  Typed select(const Typed& condition, const Typed& a, const Typed& b) {
    return out_.compute(a.type, "select {}, {}, {}", condition.text(), a.text(), b.text());
  }
  Typed compare(const char* relation, const Typed& a, std::int64_t b) {
    return out_.compute("i1", "icmp {} {}, {}", relation, a.text(), b);
  }

  Typed constant() const {
    if (is_float(type_.element) && op_.get<ir::Bits>().value == 0) return {name_, std::string(kFloatZero)};
    const std::string element = type_name({type_.element}),
                      bits = fmt::format("i{}",
                                         type_.element == Scalar::boolean ? 1 : 8 * byte_size(type_.element));
    std::string text = std::to_string(op_.get<ir::Bits>().value);
    if (element != bits) text = fmt::format("bitcast ({} {} to {})", bits, text, element);
    return {name_, type_.width == 1 ? text : fmt::format("splat ({} {})", element, text)};
  }

  Typed hardware() {
    const auto which = op_.get<ir::Hardware>();
    if (which == ir::Hardware::workgroup) return out_.call("i32", "amdgcn.workgroup.id.x", {});
    const Typed thread = out_.call("i32", "amdgcn.workitem.id.x", {});
    if (which == ir::Hardware::lane) return out_.compute("i32", "and {}, 63", thread.text());
    // Reading one lane tells LLVM that all agree, so that it can use scalar registers.
    return out_.call("i32", "amdgcn.readfirstlane.i32", {out_.compute("i32", "lshr {}, 6", thread.text())});
  }

  /// An integer as an f32 whose last bit says whether any were lost, so that it can be rounded again. LLVM's
  /// own way to bf16 rounds to nearest twice.
  Typed rounded_to_odd(const Typed& value, Scalar from) {
    const Typed nearest = cast(value, from, Scalar::f32), back = cast(nearest, Scalar::f32, from);
    const auto magnitude = [&](const Typed& x) {
      return is_signed_integer(from) ? out_.call(x.type, "abs." + x.type, {x, {"i1", "false"}}) : x;
    };
    const Typed exact = magnitude(value), rounded = magnitude(back);
    const auto one_if = [&](const char* relation) {
      return out_.convert("zext", out_.compute("i1", "icmp {} {}, {}", relation, rounded.text(), exact.name),
                          "i32");
    };
    const Typed bits = out_.convert("bitcast", nearest, "i32"),
                toward_zero = out_.compute("i32", "sub {}, {}", bits.text(), one_if("ugt").name);
    return out_.convert("bitcast", out_.compute("i32", "or {}, {}", toward_zero.text(), one_if("ne").name),
                        "float");
  }

  Typed cast(const Typed& value, Scalar from, Scalar to) {
    const std::string name = type_name(ir::vector_of(to, type_.width));
    if (to == Scalar::boolean)
      return is_float(from) ? out_.compute(name, "fcmp une {}, 0.0", value.text()) : compare("ne", value, 0);
    if (is_float(from) && from != Scalar::f32 && to != Scalar::f32)
      return cast(cast(value, from, Scalar::f32), Scalar::f32, to);
    if (is_float(from) && is_float(to))
      return out_.convert(to == Scalar::f32 ? "fpext" : "fptrunc", value, name);
    if (is_float(from))
      return out_.call(name, fmt::format("fpto{}i.sat.{}.f32", is_signed_integer(to) ? "s" : "u", name),
                       {value});
    if (to == Scalar::bf16 && byte_size(from) >= 4) return cast(rounded_to_odd(value, from), Scalar::f32, to);
    if (is_float(to)) return out_.convert(is_signed_integer(from) ? "sitofp" : "uitofp", value, name);
    return out_.convert(byte_size(to) < byte_size(from) ? "trunc"
                        : is_signed_integer(from)       ? "sext"
                                                        : "zext",
                        value, name);
  }

  Typed pack() {
    Typed vector{fmt::format("<{} x {}>", op_.operands.size(), operand(0).type), "poison"};
    for (std::size_t i = 0; i < op_.operands.size(); ++i)
      vector = out_.compute(vector.type, "insertelement {}, {}, i32 {}", vector.text(), operand(i).text(), i);
    return out_.convert("bitcast", vector, name_);
  }

  /// With these for its operands. A unary operation has the same for both.
  Typed from_table(const Typed& first, const Typed& last) {
    const auto* spelling = std::ranges::find(kSpellings, op_.code, &Spelling::code);
    ensure(spelling != kSpellings.end(), "an operation has no spelling in LLVM IR");
    const Scalar element = source().element;
    const std::string_view name = is_float(element)            ? spelling->for_floats
                                  : is_signed_integer(element) ? spelling->for_signed
                                                               : spelling->for_unsigned;
    const bool binary = op_.operands.size() == 2;
    if (name.front() == '@')
      return out_.call(name_, fmt::format("{}.{}", name.substr(1), mangled(type_)),
                       binary ? std::vector{first, last} : std::vector{last});
    return binary ? out_.compute(name_, "{} {}, {}", name, first.text(), last.name)
                  : out_.compute(name_, "{} {}", name, last.text());
  }

  /// LLVM 22 selects 0 - x as -x, which is wrong for x = 0, and it makes the same of -x + 0. So it must not
  /// see the zero.
  Typed floating() {
    const auto hidden = [&](const Typed& value) {
      if (value.name != kFloatZero || (op_.code != Opcode::add && op_.code != Opcode::subtract)) return value;
      return out_.compute(name_, R"(call {} asm "", "=v,0"({}))", name_, value.text());
    };
    const Typed first = hidden(operand(0));
    return from_table(first, hidden(operand(op_.operands.size() - 1)));
  }

  /// LLVM leaves undefined what we define: wide shifts, division by zero, and the quotient that overflows.
  Typed integer() {
    const bool is_signed = is_signed_integer(source().element);
    const int bits = 8 * byte_size(source().element);
    const auto negated = [&] { return out_.compute(name_, "sub {} 0, {}", name_, operand(0).name); };
    if (op_.code == Opcode::negate) return negated();
    if (op_.code == Opcode::absolute)
      return is_signed ? select(compare("slt", operand(0), 0), negated(), operand(0)) : operand(0);
    if (op_.code == Opcode::shift_left || op_.code == Opcode::shift_right) {
      const Typed fits = compare("ult", operand(1), bits);
      if (is_signed && op_.code == Opcode::shift_right)
        return from_table(operand(0), select(fits, operand(1), number(bits - 1)));
      return select(fits, from_table(operand(0), operand(1)), number(0));
    }
    if (op_.code != Opcode::divide && op_.code != Opcode::remainder)
      return from_table(operand(0), operand(1));
    const Typed by_zero = compare("eq", operand(1), 0),
                by_minus_one = is_signed ? compare("eq", operand(1), -1) : Typed{"i1", "false"};
    const Typed result =
        from_table(operand(0), select(by_zero, number(1), select(by_minus_one, number(1), operand(1))));
    if (op_.code == Opcode::remainder) return select(by_zero, operand(0), result);
    return select(by_zero, number(0), select(by_minus_one, negated(), result));
  }

  Writer& out_;
  const ir::Op& op_;
  const ir::Type& type_;
  std::string name_;
};

}  // namespace

bool print_arithmetic(Writer& writer, const ir::Op& op) {
  if (ir::info(op.code).effect > ir::OpcodeInfo::Effect::pure) return false;
  writer.define(op.result(), ArithmeticPrinter(writer, op).print());
  return true;
}

}  // namespace swell::backend::llvm
