#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace swell::index {

/// Inclusive bounds. The extremes of int64 stand for "unbounded", and arithmetic saturates at them.
struct Range {
  std::int64_t low = std::numeric_limits<std::int64_t>::min();
  std::int64_t high = std::numeric_limits<std::int64_t>::max();

  bool within(const Range& outer) const { return low >= outer.low && high <= outer.high; }
  bool operator==(const Range&) const = default;
};

inline constexpr Range kInt32Range{std::numeric_limits<std::int32_t>::min(),
                                   std::numeric_limits<std::int32_t>::max()};

struct Atom;
using AtomRef = std::shared_ptr<const Atom>;

/// A coefficient times a sorted, non-empty product of atoms.
struct Term {
  std::int64_t coefficient;
  std::vector<AtomRef> factors;
};

/// An integer polynomial over atoms, in normal form. Division and remainder round down.
/// Every simplification is a proof from the symbols' ranges; nothing is sampled.
class Expr {
 public:
  Expr() = default;
  Expr(std::int64_t constant) : constant_(constant) {}
  explicit Expr(AtomRef atom);
  /// Sorts and combines `terms`.
  Expr(std::vector<Term> terms, std::int64_t constant);

  /// An unknown integer that lies in `range` and is a multiple of `multiple`. One id has one set of facts.
  static Expr symbol(int id, Range range = {}, std::int64_t multiple = 1);

  const std::vector<Term>& terms() const { return terms_; }
  std::int64_t constant() const { return constant_; }
  bool is_constant() const { return terms_.empty(); }
  /// The value, if it is a constant.
  std::optional<std::int64_t> as_constant() const;
  /// The atom, if the expression is exactly one.
  const Atom* as_atom() const;
  /// The id, if the expression is exactly one symbol.
  std::optional<int> as_symbol() const;
  /// The expression without its constant.
  Expr variable_part() const;

  Range range() const;
  /// The largest number known to divide every value; 0 for the constant 0.
  std::int64_t known_divisor() const;
  std::size_t hash() const;

 private:
  std::vector<Term> terms_;
  std::int64_t constant_ = 0;
};

/// What a polynomial cannot look into.
struct Atom {
  enum class Kind : std::uint8_t { symbol, quotient, remainder, minimum };

  Kind kind;
  /// A symbol's id; otherwise the divisor.
  std::int64_t number;
  /// The dividend, or the minimum's two operands.
  Expr left, right;
  Range range;
  std::int64_t multiple;
  std::size_t hash;
};

/// A total order on normal forms: negative, zero or positive.
int compare(const Expr& a, const Expr& b);
int compare(const Atom& a, const Atom& b);
inline bool operator==(const Expr& a, const Expr& b) { return compare(a, b) == 0; }
inline bool operator<(const Expr& a, const Expr& b) { return compare(a, b) < 0; }

Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator-(const Expr& a);
Expr operator*(const Expr& a, const Expr& b);
/// The divisor is positive.
Expr operator/(const Expr& a, std::int64_t divisor);
Expr operator%(const Expr& a, std::int64_t divisor);
Expr ceil_div(const Expr& a, std::int64_t divisor);
Expr min(const Expr& a, const Expr& b);
Expr max(const Expr& a, const Expr& b);

/// Replaces the symbols for which `replacement` gives an expression, and simplifies again.
Expr substitute(const Expr& expr, const std::function<std::optional<Expr>(const Atom&)>& replacement);
Expr substitute(const Expr& expr, int symbol, const Expr& replacement);

std::int64_t evaluate(const Expr& expr, const std::function<std::int64_t(int)>& symbol_value);

/// Visits every occurrence of a symbol, inside atoms too.
void for_each_symbol(const Expr& expr, const std::function<void(int)>& visit);
bool mentions(const Expr& expr, const std::function<bool(int)>& wanted);
bool mentions(const Expr& expr, int symbol);

/// An expression as the terms that mention a wanted symbol, plus the rest.
struct Split {
  Expr wanted, rest;
};
Split split(const Expr& expr, const std::function<bool(int)>& wanted);

/// The stride, if `expr` is start + symbol * stride and neither mentions the symbol.
std::optional<Expr> stride_along(const Expr& expr, int symbol);

/// Symbols print as `name` says, or as %id.
std::string to_string(const Expr& expr, const std::function<std::string(int)>& name = {});

}  // namespace swell::index

namespace swell {
using index::Expr;
}
