// Everything that walks an expression: substitution, evaluation, queries and printing.
#include <algorithm>

#include "index/atom.h"
#include "index/expr.h"
#include "support/error.h"

namespace swell::index {
namespace {

using Replacement = std::function<std::optional<Expr>(const Atom&)>;

std::optional<Expr> substituted(const Expr& expr, const Replacement& replacement);

/// Nothing if no symbol in the atom is replaced.
std::optional<Expr> substituted(const Atom& atom, const Replacement& replacement) {
  if (atom.kind == Atom::Kind::symbol) return replacement(atom);
  const std::optional<Expr> left = substituted(atom.left, replacement);
  const std::optional<Expr> right = substituted(atom.right, replacement);
  if (!left && !right) return std::nullopt;
  if (atom.kind == Atom::Kind::quotient) return *left / atom.number;
  if (atom.kind == Atom::Kind::remainder) return *left % atom.number;
  return min(left.value_or(atom.left), right.value_or(atom.right));
}

std::optional<Expr> substituted(const Expr& expr, const Replacement& replacement) {
  std::vector<Term> kept;
  std::optional<Expr> changed;
  for (const Term& term : expr.terms()) {
    Term same{term.coefficient, {}};
    std::optional<Expr> product;
    for (const AtomRef& factor : term.factors) {
      if (std::optional<Expr> other = substituted(*factor, replacement)) {
        product = product ? *product * *other : *std::move(other);
      } else {
        same.factors.push_back(factor);
      }
    }
    if (!product) {
      kept.push_back(std::move(same));
      continue;
    }
    Expr whole = *product * (same.factors.empty() ? Expr(same.coefficient) : Expr({same}, 0));
    changed = changed ? *changed + whole : std::move(whole);
  }
  if (!changed) return std::nullopt;
  return *changed + Expr(std::move(kept), expr.constant());
}

std::int64_t evaluate(const Atom& atom, const std::function<std::int64_t(int)>& symbol_value) {
  if (atom.kind == Atom::Kind::symbol) return symbol_value(static_cast<int>(atom.number));
  const std::int64_t left = evaluate(atom.left, symbol_value);
  if (atom.kind == Atom::Kind::quotient) return floor_div(left, atom.number);
  if (atom.kind == Atom::Kind::remainder) return floor_mod(left, atom.number);
  return std::min(left, evaluate(atom.right, symbol_value));
}

bool mentions(const Term& term, const std::function<bool(int)>& wanted) {
  return std::ranges::any_of(term.factors, [&](const AtomRef& atom) {
    if (atom->kind == Atom::Kind::symbol) return wanted(static_cast<int>(atom->number));
    return mentions(atom->left, wanted) || mentions(atom->right, wanted);
  });
}

std::string to_string(const Atom& atom, const std::function<std::string(int)>& name) {
  if (atom.kind == Atom::Kind::symbol)
    return name ? name(static_cast<int>(atom.number)) : fmt::format("%{}", atom.number);
  if (atom.kind == Atom::Kind::minimum) {
    return fmt::format("min({}, {})", to_string(atom.left, name), to_string(atom.right, name));
  }
  return fmt::format("{}({}, {})", atom.kind == Atom::Kind::quotient ? "div" : "mod",
                     to_string(atom.left, name), atom.number);
}

}  // namespace

Expr substitute(const Expr& expr, const Replacement& replacement) {
  return substituted(expr, replacement).value_or(expr);
}

Expr substitute(const Expr& expr, int symbol, const Expr& replacement) {
  return substitute(expr, [&](const Atom& atom) {
    return atom.number == symbol ? std::optional(replacement) : std::nullopt;
  });
}

std::int64_t evaluate(const Expr& expr, const std::function<std::int64_t(int)>& symbol_value) {
  // Unsigned, because partial sums may wrap on the way to a result that fits.
  auto sum = static_cast<std::uint64_t>(expr.constant());
  for (const Term& term : expr.terms()) {
    auto product = static_cast<std::uint64_t>(term.coefficient);
    for (const AtomRef& factor : term.factors) product *= evaluate(*factor, symbol_value);
    sum += product;
  }
  return static_cast<std::int64_t>(sum);
}

void for_each_symbol(const Expr& expr, const std::function<void(int)>& visit) {
  mentions(expr, [&](int symbol) {
    visit(symbol);
    return false;
  });
}

bool mentions(const Expr& expr, const std::function<bool(int)>& wanted) {
  return std::ranges::any_of(expr.terms(), [&](const Term& term) { return mentions(term, wanted); });
}

bool mentions(const Expr& expr, int symbol) {
  return mentions(expr, [symbol](int other) { return other == symbol; });
}

Split split(const Expr& expr, const std::function<bool(int)>& wanted) {
  std::vector<Term> with, without;
  for (const Term& term : expr.terms()) (mentions(term, wanted) ? with : without).push_back(term);
  return {Expr(std::move(with), 0), Expr(std::move(without), expr.constant())};
}

std::optional<Expr> stride_along(const Expr& expr, int symbol) {
  Expr stride;
  const Split parts = split(expr, [symbol](int other) { return other == symbol; });
  for (Term term : parts.wanted.terms()) {
    const auto removed = std::erase_if(term.factors, [symbol](const AtomRef& atom) {
      return atom->kind == Atom::Kind::symbol && atom->number == symbol;
    });
    if (removed != 1) return std::nullopt;
    stride = stride + (term.factors.empty() ? Expr(term.coefficient) : Expr({term}, 0));
  }
  return mentions(stride, symbol) ? std::nullopt : std::optional(stride);
}

std::string to_string(const Expr& expr, const std::function<std::string(int)>& name) {
  std::string text;
  const auto append = [&](std::int64_t number, const std::string& factors) {
    if (!text.empty()) text += number < 0 ? " - " : " + ";
    if (text.empty() && number < 0) text += "-";
    const std::uint64_t magnitude = number < 0 ? 0 - static_cast<std::uint64_t>(number) : number;
    if (magnitude != 1 || factors.empty()) text += fmt::format("{}{}", magnitude, factors.empty() ? "" : "*");
    text += factors;
  };
  for (const Term& term : expr.terms()) {
    std::string factors;
    for (const AtomRef& factor : term.factors)
      factors += (factors.empty() ? "" : "*") + to_string(*factor, name);
    append(term.coefficient, factors);
  }
  if (expr.constant() != 0 || text.empty()) append(expr.constant(), "");
  return text;
}

}  // namespace swell::index
