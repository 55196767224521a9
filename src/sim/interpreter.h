#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sim/elements.h"
#include "sim/program.h"

namespace swell::sim {

/// In thread IR an interpreter runs a whole wave, and its values have these two dimensions.
inline constexpr int kVectorDim = -10, kLaneDim = -11;

/// A value, and how it came to be.
struct Slot {
  Value value;
  /// Of a `scaled` value. `value` is then not yet multiplied by it.
  Value factor;
  /// The operation that computed it, before any loop or branch passed it on, and Interpreter::steps then.
  const ir::Op* writer = nullptr;
  std::int64_t written_at = 0;
  /// The value is in flight until Interpreter::land reaches this number.
  std::int64_t ticket = 0;
};

/// Runs the control flow and arithmetic of one workgroup in tile IR, or of one wave in thread IR.
/// It hands every other operation to its executor, which may set it aside between any two.
class Interpreter {
 public:
  /// Reports call it `name`.
  Interpreter(const Program& program, std::string name);

  /// Runs up to the next operation that is the executor's. Null at the end.
  const ir::Op* next();

  const std::string& name() const { return name_; }
  /// How many operations have begun.
  std::int64_t steps() const { return steps_; }
  /// All the axes that a value of this type can have.
  Axes axes_of(const ir::Type& type) const;

  /// A value for the current operation to use. A fault if it is in flight.
  Value get(ir::ValueId id) const;
  const Slot& slot(ir::ValueId id) const;
  /// Sets the current operation's result.
  void define(Value value, std::int64_t ticket = 0);
  /// Ends the flight of the values with tickets up to `ticket`.
  void land(std::int64_t ticket) { landed_ = ticket; }

  /// An index, as i64, with those of `axes` that its symbols have.
  Value index(const Expr& expr, const Axes& axes) const;
  /// An index on which all lanes must agree. `use` says what it is, as "a loop bound".
  std::int64_t uniform_index(const Expr& expr, std::string_view use) const;
  /// Where the current operation's guards and mask hold; null if everywhere.
  Value enabled(const Axes& axes) const;

  /// A fault of the current operation if `poison` has any bits.
  void require_written(const Poison& poison, std::string_view use) const;

 private:
  struct Frame {
    const ir::Block* block;
    std::size_t position = 0;
    /// The loop or branch whose region this is.
    const ir::Op* owner = nullptr;
    std::int64_t counter = 0, end = 0, step = 0;
  };

  bool compute(const ir::Op& op);
  Value all_hold(const std::vector<Expr>& conditions, const Axes& axes) const;
  std::int64_t uniform(const Value& value, std::string_view use) const;
  std::vector<Slot> pass_on(const ir::Op& op) const;
  void assign(std::span<const ir::ValueId> ids, std::vector<Slot> slots);
  void start_loop(const ir::Op& op);
  void iterate(Frame frame, std::vector<Slot> carried);
  void leave_region(std::vector<Slot> yielded);

  const Program& program_;
  std::string name_;
  std::vector<Slot> slots_;
  std::vector<Frame> frames_;
  const ir::Op* op_ = nullptr;
  std::int64_t steps_ = 0, landed_ = 0;
};

/// Reports that bits which nothing wrote reach `use` in `op`, run by `who`.
[[noreturn]] void report_poison(const Program& program, const ir::Op& op, std::string_view who,
                                const Poison& poison, std::string_view use);

}  // namespace swell::sim
