#include "runtime/c_header.h"

#include <fmt/format.h>

#include <algorithm>

#include "backend/ptx/print.h"
#include "runtime/c_header_templates.h"
#include "runtime/c_text.h"
#include "runtime/views.h"
#include "support/error.h"

namespace swell::runtime {
namespace {

using Kind = ir::Parameter::Kind;

/// What differs between the CUDA driver and HIP. `zeroing` takes an array's name and its bytes.
struct Dialect {
  std::string_view header, address, invalid, zeroing;
};

constexpr Dialect kCuda = {kCudaHeader, "CUdeviceptr", "CUDA_ERROR_INVALID_VALUE",
                           "  SWELL_TRY(cuMemsetD8Async(array_{}, 0, (size_t)({}), stream));\n"};
constexpr Dialect kHip = {kHipHeader, "hipDeviceptr_t", "hipErrorInvalidValue",
                          "  SWELL_HIP_TRY(hipMemsetAsync(array_{}, 0, (size_t)({}), stream));\n"};

std::string bytes_literal(const amdgpu::CodeObject& code) {
  constexpr std::size_t kBytesInLine = 32;
  std::string text;
  std::size_t count = 0;
  for (const auto byte : code.bytes())
    text += fmt::format("{}{},", count++ % kBytesInLine == 0 ? "\n  " : "", static_cast<unsigned char>(byte));
  return text;
}

std::string check_text(const ir::Function& function, const ir::Parameter& parameter, const Dialect& dialect) {
  std::string name = argument_name(function, parameter);
  std::string broken = fmt::format("{0} < 0 || {0} > INT32_MAX", name);
  std::int64_t divisor = parameter.divisor;
  if (parameter.kind == Kind::stride) {
    broken = fmt::format("{0} < {1} || {0} >= {2}", name, divisor > 1 ? 1 : 0, kStrideLimit);
  } else if (parameter.kind == Kind::address) {
    broken.clear();
    name.insert(0, "(uintptr_t)");
    divisor = function.buffers[parameter.subject].alignment_bytes;
  }
  return fmt::format("  if ({}{}{} % {} != 0) return {};\n", broken, broken.empty() ? "" : " || ", name,
                     divisor, dialect.invalid);
}

std::string span_check_text(const ir::Function& function, const ir::Buffer& buffer, const Dialect& dialect) {
  std::string elements = "1";
  for (std::size_t axis = 0; axis < buffer.shape.size(); ++axis) {
    elements += fmt::format(" + ((double)({}) - 1) * (double)({})", to_c(function, buffer.shape[axis]),
                            to_c(function, buffer.strides[axis]));
  }
  return fmt::format("  if (({}) * {} > {}) return {};\n", elements, byte_size(buffer.element),
                     buffer.max_span_bytes, dialect.invalid);
}

std::string map_text(const ir::Function& function, const ir::TensorMap& map, std::size_t number) {
  const ir::Buffer& buffer = function.buffers[map.buffer];
  const int bytes = byte_size(buffer.element);
  Texts zeros, shape, strides, box, steps;
  for (std::size_t axis = 0; axis < map.shape.size(); ++axis) {
    box.push_back(fmt::format("(cuuint32_t)({})", to_c(function, map.extent(axis) * map.step(axis))));
    steps.push_back(std::to_string(map.step(axis)));
    const std::string size = to_c(function, map.shape[axis]);
    zeros.push_back(size + " == 0");
    shape.push_back(fmt::format("(cuuint64_t)(empty ? {} : {})", axis == 0 ? 16 / bytes : 1, size));
    strides.push_back(
        fmt::format("(cuuint64_t)(empty ? 16 : {})", to_c(function, map.strides[axis] * bytes)));
  }
  return fmt::format(
      kTensorMap, fmt::arg("number", number), fmt::arg("is_empty", joined(zeros, " || ")),
      fmt::arg("shape", joined(shape, ", ")), fmt::arg("strides", joined(strides, ", ")),
      fmt::arg("box", joined(box, ", ")), fmt::arg("steps", joined(steps, ", ")), fmt::arg("bits", 8 * bytes),
      fmt::arg("rank", map.shape.size()), fmt::arg("placeholder_offset", buffer.written ? 256 : 0),
      fmt::arg("address", "array_" + buffer.name),
      fmt::arg("swizzle", map.swizzle_bytes == 0 ? "NONE" : fmt::format("{}B", map.swizzle_bytes)));
}

std::string residence_text(const ir::Grid& grid) {
  if (grid.persistent == 0) return "";
  const std::string occupancy =
      fmt::format(fmt::runtime(grid.cluster == 1 ? kWorkgroupOccupancy : kClusterOccupancy),
                  fmt::arg("cluster", grid.cluster), fmt::arg("threads", grid.threads()),
                  fmt::arg("shared_bytes", grid.shared_bytes));
  return fmt::format(kResidence, fmt::arg("occupancy", occupancy), fmt::arg("persistent", grid.persistent),
                     fmt::arg("cluster", grid.cluster));
}

/// A line of the opening comment.
std::string array_text(const ir::Function& function, const ir::Buffer& buffer) {
  Texts shape, strides;
  for (const Expr& size : buffer.shape) shape.push_back(to_c(function, size));
  for (const Expr& stride : buffer.strides) strides.push_back(to_c(function, stride));
  if (buffer.use != ir::Buffer::Use::tensor) {
    return fmt::format(" * array_{}: {} [{}], aligned to {} bytes, for one launch at a time{}\n", buffer.name,
                       to_string(buffer.element), shape.front(), buffer.alignment_bytes,
                       buffer.use == ir::Buffer::Use::counters ? "; zero it once" : "");
  }
  return fmt::format(" * array_{}: {} {} [{}], strides [{}], aligned to {} bytes\n", buffer.name,
                     buffer.written ? "output," : "input,", to_string(buffer.element), joined(shape, ", "),
                     joined(strides, ", "), buffer.alignment_bytes);
}

/// Zeroes the outputs that the kernel adds into.
std::string zeroing_text(const ir::Function& function, const Dialect& dialect) {
  std::string text;
  for (const ir::Buffer& buffer : function.buffers) {
    if (!buffer.zeroed) continue;
    Expr elements = 1;
    for (std::size_t axis = buffer.shape.size(); axis-- > 0; elements = elements * buffer.shape[axis]) {
      if (buffer.strides[axis] != elements)
        fail("a C header cannot zero '{}', which is not dense; add the parts in order", buffer.name);
    }
    text += fmt::format(fmt::runtime(dialect.zeroing), buffer.name,
                        to_c(function, elements * byte_size(buffer.element)));
  }
  return text;
}

/// Arrays, then sizes, then strides.
std::string signature_text(const ir::Function& function, const Dialect& dialect) {
  std::string text;
  for (const Kind kind : {Kind::address, Kind::size, Kind::stride}) {
    for (const ir::Parameter& parameter : function.parameters) {
      if (parameter.kind != kind) continue;
      text += fmt::format(", {} {}", kind == Kind::address ? dialect.address : "int64_t",
                          argument_name(function, parameter));
    }
  }
  return text;
}

}  // namespace

std::string c_header(const Program& program) {
  const ir::Function function = with_c_names(program.thread);
  const amdgpu::CodeObject* const code = program.code_object.get();
  const Dialect& dialect = code != nullptr ? kHip : kCuda;
  Texts arrays, checks, quotients, parameters, arguments, maps, zeros, tiles;
  for (const ir::Buffer& buffer : function.buffers) arrays.push_back(array_text(function, buffer));
  for (const ir::Parameter& parameter : function.parameters) {
    if (parameter.kind == Kind::quotient) {
      quotients.push_back(
          fmt::format("  const int64_t {} = swellc_share({}, {});\n", parameter_text(function, parameter),
                      to_c(function, parameter.numerator), to_c(function, parameter.denominator)));
    } else if (parameter.kind != Kind::workgroups) {
      checks.push_back(check_text(function, parameter, dialect));
    }
    arguments.push_back(fmt::format("&p[{}]", parameters.size()));
    parameters.push_back(parameter_text(function, parameter));
  }
  for (const ir::Buffer& buffer : function.buffers) {
    if (buffer.max_span_bytes != 0) checks.push_back(span_check_text(function, buffer, dialect));
  }
  for (const ir::TensorMap& map : function.tensor_maps) {
    arguments.push_back(fmt::format("&map{}", maps.size()));
    maps.push_back(map_text(function, map, maps.size()));
  }
  for (const ir::Dimension& dimension : function.dimensions) {
    if (!dimension.on_grid) continue;
    zeros.push_back(to_c(function, dimension.size) + " == 0");
    const Expr count = ceil_div(dimension.size, std::max<std::int64_t>(dimension.tile, 1));
    tiles.push_back(fmt::format("(double)({})", to_c(function, count)));
  }
  const ir::Grid& grid = function.grid;
  const std::string hip_residence =
      grid.persistent == 0 ? "INT32_MAX" : fmt::format("processors * {}", grid.persistent);
  return fmt::format(
      fmt::runtime(dialect.header), fmt::arg("arithmetic", kArithmetic), fmt::arg("name", function.name),
      fmt::arg("target", program.target), fmt::arg("schedule", comment_text(program.schedule)),
      fmt::arg("arrays", joined(arrays, "")), fmt::arg("prefix", "swell_" + function.name),
      fmt::arg("code", code != nullptr ? bytes_literal(*code) : string_literal(program.assembly)),
      fmt::arg("entry", code != nullptr ? code->kernel().name : backend::ptx::entry_name(function)),
      fmt::arg("shared_bytes", grid.shared_bytes), fmt::arg("threads", grid.threads()),
      fmt::arg("residence", code != nullptr ? hip_residence : residence_text(grid)),
      fmt::arg("signature", signature_text(function, dialect)), fmt::arg("checks", joined(checks, "")),
      fmt::arg("quotients", joined(quotients, "")), fmt::arg("parameters", joined(parameters, ", ")),
      fmt::arg("is_empty", joined(zeros, " || ", "0")), fmt::arg("tiles", joined(tiles, " * ", "1")),
      fmt::arg("workgroups", to_c(function, grid.busy.value_or(grid.workgroups))),
      fmt::arg("zeroing", zeroing_text(function, dialect)), fmt::arg("maps", joined(maps, "")),
      fmt::arg("arguments", joined(arguments, ", ")));
}

}  // namespace swell::runtime
