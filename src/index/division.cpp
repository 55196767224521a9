// The rules for quotients, remainders and minima.
#include <algorithm>
#include <numeric>

#include "index/atom.h"
#include "index/expr.h"
#include "support/error.h"

namespace swell::index {
namespace {

/// An expression as base * high + low.
struct Digits {
  Expr high, low;
};

/// Moves the terms that `base` divides, and as much of the constant as it can, into `high`.
Digits separate(const Expr& expr, std::int64_t base) {
  std::vector<Term> high, low;
  for (const Term& term : expr.terms()) {
    if (term.coefficient % base == 0) {
      high.push_back({term.coefficient / base, term.factors});
    } else {
      low.push_back(term);
    }
  }
  return {Expr(std::move(high), floor_div(expr.constant(), base)),
          Expr(std::move(low), floor_mod(expr.constant(), base))};
}

/// As `separate`, if `low` can then be proved to lie in [0, base).
std::optional<Digits> split_exactly(const Expr& expr, std::int64_t base) {
  const Digits digits = separate(expr, base);
  const Range range = digits.low.range();
  if (!is_bounded(range.low) || !is_bounded(range.high)) return std::nullopt;
  const std::int64_t carry = floor_div(range.low, base);
  if (carry != floor_div(range.high, base)) return std::nullopt;
  return Digits{digits.high + carry, digits.low - carry * base};
}

struct LowDigit {
  std::int64_t base;
  Digits digits;
};

/// The largest proper factor of `divisor` at which `expr` splits exactly.
std::optional<LowDigit> peel_low_digit(const Expr& expr, std::int64_t divisor) {
  std::vector<std::int64_t> bases;
  for (const Term& term : expr.terms()) {
    const std::int64_t own = std::gcd(term.coefficient, divisor);
    for (std::size_t i = 0, known = bases.size(); i < known; ++i) {
      const std::int64_t common = std::gcd(own, bases[i]);
      if (std::ranges::find(bases, common) == bases.end()) bases.push_back(common);
    }
    if (std::ranges::find(bases, own) == bases.end()) bases.push_back(own);
  }
  std::ranges::sort(bases, std::greater());
  for (const std::int64_t base : bases) {
    if (base == 1) break;
    if (std::optional<Digits> digits = split_exactly(expr, base)) return LowDigit{base, *std::move(digits)};
  }
  return std::nullopt;
}

std::int64_t divide_bound(std::int64_t bound, std::int64_t divisor) {
  return is_bounded(bound) ? floor_div(bound, divisor) : bound;
}

}  // namespace

Expr operator/(const Expr& a, std::int64_t divisor) {
  ensure(divisor > 0, "an index is divided by a number that is not positive");
  if (std::optional<Digits> exact = split_exactly(a, divisor)) return exact->high;
  const auto [quotient, rest] = separate(a, divisor);
  if (const auto peeled = peel_low_digit(rest, divisor)) {
    return quotient + peeled->digits.high / (divisor / peeled->base);
  }
  if (const Atom* inner = rest.as_atom()) {
    if (inner->kind == Atom::Kind::quotient && inner->number <= kInt32Range.high / divisor) {
      return quotient + inner->left / (inner->number * divisor);
    }
    if (inner->kind == Atom::Kind::remainder && inner->number % divisor == 0) {
      return quotient + inner->left / divisor % (inner->number / divisor);
    }
  }
  const Range range = rest.range();
  return quotient + make_atom(Atom::Kind::quotient, divisor, rest, {},
                              {divide_bound(range.low, divisor), divide_bound(range.high, divisor)});
}

Expr operator%(const Expr& a, std::int64_t divisor) {
  ensure(divisor > 0, "an index is divided by a number that is not positive");
  if (std::optional<Digits> exact = split_exactly(a, divisor)) return exact->low;
  const Expr rest = separate(a, divisor).low;
  if (const auto peeled = peel_low_digit(rest, divisor)) {
    return peeled->digits.high % (divisor / peeled->base) * peeled->base + peeled->digits.low;
  }
  const Atom* inner = rest.as_atom();
  if (inner != nullptr && inner->kind == Atom::Kind::remainder && inner->number % divisor == 0) {
    return inner->left % divisor;
  }
  return make_atom(Atom::Kind::remainder, divisor, rest, {}, {0, divisor - 1});
}

Expr ceil_div(const Expr& a, std::int64_t divisor) { return (a + (divisor - 1)) / divisor; }

Expr min(const Expr& a, const Expr& b) {
  const Range difference = (a - b).range();
  if (difference.high <= 0) return a;
  if (difference.low >= 0) return b;
  // A common factor stays outside, where later divisions can see it.
  std::int64_t factor = std::gcd(a.constant(), b.constant());
  for (const Expr* side : {&a, &b}) {
    for (const Term& term : side->terms()) factor = std::gcd(factor, term.coefficient);
  }
  if (factor > 1) return min(a / factor, b / factor) * factor;
  const Range left = a.range(), right = b.range();
  return make_atom(Atom::Kind::minimum, 0, std::min(a, b), std::max(a, b),
                   {std::min(left.low, right.low), std::min(left.high, right.high)});
}

Expr max(const Expr& a, const Expr& b) { return -min(-a, -b); }

}  // namespace swell::index
