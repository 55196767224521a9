#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "ir/type.h"
#include "sim/poison.h"

namespace swell::sim {

using Axes = std::vector<ir::Axis>;

/// The numbers of a value while a kernel runs, in row-major order. It may lack axes that the value's type
/// has, and is then the same all along them: a constant takes one number, and a row index one column.
class Elements {
 public:
  /// The numbers are not initialised.
  Elements(Scalar type, Axes axes);

  Scalar type() const { return type_; }
  const Axes& axes() const { return axes_; }
  std::int64_t size() const { return size_; }
  bool has_dim(int dim) const;

  /// Whether each number takes a 64-bit word. All others are zero-extended to 32 bits.
  bool is_wide() const { return is_wide_; }
  template <class Word>
  Word* words() {
    return static_cast<Word*>(storage_.get());
  }
  template <class Word>
  const Word* words() const {
    return static_cast<const Word*>(storage_.get());
  }

  std::uint64_t bits(std::int64_t i) const {
    return is_wide_ ? words<std::uint64_t>()[i] : words<std::uint32_t>()[i];
  }
  void set_bits(std::int64_t i, std::uint64_t bits) {
    if (is_wide_) {
      words<std::uint64_t>()[i] = bits;
    } else {
      words<std::uint32_t>()[i] = static_cast<std::uint32_t>(bits);
    }
  }

  bool has_poison() const { return !poison_.empty(); }
  Poison poison(std::int64_t i) const { return poison_.empty() ? Poison{} : poison_[i]; }
  void add_poison(std::int64_t i, const Poison& poison) {
    if (!poison) return;
    poison_.resize(size_);
    poison_[i] = poison;
  }

 private:
  struct Free {
    void operator()(void* storage) const { ::operator delete(storage); }
  };

  Scalar type_;
  bool is_wide_;
  Axes axes_;
  std::int64_t size_ = 1;
  std::unique_ptr<void, Free> storage_;
  std::vector<Poison> poison_;
};

/// Values never change once they are computed, so they are shared and not copied.
using Value = std::shared_ptr<const Elements>;

/// One number.
Value scalar(Scalar type, std::uint64_t bits);

/// One i64, the type of all indices.
Value integer(std::int64_t number);

/// Those axes of `order` that any of `values` has. It is an internal error if they have others.
Axes axes_among(const Axes& order, std::span<const Value> values);

/// Where each row of an array with the axes `target` starts among `value`'s numbers, and their distance
/// within a row. A row runs along the last axis.
struct Rows {
  std::vector<std::int64_t> starts;
  std::int64_t step = 0, length = 1;
};
Rows rows_of(const Elements& value, const Axes& target);

/// The same value with exactly the axes `target`, in that order.
Value expand(const Value& value, const Axes& target);

/// The elements at one position of the first axis.
Value slice(const Elements& value, std::int64_t position);

}  // namespace swell::sim
