#include "runtime/bind.h"

#include <algorithm>

#include "runtime/overlap.h"
#include "runtime/views.h"
#include "support/error.h"
#include "support/sizes.h"

namespace swell::runtime {
namespace {

constexpr std::string_view kOtherLayout = "compile with facts that hold for it, or use a JitKernel";

std::int64_t size_parameter(const ir::Function& function, const ir::Parameter& parameter,
                            const Matched& given) {
  const std::string& name = function.dimensions[parameter.subject].name;
  const std::int64_t size = given.sizes[parameter.subject];
  if (size < 0) fail("no tensor has the dimension {}; give its size when you compile", name);
  if (size % parameter.divisor != 0) {
    fail(
        "{0} is {1}, but the kernel was compiled for {0} % {2} == 0; pad {0}, or compile without that "
        "assumption",
        name, size, parameter.divisor);
  }
  return size / parameter.divisor;
}

std::int64_t stride_parameter(const ir::Function& function, const ir::Parameter& parameter,
                              const Matched& given) {
  const ir::Buffer& buffer = function.buffers[parameter.subject];
  const ArrayView& view = given.buffers[parameter.subject];
  // Any stride would do; the copy engine wants a positive one.
  if (is_empty(view) || view.shape[parameter.axis] == 1) return 1;
  const std::int64_t stride = view.strides[parameter.axis];
  const int element_bytes = byte_size(buffer.element);
  if (stride % parameter.divisor != 0 || (stride == 0 && buffer.alignment_bytes > element_bytes)) {
    fail(
        "'{}' has a stride of {} bytes along axis {}, but the kernel was compiled for a positive multiple of "
        "{}; {}",
        buffer.name, stride * element_bytes, parameter.axis, buffer.alignment_bytes, kOtherLayout);
  }
  return stride / parameter.divisor;
}

std::int64_t parameter_value(const ir::Function& function, const ir::Parameter& parameter,
                             const Matched& given) {
  switch (parameter.kind) {
    case ir::Parameter::Kind::size: return size_parameter(function, parameter, given);
    case ir::Parameter::Kind::stride: return stride_parameter(function, parameter, given);
    case ir::Parameter::Kind::address: return bytes_of(given.buffers[parameter.subject]).begin;
    // Only a device knows how many it starts: see with_resident.
    case ir::Parameter::Kind::workgroups:
    case ir::Parameter::Kind::quotient: return 0;
  }
  internal_error("unknown kind of parameter");
}

void check_compiled_sizes(const ir::Function& function, const Matched& given) {
  for (std::size_t dim = 0; dim < function.dimensions.size(); ++dim) {
    const auto compiled = function.dimensions[dim].size.as_constant();
    if (compiled && given.sizes[dim] >= 0 && given.sizes[dim] != *compiled) {
      fail(
          "{0} is {1}, but the kernel was compiled for {0} = {2}; compile it for this size, or leave {0} "
          "dynamic",
          function.dimensions[dim].name, given.sizes[dim], *compiled);
    }
  }
}

/// `view` with the strides that the compiled code computes, if they reach the same elements.
ArrayView as_compiled(const ir::Function& function, const sim::Launch& launch, const ir::Buffer& buffer,
                      ArrayView view) {
  Shape shape;
  for (const Expr& size : buffer.shape) shape.push_back(evaluate(function, launch, size));
  if (shape != view.shape) {
    fail("'{}' has the shape {}, but at these sizes the kernel takes {}; check its format and layout",
         buffer.name, to_string(view.shape), to_string(shape));
  }
  const bool empty = is_empty(view);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t compiled = evaluate(function, launch, buffer.strides[axis]);
    if (!empty && shape[axis] > 1 && view.strides[axis] != compiled) {
      fail("'{}' has a stride of {} elements along axis {}, but the kernel was compiled for {}; {}",
           buffer.name, view.strides[axis], axis, compiled, kOtherLayout);
    }
    view.strides[axis] = compiled;
  }
  if (const std::int64_t excess = bytes_of(view).begin % buffer.alignment_bytes; !empty && excess != 0) {
    fail(
        "'{0}' starts {1} bytes past a multiple of {2}, but the kernel was compiled for an alignment of {2}; "
        "{3}",
        buffer.name, excess, buffer.alignment_bytes, kOtherLayout);
  }
  if (const ByteRange span = bytes_of(view);
      buffer.max_span_bytes != 0 && span.end - span.begin > buffer.max_span_bytes) {
    fail(
        "'{}' spans {} bytes, but the kernel was compiled for at most {}; compile with `small = false` in "
        "its ArrayFacts, or use a JitKernel",
        buffer.name, span.end - span.begin, buffer.max_span_bytes);
  }
  return view;
}

bool same_view(const ArrayView& a, const ArrayView& b) {
  return a.data == b.data && a.type == b.type && a.shape == b.shape && a.strides == b.strides;
}

void check_output(const ir::Function& function, const ir::Argument& output,
                  const std::vector<ArrayView>& views) {
  const int own = output.buffers.front();
  const ArrayView& view = views[own];
  if (overlaps_itself(view)) {
    fail("the output '{}' overlaps itself: with shape {} and strides {}, two elements share an address",
         output.name, to_string(view.shape), to_string(view.strides));
  }
  for (int other = 0; other < std::ssize(views); ++other) {
    if (other == own || !overlap(view, views[other])) continue;
    if (output.may_overlap && same_view(view, views[other])) continue;
    fail("the output '{}' overlaps '{}'; give it memory of its own{}", output.name,
         function.buffers[other].name,
         output.may_overlap ? ", or to work in place pass the very same view" : "");
  }
}

std::int64_t count_workgroups(const ir::Function& function, const sim::Launch& launch) {
  Shape tiles;
  for (const ir::Dimension& dimension : function.dimensions) {
    if (!dimension.on_grid) continue;
    const std::int64_t size = evaluate(function, launch, dimension.size);
    tiles.push_back(size == 0 ? 0 : ceil_div(size, dimension.tile));
  }
  if (std::ranges::find(tiles, 0) != tiles.end()) return 0;
  std::optional<std::int64_t> count = checked_volume(tiles);
  // Clusters round the grid up.
  if (count && *count <= kMaxSize && function.level != ir::Level::tile) {
    count = evaluate(function, launch, function.grid.workgroups);
  }
  if (!count || *count > kMaxSize) {
    fail("a grid of {} tiles needs more than {} workgroups; use larger tiles or several launches",
         to_string(tiles), kMaxSize);
  }
  return *count;
}

std::int64_t quotient_of(const ir::Function& function, const sim::Launch& launch,
                         const ir::Parameter& parameter) {
  return evaluate(function, launch, parameter.numerator) /
         std::max<std::int64_t>(1, evaluate(function, launch, parameter.denominator));
}

}  // namespace

