#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/function.h"
#include "sim/launch.h"

namespace swell::test {

using ir::Opcode;
using ir::ValueId;
using Values = std::vector<ValueId>;
using Guards = std::vector<Expr>;

/// Writes IR by hand, so that the executors are tested apart from the compiler.
class Builder {
 public:
  /// The operations that follow stand at this line of "kernel.cpp".
  Builder& at(int line);

  /// Adds an operation without a result, or with one.
  void effect(ir::Op op);
  ValueId value(const ir::Type& type, ir::Op op);

  /// A buffer over `data`, which the kernel may write if `name` starts with "out". No strides mean dense.
  template <class T>
  int buffer(const std::string& name, std::vector<T>& data, Scalar type, const Shape& shape,
             const Shape& strides = {}) {
    return add_buffer(name, {data.data(), type, shape, strides});
  }
  int add_buffer(const std::string& name, ArrayView view);

  ValueId constant(const ir::Type& type, std::uint64_t bits);
  ValueId index(const ir::Type& type, const Expr& expr);
  Expr symbol(ValueId id) const { return function.symbol(id); }

  /// Gives the values that the last step yields.
  Values loop(const Expr& end, const Values& initial,
              const std::function<Values(const Expr&, const Values&)>& body);
  /// Runs `body` if `condition` >= 0.
  void when(const Expr& condition, const std::function<void()>& body);

  ir::Function function;
  sim::Launch launch;

 private:
  ir::Block region(Values arguments, const std::function<Values()>& body);

  int line_ = 1;
};

/// Thread IR for sm_90a.
class ThreadBuilder : public Builder {
 public:
  explicit ThreadBuilder(int waves, std::int64_t shared_bytes = 4096, int cluster = 1);

  /// The parameter that holds the buffer's address.
  Expr address(int buffer);
  ValueId load(const ir::Type& type, int buffer, const Expr& address, const Guards& guards = {});
  void store(ValueId stored, int buffer, const Expr& address, const Guards& guards = {});
  /// Adds an operation that has at most indices, an attribute and guards.
  void run(Opcode code, const std::vector<Expr>& indices = {}, const ir::Attribute& attribute = {},
           const Guards& guards = {});
  /// For all waves.
  void barrier();

  void simulate(std::int64_t workgroups = 1) const { sim::run_threads(function, launch, workgroups); }

  Expr lane, wave, workgroup;
};

inline constexpr int kShared = ir::kSharedMemory;

/// Guards that hold where the two are equal.
inline Guards equals(const Expr& a, const Expr& b) { return {a - b, b - a}; }

/// Expects `action` to throw a fault at `line`, whose message has each of `parts`.
void expect_fault(const std::function<void()>& action, int line, const std::vector<std::string>& parts);
void expect_fault(const ThreadBuilder& kernel, int line, const std::vector<std::string>& parts);

/// `count` small signed integers, whose sums of products are exact in f32.
std::vector<float> small_integers(std::int64_t count, unsigned seed);

/// The bits of `numbers` in a 16-bit float type.
std::vector<std::uint16_t> narrowed(Scalar type, const std::vector<float>& numbers);

/// a[m, k] * b[n, k]^T.
std::vector<float> product(const std::vector<float>& a, const std::vector<float>& b, std::int64_t k);

}  // namespace swell::test
