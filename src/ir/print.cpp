#include "ir/print.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace swell::ir {
namespace {

template <class Items, class Show>
std::string join(const Items& items, Show show) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + show(item);
  return text;
}

std::string show_values(const std::vector<ValueId>& values) {
  return join(values, [](ValueId value) { return fmt::format("%{}", value); });
}

std::string show_exprs(const std::vector<Expr>& exprs) {
  return join(exprs, [](const Expr& expr) { return index::to_string(expr); });
}

std::string flag(bool set, std::string_view name) { return set ? fmt::format(" {}", name) : ""; }

std::string number(std::int64_t value, std::string_view name) {
  return value != 0 ? fmt::format(" {}={}", name, value) : "";
}

constexpr std::array kUpdates = {"",       " as minimum", " as maximum", " as and",
                                 " as or", " as xor",     " as exchange"};

struct AttributePrinter {
  const Function& function;

  std::string dim(int index) const { return index >= 0 ? " " + function.dimensions[index].name : ""; }
  std::string buffer(int index) const { return " " + (index < 0 ? "shared" : function.buffers[index].name); }

  std::string operator()(std::monostate /*none*/) const { return ""; }
  std::string operator()(Bits bits) const {
    return bits.value < 256 ? fmt::format(" {}", bits.value) : fmt::format(" {:#x}", bits.value);
  }
  std::string operator()(Along along) const { return dim(along.dim); }
  std::string operator()(const Access& access) const {
    return buffer(access.buffer) + flag(access.is_volatile, "volatile") +
           flag(access.non_temporal, "non_temporal") + flag(access.transposed, "transposed") +
           flag(access.window, "window") + number(access.lane_bytes, "bytes") +
           number(access.swizzle_bytes, "swizzle") + flag(access.synchronizes, "synchronizes") +
           number(access.peer, "peer") + kUpdates.at(static_cast<std::size_t>(access.update));
  }
  std::string operator()(const Loop& loop) const {
    return (loop.over_grid ? " grid" : dim(loop.dim)) + flag(loop.staggered, "staggered") +
           flag(loop.is_conditional, "conditional");
  }
  std::string operator()(const Reduce& reduce) const {
    return fmt::format(" {}{}", info(reduce.combine).name, dim(reduce.dim));
  }
  std::string operator()(const Product& product) const {
    return dim(product.dim) +
           (product.pieces > 1 ? fmt::format(" piece {}/{}", product.piece, product.pieces) : "") +
           number(product.most_terms.value_or(0), "terms");
  }
  std::string operator()(const Placement& placement) const {
    return (placement.ring >= 0 ? fmt::format(" ring={}", placement.ring) : "") +
           number(placement.offset_bytes, "offset") + number(placement.pitch_bytes, "pitch");
  }
  std::string operator()(const Copy& copy) const {
    return fmt::format("{} box={}", buffer(copy.buffer), fmt::join(copy.box, "x")) +
           (copy.shortening ? " rows=" + index::to_string(copy.shortening->extent) : "") +
           flag(copy.contiguous, "contiguous") + flag(copy.multicast, "multicast");
  }
  std::string operator()(const Join& parts) const { return flag(parts.in_cluster, "in_cluster"); }
  std::string operator()(Roles /*marker*/) const { return " roles"; }
  std::string operator()(const RingUse& use) const {
    return fmt::format(" ring={}{}", use.ring, flag(use.previous, "previous"));
  }
  std::string operator()(Hardware which) const {
    constexpr std::array<const char*, 4> kNames = {" lane", " wave", " workgroup", " workgroup_count"};
    return kNames[static_cast<std::size_t>(which)];
  }
  std::string operator()(Pending pending) const { return fmt::format(" {}", pending.groups); }
  std::string operator()(const Barrier& barrier) const {
    return number(barrier.waves, "waves") + flag(barrier.publishes, "publishes") +
           flag(barrier.cluster, "cluster") + flag(barrier.turn == Barrier::Turn::wait, "wait_for_turn") +
           flag(barrier.turn == Barrier::Turn::pass, "pass_turn");
  }
  std::string operator()(const Transfer& transfer) const {
    return buffer(transfer.buffer) + number(transfer.bytes, "bytes") + flag(transfer.multicast, "multicast");
  }
  std::string operator()(const Mfma& mfma) const {
    return fmt::format(" {} {}{}{}", to_string(mfma.types[0]), to_string(mfma.types[1]),
                       number(mfma.scale_bytes[0], "a_scale_byte"),
                       number(mfma.scale_bytes[1], "b_scale_byte"));
  }
  std::string operator()(const Wgmma& wgmma) const {
    return fmt::format(" {}{} n={}{}{}{}", to_string(wgmma.element),
                       wgmma.b_element.value_or(wgmma.element) == wgmma.element
                           ? ""
                           : fmt::format(" {}", to_string(*wgmma.b_element)),
                       wgmma.n, flag(wgmma.overwrites, "overwrites"),
                       flag(wgmma.a.transposed, "transposed_a"), flag(wgmma.b.transposed, "transposed_b"));
  }
};

