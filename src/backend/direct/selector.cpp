#include "backend/direct/selector.h"

#include "backend/direct/integers.h"
#include "support/error.h"

namespace swell::backend::direct {
namespace {

/// A mask that was needed at most this many instructions ago is used again.
constexpr std::int64_t kMaskLifetime = 24;
constexpr int kParameterBytes = 8;

}  // namespace

int word_count(const ir::Type& type) { return (byte_size(type.element) * type.width + 3) / 4; }

Selector::Selector(const ir::Function& kernel, const target::Target& chip)
    : function(kernel),
      target(chip),
      out(chip.name == "gfx950"),
      arguments(out.incoming(File::scalar, 0, 2)),
      workgroup(out.incoming(File::scalar, 2)),
      thread(out.with_bits(out.incoming(File::vector, 0), 10)),
      words_(kernel.values.size()),
      used_(kernel.values.size()) {
  ir::walk(kernel.body,
           [&](const ir::Op& op) { ir::for_each_use(op, [&](ir::ValueId value) { used_[value] = true; }); });
  for (int i = 0; i < std::ssize(kernel.parameters); ++i) parameters_[kernel.parameters[i].value] = i;
}

Operands Selector::words(ir::ValueId value) {
  if (const auto parameter = parameters_.find(value); parameter != parameters_.end()) {
    const int count = word_count(type(value));
    return words_of(out.pure(make(count == 2 ? "s_load_dwordx2" : "s_load_dword", {},
                                  {arguments, constant(kParameterBytes * parameter->second)}),
                             File::scalar, count));
  }
  if (const auto found = deferred_.find(value); found != deferred_.end()) {
    Deferred& mask = found->second;
    if (!mask.needed_at || out.clock() - *mask.needed_at > kMaskLifetime)
      define(value, select_pure(*this, *mask.op));
    mask.needed_at = out.clock();
  }
  ensure(!words_[value].empty(), "a value is used before its instructions are selected");
  return words_[value];
}

Operands Selector::index(const Expr& expr, int count) {
  Operands offset = number(expr.constant(), Operands(count));
  if (expr.is_constant()) return offset;
  const std::optional<int> symbol = expr.variable_part().as_symbol();
  ensure(symbol && word_count(type(*symbol)) == count, "an index reached the back end unexpanded");
  return compute_wide(out, Alu::add, words(*symbol), offset);
}

}  // namespace swell::backend::direct
