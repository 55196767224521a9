#include "formula.h"

#include <fmt/core.h>

#include <algorithm>

namespace swell::test {
namespace {

std::int64_t modulo(std::int64_t a, std::int64_t divisor) { return (a % divisor + divisor) % divisor; }

Formula number(std::int64_t value) {
  return {value, [value](const Point&) { return value; }, std::to_string(value)};
}

template <class Operation>
Formula combine(std::string_view name, const Formula& a, const Formula& b, Expr expr, Operation operation) {
  return {std::move(expr),
          [operation, left = a.plain, right = b.plain](const Point& point) -> std::int64_t {
            return operation(left(point), right(point));
          },
          fmt::format("({} {} {})", a.text, name, b.text)};
}

Formula sum(const Formula& a, const Formula& b) { return combine("+", a, b, a.expr + b.expr, std::plus()); }
Formula times(const Formula& a, const Formula& b) {
  return combine("*", a, b, a.expr * b.expr, std::multiplies());
}

Formula quotient(const Formula& a, std::int64_t divisor) {
  return combine("/", a, number(divisor), a.expr / divisor,
                 [](auto x, auto d) { return (x - modulo(x, d)) / d; });
}

Formula rest(const Formula& a, std::int64_t divisor) {
  return combine("%", a, number(divisor), a.expr % divisor, modulo);
}

}  // namespace

Formulas::Formulas(std::uint64_t seed) : random_(seed) {
  for (int id = 0; id < kSymbols; ++id) {
    const std::int64_t low = between(0, 2) == 0 ? between(-9, 9) : 0,
                       multiple = between(0, 3) == 0 ? factor() : 1;
    facts_[id] = {{low, low + factor() - 1}, multiple};
    index::Range declared{low * multiple, facts_[id].range.high * multiple};
    if (between(0, 5) == 0) declared.high = index::Range{}.high;
    if (between(0, 9) == 0) declared.low = index::Range{}.low;
    symbols_[id] = Expr::symbol(id, declared, multiple);
  }
}

std::int64_t Formulas::between(std::int64_t low, std::int64_t high) {
  return low + static_cast<std::int64_t>(random_() % (high - low + 1));
}

std::int64_t Formulas::factor() {
  constexpr std::array<std::int64_t, 12> kFactors = {1, 2, 2, 3, 4, 4, 6, 7, 8, 12, 16, 32};
  return kFactors[between(0, kFactors.size() - 1)];
}

Formula Formulas::leaf(int id) const {
  return {symbols_[id], [id](const Point& point) { return point[id]; }, fmt::format("%{}", id)};
}

Formula Formulas::linear() {
  Formula total = number(between(-20, 20));
  for (int id = 0; id < kSymbols; ++id) {
    const std::int64_t sign = between(-1, 1);
    total = sum(total, times(leaf(id), number(sign * factor())));
  }
  return total;
}

Formula Formulas::formula(int depth) {
  if (depth == 0) return between(0, 1) == 0 ? linear() : leaf(static_cast<int>(between(0, kSymbols - 1)));
  const Formula a = formula(depth - 1), b = formula(static_cast<int>(between(0, depth - 1)));
  const std::int64_t d = factor();
  switch (between(0, 10)) {
    case 0: return sum(a, b);
    case 1: return combine("-", a, b, a.expr - b.expr, std::minus());
    // One factor is small, so that plain integers do not overflow.
    case 2: return times(a, rest(b, d));
    case 3: return sum(times(a, number(d)), b);
    case 4: return combine("min", a, b, min(a.expr, b.expr), [](auto x, auto y) { return std::min(x, y); });
    case 5: return combine("max", a, b, max(a.expr, b.expr), [](auto x, auto y) { return std::max(x, y); });
    case 6: return sum(times(quotient(a, d), number(d)), sum(b, rest(a, d)));
    case 7:
      return combine("ceil_div", a, number(d), ceil_div(a.expr, d),
                     [](auto x, auto y) { return (x + modulo(-x, y)) / y; });
    case 8: return rest(a, d);
    case 9: return times(leaf(0), formula(0));
    default: return quotient(a, d);
  }
}

Point Formulas::point() {
  Point point{};
  for (int id = 0; id < kSymbols; ++id) {
    const auto [low, high] = facts_[id].range;
    const std::array<std::int64_t, 4> choices = {low, high, between(low, high), between(low, high)};
    point[id] = choices[between(0, 3)] * facts_[id].multiple;
  }
  return point;
}

std::int64_t value_at(const Expr& expr, const Point& point) {
  return index::evaluate(expr, [&](int id) { return point.at(id); });
}

}  // namespace swell::test
