#include "sim/cpu/access.h"

#include <algorithm>

#include "sim/arithmetic.h"
#include "support/error.h"

namespace swell::sim::cpu {
namespace {

using ir::Opcode;

/// Which elements an access touches. An element's offset in the array is the sum of one part that is the
/// same along a row and one that is not, so an affine access never needs an offset for every element.
struct Addresses {
  Value row_part, column_part;
  /// Null if all are on.
  Value on;
};

bool all_inside(const Elements& index, std::int64_t size) {
  const auto* numbers = index.words<std::uint64_t>();
  return !index.has_poison() && std::none_of(numbers, numbers + index.size(), [size](std::uint64_t number) {
    return number >= static_cast<std::uint64_t>(size);
  });
}

void check_bounds(const Interpreter& interpreter, const ir::Op& op, const Array& array, std::size_t axis,
                  const Value& index, const Value& on, const Axes& axes) {
  const std::int64_t size = array.view.shape[axis];
  if (all_inside(*index, size)) return;
  const Value used = on ? apply(Opcode::select, i64, {on, index, integer(0)}, axes) : index;
  const Value used_on = expand(on ? on : scalar(Scalar::boolean, 1), used->axes());
  for (std::int64_t i = 0; i < used->size(); ++i) {
    interpreter.require_written(used->poison(i), "an address");
    const std::int64_t number = used->words<std::int64_t>()[i];
    if (used_on->bits(i) != 0 && (number < 0 || number >= size)) {
      fault_at(op.location, "in {}, {} is outside {}: the index along axis {} is {}, and the shape is {}",
               interpreter.name(), ir::info(op.code).name, array.name, axis, number,
               to_string(array.view.shape));
    }
  }
}

Addresses locate(const Interpreter& interpreter, const ir::Op& op, const Array& array, const Axes& axes) {
  ensure(op.indices.size() == array.view.shape.size(), "an access has not one index for each axis");
  const Value on = interpreter.enabled(axes);
  std::vector<Value> row_terms, column_terms;
  for (std::size_t axis = 0; axis < op.indices.size(); ++axis) {
    Value term = interpreter.index(op.indices[axis], axes);
    check_bounds(interpreter, op, array, axis, term, on, axes);
    const std::int64_t stride = array.view.strides[axis];
    if (stride != 1) term = apply(Opcode::multiply, i64, {term, integer(stride)}, axes);
    (!axes.empty() && term->has_dim(axes.back().dim) ? column_terms : row_terms).push_back(term);
  }
  return {sum_terms(std::move(row_terms), axes), sum_terms(std::move(column_terms), axes), on};
}

/// Whether every row lies densely in memory. `column_part` has the rows' axis, or none at all.
bool has_dense_rows(const Elements& column_part, std::int64_t length) {
  const auto* offsets = column_part.words<std::uint64_t>();
  const auto jumps = [](std::uint64_t offset, std::uint64_t next) { return next != offset + 1; };
  return column_part.size() == length &&
         std::adjacent_find(offsets, offsets + length, jumps) == offsets + length;
}

/// Calls `visit` with the number and the offset of each element that is on.
template <class Visit>
void for_each_element(const Addresses& addresses, const Axes& axes, Visit visit) {
  const Rows rows = rows_of(*addresses.row_part, axes), columns = rows_of(*addresses.column_part, axes);
  const Rows masks = addresses.on ? rows_of(*addresses.on, axes) : Rows{};
  const std::int64_t length = rows.length, step = columns.step, mask_step = masks.step;
  const bool dense = has_dense_rows(*addresses.column_part, length);
  for (std::size_t row = 0; row < rows.starts.size(); ++row) {
    const std::uint64_t base = addresses.row_part->bits(rows.starts[row]);
    const auto* offsets = addresses.column_part->words<std::uint64_t>() + columns.starts[row];
    const auto* on = addresses.on ? addresses.on->words<std::uint32_t>() + masks.starts[row] : nullptr;
    const std::int64_t first = static_cast<std::int64_t>(row) * length;
    if (on != nullptr && mask_step == 0 && *on == 0) continue;
    if (dense && mask_step == 0) {
      const auto start = static_cast<std::int64_t>(base + *offsets);
      for (std::int64_t i = 0; i < length; ++i) visit(first + i, start + i);
      continue;
    }
    for (std::int64_t i = 0; i < length; ++i) {
      if (on == nullptr || on[i * mask_step] != 0) {
        visit(first + i, static_cast<std::int64_t>(base + offsets[i * step]));
      }
    }
  }
}

/// Loads into `result`, or if there is none stores `operand`.
template <class Stored>
void move_words(const Addresses& addresses, Stored* memory, const Elements* operand, Elements* result) {
  if (result != nullptr) {
    for_each_element(addresses, result->axes(),
                     [memory, to = result->words<std::uint32_t>()](std::int64_t i, std::int64_t offset) {
                       to[i] = memory[offset];
                     });
  } else {
    for_each_element(addresses, operand->axes(),
                     [memory, from = operand->words<std::uint32_t>()](std::int64_t i, std::int64_t offset) {
                       memory[offset] = static_cast<Stored>(from[i]);
                     });
  }
}

/// The quick way for the loads and stores that carry nearly all the data. False if it does not apply.
bool move_plainly(const ir::Op& op, const Array& array, const Addresses& addresses, const Elements* operand,
                  Elements* result) {
  if (op.code == Opcode::atomic_add || op.get<ir::Access>().is_volatile || array.shared) return false;
  if (array.view.type == Scalar::boolean || (operand != nullptr && operand->has_poison())) return false;
  void* data = array.view.data;
  switch (byte_size(array.view.type)) {
    case 1: move_words(addresses, static_cast<std::uint8_t*>(data), operand, result); return true;
    case 2: move_words(addresses, static_cast<std::uint16_t*>(data), operand, result); return true;
    case 4: move_words(addresses, static_cast<std::uint32_t*>(data), operand, result); return true;
    default: return false;
  }
}

}  // namespace

void access(const ir::Function& function, Interpreter& interpreter, const ir::Op& op, const Array& array) {
  const ir::Type& type = function.type(op.code == Opcode::load ? op.result() : op.operands.back());
  const int bytes = byte_size(type.element);
  ensure(bytes == byte_size(array.view.type), "an access and its array differ in their element's size");
  const Addresses addresses = locate(interpreter, op, array, type.axes);
  const Value operand =
      op.code == Opcode::load ? nullptr : expand(interpreter.get(op.operands.back()), type.axes);
  const auto result = op.results.empty() ? nullptr : std::make_shared<Elements>(type.element, type.axes);
  if (result && addresses.on) {
    std::fill_n(result->words<std::byte>(), result->size() * (result->is_wide() ? 8 : 4), std::byte{0});
  }
  if (!move_plainly(op, array, addresses, operand.get(), result.get())) {
    for_each_element(addresses, type.axes, [&](std::int64_t i, std::int64_t offset) {
      Number number = operand ? Number{operand->bits(i), operand->poison(i)} : Number{};
      if (array.shared) {
        number = array.shared->access(op, array.shared_offset_bytes + offset * bytes, type.element, number);
      } else {
        interpreter.require_written(number.poison, array.name);
        std::byte* address = static_cast<std::byte*>(array.view.data) + offset * bytes;
        number.bits = access_global(op, address, type.element, number.bits);
      }
      if (!result) return;
      result->set_bits(i, number.bits);
      result->add_poison(i, number.poison);
    });
  }
  if (result) interpreter.define(result);
}

}  // namespace swell::sim::cpu
