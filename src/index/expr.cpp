// Normal forms, their order, and the ring operations. division.cpp has the rules for the atoms.
#include "index/expr.h"

#include <algorithm>
#include <numeric>

#include "index/atom.h"
#include "support/error.h"

namespace swell::index {
namespace {

constexpr std::int64_t kLowest = Range{}.low, kHighest = Range{}.high;

[[noreturn]] void overflow() { fail("an index does not fit in 64 bits; use smaller sizes or strides"); }

std::int64_t exact_sum(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) overflow();
  return sum;
}

std::int64_t exact_product(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) overflow();
  return product;
}

std::int64_t saturating_product(std::int64_t a, std::int64_t b) {
  if (a == 0 || b == 0) return 0;
  std::int64_t product = 0;
  if (is_bounded(a) && is_bounded(b) && !__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) == (b < 0) ? kHighest : kLowest;
}

/// A sum of bounds on the side where `unbounded` lies. What overflows is unbounded, which is always safe.
std::int64_t bound_sum(std::int64_t a, std::int64_t b, std::int64_t unbounded) {
  std::int64_t sum = 0;
  return !is_bounded(a) || !is_bounded(b) || __builtin_add_overflow(a, b, &sum) ? unbounded : sum;
}

Range operator*(const Range& a, const Range& b) {
  const auto [low, high] =
      std::minmax({saturating_product(a.low, b.low), saturating_product(a.low, b.high),
                   saturating_product(a.high, b.low), saturating_product(a.high, b.high)});
  return {low, high};
}

int order(std::int64_t a, std::int64_t b) { return static_cast<int>(a > b) - static_cast<int>(a < b); }

int compare_factors(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size() ? -1 : 1;
  for (std::size_t i = 0; i < a.factors.size(); ++i) {
    if (const int difference = compare(*a.factors[i], *b.factors[i])) return difference;
  }
  return 0;
}

/// Rewrites one c·d·(x/d) + c·(x%d) as c·x, if there is one.
std::optional<Expr> recombine(const Expr& expr) {
  for (const Term& low : expr.terms()) {
    const Atom& remainder = *low.factors.front();
    if (low.factors.size() != 1 || remainder.kind != Atom::Kind::remainder) continue;
    for (const Term& high : expr.terms()) {
      const Atom& quotient = *high.factors.front();
      if (high.factors.size() != 1 || quotient.kind != Atom::Kind::quotient ||
          quotient.number != remainder.number || high.coefficient % quotient.number != 0 ||
          high.coefficient / quotient.number != low.coefficient || quotient.left != remainder.left) {
        continue;
      }
      std::vector<Term> others;
      for (const Term& term : expr.terms()) {
        if (&term != &low && &term != &high) others.push_back(term);
      }
      return Expr(std::move(others), expr.constant()) + remainder.left * low.coefficient;
    }
  }
  return std::nullopt;
}

std::size_t mix(std::size_t seed, std::size_t value) { return (seed ^ value) * 0x100000001B3 + (seed >> 29); }

}  // namespace

Expr make_atom(Atom::Kind kind, std::int64_t number, Expr left, Expr right, Range range,
               std::int64_t multiple) {
  if (range.low == range.high && is_bounded(range.low)) return range.low;
  const std::size_t hash = mix(mix(mix(static_cast<std::size_t>(kind), number), left.hash()), right.hash());
  return Expr(std::make_shared<const Atom>(
      Atom{kind, number, std::move(left), std::move(right), range, multiple, hash}));
}

Expr::Expr(AtomRef atom) { terms_.push_back({1, {std::move(atom)}}); }

Expr::Expr(std::vector<Term> terms, std::int64_t constant) : constant_(constant) {
  std::ranges::sort(terms, [](const Term& a, const Term& b) { return compare_factors(a, b) < 0; });
  terms_.reserve(terms.size());
  for (Term& term : terms) {
    if (!terms_.empty() && compare_factors(terms_.back(), term) == 0) {
      terms_.back().coefficient = exact_sum(terms_.back().coefficient, term.coefficient);
    } else {
      terms_.push_back(std::move(term));
    }
  }
  std::erase_if(terms_, [](const Term& term) { return term.coefficient == 0; });
}

