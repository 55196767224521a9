#include "swell/index.h"

#include "lang/trace.h"
#include "support/error.h"
#include "support/limits.h"

namespace swell {
namespace {

using lang::Trace;

std::int64_t count_atoms(const Expr& expr) {
  std::int64_t count = 0;
  for (const index::Term& term : expr.terms()) {
    for (const index::AtomRef& atom : term.factors)
      count += 1 + count_atoms(atom->left) + count_atoms(atom->right);
  }
  return count;
}

/// An index is kept written out, so one that uses its last value twice in each step doubles with each.
Index limited(Expr expr, std::uint64_t trace) {
  if (count_atoms(expr) > limits::kIndexAtoms) {
    fail(
        "an index has more than {} terms once it is written out; cast its steps to i32, and compute on those "
        "tiles",
        limits::kIndexAtoms);
  }
  return Internal::index(std::move(expr), trace);
}

template <class Combine>
Index combine(const Index& a, const Index& b, Combine operation) {
  const auto &left = Internal::data(a), &right = Internal::data(b);
  if (left.trace != 0 && right.trace != 0 && left.trace != right.trace) {
    fail("two indices from different kernels are combined; make both in one");
  }
  return limited(operation(left.expr, right.expr), left.trace != 0 ? left.trace : right.trace);
}

std::int64_t checked(const Divisor& divisor) {
  if (divisor.value <= 0)
    fail_at(divisor.location, "an index is divided by {}; it must be positive", divisor.value);
  return divisor.value;
}

template <class Ask>
Index about(const Dim& dim, const Location& location, Ask ask) {
  Trace& trace = Trace::current(location);
  return Internal::index(ask(trace, trace.dim(dim)), trace.id());
}

Index from_tile(const Tile& integers, const Location& location) {
  Trace& trace = Trace::current(location);
  if (is_float(integers.type()) || byte_size(integers.type()) > 4 || integers.type() == Scalar::boolean) {
    fail_at(location, "an index cannot be made of {} elements; cast them to i32", to_string(integers.type()));
  }
  return Internal::index(trace.function().symbol(Internal::value(trace, integers, location)), trace.id());
}

}  // namespace

Index Index::from_constant(std::int64_t constant) { return Internal::index(constant, 0); }

Index::Index(const Tile& integers, Location location) : Index(from_tile(integers, location)) {}

Index operator+(const Index& a, const Index& b) { return combine(a, b, std::plus()); }
Index operator-(const Index& a, const Index& b) { return combine(a, b, std::minus()); }
Index operator*(const Index& a, const Index& b) { return combine(a, b, std::multiplies()); }
Index min(const Index& a, const Index& b) { return combine(a, b, index::min); }
Index max(const Index& a, const Index& b) { return combine(a, b, index::max); }

Index operator/(const Index& a, Divisor divisor) {
  return limited(Internal::data(a).expr / checked(divisor), Internal::data(a).trace);
}

Index operator%(const Index& a, Divisor divisor) {
  return limited(Internal::data(a).expr % checked(divisor), Internal::data(a).trace);
}

Index ceil_div(const Index& a, Divisor divisor) { return (a + (checked(divisor) - 1)) / divisor; }

Index size(const Dim& dim, Location location) {
  return about(dim, location,
               [](Trace& trace, int number) { return trace.function().dimensions[number].size; });
}

Index tile_size(const Dim& dim, Location location) {
  return about(dim, location, [](Trace& trace, int number) { return trace.tile_size(number); });
}

Index origin(const Dim& dim, Location location) {
  return about(dim, location,
               [&](Trace& trace, int number) { return trace.window(number, location).origin; });
}

Index extent(const Dim& dim, Location location) {
  return about(dim, location, [&](Trace& trace, int number) {
    const lang::Window window = trace.window(number, location);
    return index::min(window.end - window.origin, trace.tile_size(number));
  });
}

Index local_position(const Dim& dim, Location location) {
  return about(dim, location, [](Trace& trace, int number) { return trace.local_position(number); });
}

Index position(const Dim& dim, Location location) {
  return origin(dim, location) + local_position(dim, location);
}

}  // namespace swell