Call bind(const ir::Function& function, const Arguments& arguments) {
  const Matched given = match_arguments(function, arguments);
  check_compiled_sizes(function, given);
  Call call;
  for (const ir::Parameter& parameter : function.parameters) {
    const bool is_share = function.balance && index::mentions(function.balance->share, parameter.value);
    call.launch.parameters.push_back(is_share ? quotient_of(function, call.launch, parameter)
                                              : parameter_value(function, parameter, given));
  }
  for (std::size_t i = 0; i < function.buffers.size(); ++i) {
    const ir::Buffer& buffer = function.buffers[i];
    call.launch.buffers.push_back(buffer.use == ir::Buffer::Use::tensor
                                      ? as_compiled(function, call.launch, buffer, given.buffers[i])
                                      : given.buffers[i]);
  }
  call.workgroups = count_workgroups(function, call.launch);
  for (const ir::Argument& argument : function.arguments) {
    if (!argument.encoded && function.buffers[argument.buffers.front()].written) {
      check_output(function, argument, given.buffers);
    }
  }
  return call;
}

Call with_resident(const ir::Function& function, Call call, std::int64_t resident) {
  if (function.grid.persistent == 0) return call;
  call.workgroups = std::min(call.workgroups, resident);
  for (std::size_t i = 0; i < function.parameters.size(); ++i) {
    const ir::Parameter& parameter = function.parameters[i];
    if (parameter.kind == ir::Parameter::Kind::workgroups) call.launch.parameters[i] = call.workgroups;
    if (parameter.kind == ir::Parameter::Kind::quotient)
      call.launch.parameters[i] = quotient_of(function, call.launch, parameter);
  }
  if (function.grid.busy) call.workgroups = evaluate(function, call.launch, *function.grid.busy);
  return call;
}

std::int64_t evaluate(const ir::Function& function, const sim::Launch& launch, const Expr& expr) {
  return index::evaluate(expr, [&](int symbol) {
    const auto parameter = std::ranges::find(function.parameters, symbol, &ir::Parameter::value);
    ensure(parameter != function.parameters.end(),
           "a launch's expression holds a symbol that is no parameter");
    return launch.parameters[parameter - function.parameters.begin()];
  });
}

}  // namespace swell::runtime