Expr Expr::symbol(int id, Range range, std::int64_t multiple) {
  return make_atom(Atom::Kind::symbol, id, {}, {}, range, multiple);
}

std::optional<std::int64_t> Expr::as_constant() const {
  return is_constant() ? std::optional(constant_) : std::nullopt;
}

const Atom* Expr::as_atom() const {
  const bool single =
      constant_ == 0 && terms_.size() == 1 && terms_[0].coefficient == 1 && terms_[0].factors.size() == 1;
  return single ? terms_[0].factors[0].get() : nullptr;
}

std::optional<int> Expr::as_symbol() const {
  const Atom* atom = as_atom();
  if (atom == nullptr || atom->kind != Atom::Kind::symbol) return std::nullopt;
  return static_cast<int>(atom->number);
}

Expr Expr::variable_part() const {
  Expr part = *this;
  part.constant_ = 0;
  return part;
}

Range Expr::range() const {
  Range total{constant_, constant_};
  for (const Term& term : terms_) {
    Range product{term.coefficient, term.coefficient};
    for (const AtomRef& factor : term.factors) product = product * factor->range;
    total = {bound_sum(total.low, product.low, kLowest), bound_sum(total.high, product.high, kHighest)};
  }
  return total;
}

std::int64_t Expr::known_divisor() const {
  std::int64_t divisor = std::abs(constant_);
  for (const Term& term : terms_) {
    std::int64_t multiple = term.coefficient;
    for (const AtomRef& factor : term.factors) multiple = exact_product(multiple, factor->multiple);
    divisor = std::gcd(divisor, multiple);
  }
  return divisor;
}

std::size_t Expr::hash() const {
  std::size_t hash = constant_;
  for (const Term& term : terms_) {
    hash = mix(hash, term.coefficient);
    for (const AtomRef& factor : term.factors) hash = mix(hash, factor->hash);
  }
  return hash;
}

int compare(const Atom& a, const Atom& b) {
  if (&a == &b) return 0;
  if (a.kind != b.kind) return a.kind < b.kind ? -1 : 1;
  if (a.number != b.number || a.kind == Atom::Kind::symbol) return order(a.number, b.number);
  const int left = compare(a.left, b.left);
  return left != 0 ? left : compare(a.right, b.right);
}

int compare(const Expr& a, const Expr& b) {
  if (a.terms().size() != b.terms().size()) return a.terms().size() < b.terms().size() ? -1 : 1;
  for (std::size_t i = 0; i < a.terms().size(); ++i) {
    if (const int factors = compare_factors(a.terms()[i], b.terms()[i])) return factors;
    if (const int scale = order(a.terms()[i].coefficient, b.terms()[i].coefficient)) return scale;
  }
  return order(a.constant(), b.constant());
}

Expr operator+(const Expr& a, const Expr& b) {
  std::vector<Term> terms = a.terms();
  terms.insert(terms.end(), b.terms().begin(), b.terms().end());
  Expr sum(std::move(terms), exact_sum(a.constant(), b.constant()));
  if (std::optional<Expr> simpler = recombine(sum)) return *std::move(simpler);
  return sum;
}

Expr operator-(const Expr& a) { return a * -1; }
Expr operator-(const Expr& a, const Expr& b) { return a + -b; }

Expr operator*(const Expr& a, const Expr& b) {
  std::vector<Term> terms;
  const auto add_scaled = [&](const Expr& expr, std::int64_t scale) {
    if (scale == 0) return;
    for (const Term& term : expr.terms())
      terms.push_back({exact_product(term.coefficient, scale), term.factors});
  };
  add_scaled(a, b.constant());
  add_scaled(b, a.constant());
  for (const Term& left : a.terms()) {
    for (const Term& right : b.terms()) {
      Term product{exact_product(left.coefficient, right.coefficient), left.factors};
      product.factors.insert(product.factors.end(), right.factors.begin(), right.factors.end());
      std::ranges::sort(product.factors,
                        [](const AtomRef& x, const AtomRef& y) { return compare(*x, *y) < 0; });
      terms.push_back(std::move(product));
    }
  }
  return {std::move(terms), exact_product(a.constant(), b.constant())};
}

}  // namespace swell::index
