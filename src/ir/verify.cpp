#include "ir/verify.h"

#include <algorithm>

#include "ir/print.h"
#include "ir/walk.h"
#include "support/error.h"

namespace swell::ir {
namespace {

bool is_access(Opcode code) {
  return code == Opcode::load || code == Opcode::store || code == Opcode::atomic_add;
}

class Verifier {
 public:
  Verifier(const Function& function, std::string_view pass)
      : function_(function),
        pass_(pass),
        visible_(function.values.size()),
        defined_(function.values.size()) {}

  void run() {
    const Op outside;
    for (const Parameter& parameter : function_.parameters) define(outside, parameter.value);
    for (const Buffer& buffer : function_.buffers) define(outside, buffer.value);
    check_block(outside, function_.body);
  }

 private:
  void require(bool holds, const Op& op, std::string_view problem) const {
    if (holds) return;
    internal_error(fmt::format("after {}, the {} from {} {}", pass_, info(op.code).name,
                               op.location.line == 0 ? "the compiler" : to_string(op.location), problem));
  }

  const Type& type(ValueId value) const { return function_.type(value); }

  void define(const Op& op, ValueId value) {
    require(!defined_[value], op, "defines a value a second time");
    visible_[value] = defined_[value] = true;
    const Type& own = type(value);
    if (own.kind == Type::Kind::shared) {
      require(!own.axes.empty(), op, "has a shared array whose shape is unresolved");
    } else if (own.kind == Type::Kind::tile && !own.axes.empty()) {
      require(function_.level != Level::thread, op, "gives a tile in thread IR");
      require(own.elements() > 0, op, "gives a tile of unknown size");
      require(function_.level == Level::tile || layout::covers(own.layout, own.axes), op,
              "gives a tile whose layout does not cover it");
    }
  }

  void check_block(const Op& parent, const Block& block) {
    for (const ValueId argument : block.arguments) define(parent, argument);
    for (const Op& op : block.ops) {
      check_op(op);
      require(op.code != Opcode::yield || (&op == &block.ops.back() && &block != &function_.body), op,
              "does not end a region");
    }
    for (const ValueId argument : block.arguments) visible_[argument] = false;
    for (const Op& op : block.ops) {
      for (const ValueId result : op.results) visible_[result] = false;
    }
  }

  void check_op(const Op& op) {
    require(info(op.code).first_level <= function_.level && function_.level <= info(op.code).last_level, op,
            "does not belong at this level");
    for_each_use(op, [&](ValueId used) { require(visible_[used], op, "uses a value that is not in scope"); });
    require(op.mask == kNoValue || type(op.mask).element == Scalar::boolean, op,
            "has a mask that is not boolean");
    for (const Block& region : op.regions) check_region(op, region);
    for (const ValueId result : op.results) define(op, result);
    if (info(op.code).effect == OpcodeInfo::Effect::elementwise) {
      check_elements(op);
      check_broadcast(op, type(op.result()));
    }
    if (is_access(op.code)) check_access(op);
  }

  void check_same_types(const Op& op, std::span<const ValueId> values) const {
    require(std::ranges::equal(values, op.results, [&](ValueId a, ValueId b) { return type(a) == type(b); }),
            op, "passes on values whose types are not its results'");
  }

  void check_region(const Op& op, const Block& region) {
    require(!region.ops.empty() && region.ops.back().code == Opcode::yield, op, "has a region with no yield");
    check_block(op, region);
    check_same_types(op, region.ops.back().operands);
    if (op.code == Opcode::loop) {
      require(op.indices.size() >= 3 && !region.arguments.empty(), op, "lacks its bounds or its counter");
      check_same_types(op, op.operands);
      check_same_types(op, std::span(region.arguments).subspan(1));
    } else {
      require(op.regions.size() == 2 && type(op.operands.front()) == Type{Scalar::boolean}, op,
              "lacks a region or a scalar condition");
    }
  }

  void check_elements(const Op& op) const {
    if (op.code < Opcode::add || op.code > Opcode::select) return;
    const bool compares = op.code >= Opcode::equal && op.code <= Opcode::less_equal;
    const Scalar element = type(op.operands.back()).element;
    require(type(op.result()).element == (compares ? Scalar::boolean : element), op,
            "has the wrong result type");
    for (std::size_t i = 0; i < op.operands.size(); ++i) {
      const bool is_condition = op.code == Opcode::select && i == 0;
      require(type(op.operands[i]).element == (is_condition ? Scalar::boolean : element), op, "mixes types");
    }
  }

  /// Every tile that the operation uses must broadcast to `whole`, within each thread.
  void check_broadcast(const Op& op, const Type& whole) const {
    for_each_use(op, [&](ValueId used) {
      const Type& part = type(used);
      if (part.kind != Type::Kind::tile || part.axes.empty()) return;
      require(std::ranges::all_of(part.axes, [&](const Axis& axis) { return whole.has_dim(axis.dim); }), op,
              "uses a tile with a dimension that it lacks");
      require(function_.level == Level::tile || part.layout == whole.layout ||
                  layout::same_threads(part.layout, layout::project(whole.layout, part.axes)),
              op, "uses a tile that other threads hold");
    });
  }

  void check_access(const Op& op) const {
    if (function_.level == Level::thread) {
      require(op.indices.size() == (op.get<Access>().window ? 2 : 1), op, "does not have one address");
      return;
    }
    const Type& memory = type(op.operands.front());
    const int buffer = op.get<Access>().buffer;
    require((buffer == kSharedMemory) == (memory.kind == Type::Kind::shared), op, "names the wrong memory");
    require(op.indices.size() ==
                (buffer == kSharedMemory ? memory.axes.size() : function_.buffers[buffer].shape.size()),
            op, "does not have one index for each axis");
    const Type& value = type(op.code == Opcode::load ? op.result() : op.operands.back());
    require(value.element == memory.element, op, "has another type than its memory");
    if (!layout::has_partial_sums(value.layout)) check_broadcast(op, value);
  }

  const Function& function_;
  std::string_view pass_;
  std::vector<bool> visible_, defined_;
};

}  // namespace

void verify(const Function& function, std::string_view pass) { Verifier(function, pass).run(); }

}  // namespace swell::ir
