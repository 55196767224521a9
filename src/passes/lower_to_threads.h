#pragma once

#include "ir/function.h"
#include "passes/thread_builder.h"

namespace swell::passes {

/// What a back end adds to the lowering: its products, its copies, and its spelling of waits.
class ChipLowering {
 public:
  ChipLowering() = default;
  ChipLowering(const ChipLowering&) = delete;
  ChipLowering& operator=(const ChipLowering&) = delete;
  virtual ~ChipLowering() = default;

  /// At the start and the end of the program.
  virtual void begin(ThreadBuilder& builder) = 0;
  virtual void end(ThreadBuilder& builder) = 0;
  /// At the start of each region of the branch between roles.
  virtual void enter_role(ThreadBuilder& builder, bool producer) = 0;
  /// Lowers the operation, if the chip has a way of its own.
  virtual bool lower(ThreadBuilder& builder, const ir::Op& op) = 0;
  /// The registers that one instruction of the product accumulates in.
  virtual int accumulator_width(const ir::Function& function, const ir::Op& product) const = 0;
};

/// Turns distributed IR into one lane's program: an operation for each register, and an address and a mask
/// for each element accessed.
void lower_to_threads(ir::Function& function, ChipLowering& chip);

}  // namespace swell::passes