void print_block(const Function& function, const Block& block, std::size_t depth, std::string& text) {
  const std::string indent(2 * depth, ' ');
  for (const Op& op : block.ops) {
    if (op.code == Opcode::yield && op.operands.empty()) continue;
    text += indent + (op.results.empty() ? "" : show_values(op.results) + " = ");
    text += std::string(info(op.code).name) + std::visit(AttributePrinter{function}, op.attribute);
    if (!op.operands.empty()) text += fmt::format(" ({})", show_values(op.operands));
    if (!op.indices.empty()) text += fmt::format(" [{}]", show_exprs(op.indices));
    if (!op.guards.empty()) text += fmt::format(" if 0 <= [{}]", show_exprs(op.guards));
    if (op.mask != kNoValue) text += fmt::format(" if %{}", op.mask);
    if (!op.results.empty()) {
      text +=
          " : " + join(op.results, [&](ValueId result) {
            const Value& value = function.values[result];
            return to_string(function, value.type) + (value.name.empty() ? "" : " \"" + value.name + "\"");
          });
    }
    for (const Block& region : op.regions) {
      text += region.arguments.empty() ? " {\n" : fmt::format(" {{ {} ->\n", show_values(region.arguments));
      print_block(function, region, depth + 1, text);
      text += indent + "}";
    }
    text += "\n";
  }
}

std::string show_parameter(const Function& function, const Parameter& parameter) {
  const std::string divisor = parameter.divisor == 1 ? "" : fmt::format(" / {}", parameter.divisor);
  if (parameter.kind == Parameter::Kind::size) return function.dimensions[parameter.subject].name + divisor;
  if (parameter.kind == Parameter::Kind::workgroups) return "workgroups";
  if (parameter.kind == Parameter::Kind::quotient)
    return fmt::format("({}) / ({})", index::to_string(parameter.numerator),
                       index::to_string(parameter.denominator));
  const std::string& name = function.buffers[parameter.subject].name;
  if (parameter.kind == Parameter::Kind::address) return "address of " + name;
  return fmt::format("stride {} of {}{}", parameter.axis, name, divisor);
}

}  // namespace

std::string to_string(const Function& function, const Type& type) {
  std::string text =
      (type.kind == Type::Kind::shared ? "shared " : "") + std::string(to_string(type.element));
  if (type.width != 1) text += fmt::format("x{}", type.width);
  std::vector<std::string> names;
  names.reserve(function.dimensions.size());
  for (const Dimension& dimension : function.dimensions) names.push_back(dimension.name);
  if (!type.axes.empty()) {
    text += fmt::format("[{}]", join(type.axes, [&](const Axis& axis) {
                          if (axis.dim < 0) return std::to_string(axis.extent);
                          return names[axis.dim] + (axis.extent == 0 ? "" : fmt::format("={}", axis.extent));
                        }));
  }
  return type.layout.empty() ? text : fmt::format("{} <{}>", text, layout::to_string(type.layout, names));
}

std::string to_string(const Function& function, const Expr& expr) {
  return index::to_string(expr, [&](int symbol) {
    const auto found = std::ranges::find(function.parameters, symbol, &Parameter::value);
    return found == function.parameters.end() ? fmt::format("%{}", symbol)
                                              : fmt::format("({})", show_parameter(function, *found));
  });
}

std::string to_string(const Function& function) {
  constexpr std::array<const char*, 3> kLevels = {"tile", "distributed", "thread"};
  std::string text =
      fmt::format("{} kernel {}\n", kLevels[static_cast<std::size_t>(function.level)], function.name);
  for (const Parameter& parameter : function.parameters) {
    text += fmt::format("  %{} = {}\n", parameter.value, show_parameter(function, parameter));
  }
  for (const Buffer& buffer : function.buffers) {
    text += fmt::format("  %{} = {} {} : {}[{}] strides [{}]\n", buffer.value,
                        buffer.written ? "output" : "input", buffer.name, to_string(buffer.element),
                        show_exprs(buffer.shape), show_exprs(buffer.strides));
  }
  if (function.level != Level::tile) {
    const Grid& grid = function.grid;
    text += fmt::format("  grid [{}] waves={}{}{}{}{}{}\n", index::to_string(grid.workgroups), grid.waves,
                        number(grid.teams > 1 ? grid.teams : 0, "teams"),
                        number(grid.producer_waves, "producer_waves"), number(grid.cluster, "cluster"),
                        number(grid.persistent, "persistent"), number(grid.shared_bytes, "shared_bytes"));
  }
  for (std::size_t ring = 0; ring < function.rings.size(); ++ring) {
    text += fmt::format("  ring {} slots={}{}\n", ring, function.rings[ring].slots,
                        flag(function.rings[ring].by_producer, "by_producer"));
  }
  text += "{\n";
  print_block(function, function.body, 1, text);
  return text + "}\n";
}

}  // namespace swell::ir
