#include "passes/reindex.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/mapping.h"

namespace swell::passes {

Reindexer::Reindexer(ir::Function& function)
    : function_(function),
      iotas_(ir::local_positions(function)),
      original_(function.body),
      definitions_(ir::definitions(original_)),
      last_site_(ir::last_site(original_)) {}

std::optional<std::vector<const ir::Op*>> Reindexer::slice(ir::ValueId value, int dim) const {
  std::vector<const ir::Op*> ops;
  bool repeatable = true;
  const std::function<void(ir::ValueId)> visit = [&](ir::ValueId each) {
    const ir::Type& type = function_.type(each);
    if (type.kind != ir::Type::Kind::tile || !type.has_dim(dim)) return;
    const auto found = definitions_.find(each);
    const ir::Op* op = found == definitions_.end() ? nullptr : found->second;
    if (op == nullptr || !ir::is_repeatable(function_, *op) || op->code == ir::Opcode::reduce) {
      repeatable = false;
    } else if (op->code != ir::Opcode::iota && std::ranges::find(ops, op) == ops.end()) {
      ir::for_each_use(*op, visit);
      ops.push_back(op);
    }
  };
  visit(value);
  return repeatable ? std::optional(ops) : std::nullopt;
}

bool Reindexer::is_constant_in_blocks(ir::ValueId value, int dim, std::int64_t block) const {
  const std::int64_t extent = function_.dimensions[dim].tile;
  const auto ops = slice(value, dim);
  if (!ops || extent % block != 0) return false;
  constexpr int kBlockNumber = -2, kInsideBlock = -3;
  const Expr position = Expr::symbol(kBlockNumber, {0, extent / block - 1}) * block +
                        Expr::symbol(kInsideBlock, {0, block - 1});
  const int iota = iotas_[dim].as_symbol().value_or(ir::kNoValue);
  return std::ranges::none_of(*ops, [&](const ir::Op* op) {
    const auto varies = [&](const Expr& expr) {
      return index::mentions(index::substitute(expr, iota, position), kInsideBlock);
    };
    return std::ranges::any_of(op->indices, varies) || std::ranges::any_of(op->guards, varies);
  });
}

int Reindexer::smaller_dim(int dim, std::int64_t parts) {
  if (parts == 1) return dim;
  const auto [entry, is_new] =
      smaller_dims_.try_emplace({dim, parts}, static_cast<int>(function_.dimensions.size()));
  if (is_new) {
    const ir::Dimension whole = function_.dimensions[dim];
    const ir::Axis axis{entry->second, whole.tile / parts};
    function_.dimensions.push_back({fmt::format("{}/{}", whole.name, parts), axis.extent, axis.extent});
    const ir::ValueId iota = ir::Builder(function_, new_iotas_)
                                 .add({.code = ir::Opcode::iota, .attribute = ir::Along{axis.dim}},
                                      {Scalar::i32, {axis}}, {0, axis.extent - 1});
    iotas_.push_back(function_.symbol(iota));
  }
  return entry->second;
}

ir::ValueId Reindexer::at(ir::Builder& builder, ir::ValueId value, int dim, int new_dim,
                          const Expr& position) {
  if (new_dim == dim) return value;
  ir::Mapping mapping(function_);
  mapping.set_symbol(iotas_[dim].as_symbol().value_or(ir::kNoValue), position);
  for (const ir::Op* op : slice(value, dim).value_or(std::vector<const ir::Op*>())) {
    ir::Op copy = mapping.clone(*op);
    if (auto* access = std::get_if<ir::Access>(&copy.attribute)) access->site = ++last_site_;
    std::vector<ir::Axis>& axes = function_.values[copy.result()].type.axes;
    const auto axis = std::ranges::find(axes, dim, &ir::Axis::dim);
    if (new_dim < 0) {
      axes.erase(axis);
    } else {
      *axis = {new_dim, function_.dimensions[new_dim].tile};
    }
    builder.add(std::move(copy));
  }
  return mapping(value);
}

void Reindexer::finish() {
  function_.body.ops.insert(function_.body.ops.begin(), new_iotas_.begin(), new_iotas_.end());
}

}  // namespace swell::passes
