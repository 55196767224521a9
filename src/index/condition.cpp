#include "index/condition.h"

#include <algorithm>
#include <numeric>

namespace swell::index {
namespace {

bool same_factors(const Term& a, const Term& b) {
  return std::ranges::equal(a.factors, b.factors,
                            [](const AtomRef& x, const AtomRef& y) { return compare(*x, *y) == 0; });
}

/// Subtracts the multiple of `fact` that cancels one of the condition's terms, and looks at what is left.
bool follows_from(const Expr& condition, const Expr& fact) {
  for (const Term& own : condition.terms()) {
    for (const Term& other : fact.terms()) {
      if ((own.coefficient < 0) != (other.coefficient < 0) || !same_factors(own, other)) continue;
      const std::int64_t common = std::gcd(own.coefficient, other.coefficient);
      const std::int64_t scale = std::abs(other.coefficient) / common;
      // The condition is an integer, so scale * condition > -scale is enough.
      if ((condition * scale - fact * (std::abs(own.coefficient) / common)).range().low > -scale) return true;
    }
  }
  return false;
}

/// x / d + rest >= 0 says the same as x + d * rest >= 0.
Expr without_quotient(const Expr& condition) {
  for (const Term& term : condition.terms()) {
    const Atom& atom = *term.factors.front();
    if (term.coefficient == 1 && term.factors.size() == 1 && atom.kind == Atom::Kind::quotient) {
      return normalize_condition(atom.left + (condition - Expr(term.factors.front())) * atom.number);
    }
  }
  return condition;
}

}  // namespace

Expr normalize_condition(const Expr& condition) {
  std::int64_t factor = 0;
  for (const Term& term : condition.terms()) factor = std::gcd(factor, term.coefficient);
  return factor > 1 ? condition / factor : condition;
}

bool proves(const Expr& condition, std::span<const Expr> facts) {
  if (condition.range().low >= 0) return true;
  if (facts.empty()) return false;
  const Expr normal = without_quotient(normalize_condition(condition));
  return std::ranges::any_of(facts, [&](const Expr& fact) {
    return follows_from(normal, without_quotient(normalize_condition(fact)));
  });
}

std::vector<Expr> simplify_conditions(std::span<const Expr> conditions, std::span<const Expr> facts) {
  std::vector<Expr> open;
  for (const Expr& condition : conditions) {
    if (condition.range().high < 0) return {Expr(-1)};
    if (!proves(condition, facts)) open.push_back(normalize_condition(condition));
  }
  // Among conditions that differ only in their constant, the strictest sorts first.
  std::sort(open.begin(), open.end());
  const auto repeats =
      std::ranges::unique(open, [](const Expr& a, const Expr& b) { return (a - b).is_constant(); });
  open.erase(repeats.begin(), repeats.end());
  return open;
}

}  // namespace swell::index
