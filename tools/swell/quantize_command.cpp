#include "quantize_command.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <optional>

#include "formats/parts.h"
#include "formats/safetensors_types.h"
#include "library.h"
#include "support/error.h"
#include "swell/quantize.h"
#include "swell/safetensors.h"
#include "swell/spelling.h"

namespace swell::cli {
namespace {

/// Tensors that models usually keep precise. A pattern is matched against ".NAME.", so "*.gate.*" finds
/// one whole word of a dotted name.
struct KeptByDefault {
  std::string_view role;
  const char* pattern;
};

constexpr auto kKeptByDefault = std::to_array<KeptByDefault>({
    {"an output head", "*.lm_head.*"},
    {"an output head", "*.embed_out.*"},
    {"an output head", "*.head.weight."},
    {"an output head", "*.classifier.*"},
    {"an output head", ".output.weight."},
    {"an output head", ".score.weight."},
    {"an embedding", "*embed*"},
    {"an embedding", "*_embd.*"},
    {"an embedding", "*.wte.*"},
    {"an embedding", "*.wpe.*"},
    {"an embedding", "*.shared.weight."},
    {"a router", "*router*"},
    {"a router", "*.gate.*"},
    {"a router", "*.shared_expert_gate.*"},
    {"a bias", "*[._]bias.*"},
});

/// What checkpoints add to a tensor's name for its scales.
constexpr auto kScaleSuffixes = std::to_array<std::string_view>({kScaleSuffix, "_scale_inv"});

bool matches(const char* pattern, const std::string& name) { return fnmatch(pattern, name.c_str(), 0) == 0; }

const std::string* first_match(const std::vector<std::string>& patterns, const std::string& name) {
  for (const std::string& pattern : patterns) {
    if (matches(pattern.c_str(), name)) return &pattern;
  }
  return nullptr;
}

bool has_wide_floats(const StoredTensor& tensor) {
  const std::optional<Scalar> type = scalar_of_stored_type(tensor.type);
  return type && is_float(*type) && byte_size(*type) > 1;
}

std::optional<std::string> why_unfit(const SafetensorsFile& file, const StoredTensor& tensor) {
  if (!has_wide_floats(tensor)) return fmt::format("its type is {}, not F16, BF16, F32 or F64", tensor.type);
  if (file.has_packed(tensor.name)) return "it is already packed";
  if (tensor.shape.size() != 2 && tensor.shape.size() != 3) {
    return fmt::format("its shape {} is no matrix or stack of matrices", to_string(tensor.shape));
  }
  for (const std::string_view suffix : kScaleSuffixes) {
    if (!tensor.name.ends_with(suffix)) continue;
    const StoredTensor* owner = file.find(tensor.name.substr(0, tensor.name.size() - suffix.size()));
    if (owner != nullptr) return fmt::format("it holds the scales of {}", owner->name);
  }
  if (tensor.shape.back() % kMxBlockElements != 0) {
    return fmt::format("its last axis, {}, is no multiple of {}", tensor.shape.back(), kMxBlockElements);
  }
  return std::nullopt;
}

std::optional<std::string> why_unwanted(const QuantizeOptions& options, const std::string& name) {
  if (const std::string* pattern = first_match(options.exclude, name)) {
    return fmt::format("it matches --exclude '{}'", *pattern);
  }
  if (first_match(options.include, name) != nullptr) return std::nullopt;
  if (!options.include.empty()) return "it matches no --include";
  for (const auto& [role, pattern] : kKeptByDefault) {
    if (matches(pattern, "." + name + ".")) return fmt::format("it is {} (--include quantizes it)", role);
  }
  return std::nullopt;
}

/// One shard of a checkpoint may lack what a pattern names, so a pattern without a match is only a warning.
void check_patterns(const SafetensorsFile& file, const QuantizeOptions& options) {
  const auto is_used = [&](const std::string& pattern) {
    return std::ranges::any_of(
        file.tensors(), [&](const StoredTensor& tensor) { return matches(pattern.c_str(), tensor.name); });
  };
  if (!options.include.empty() && std::ranges::none_of(options.include, is_used)) {
    fail("--include '{}' matches no tensor of {}; a pattern must match a whole name, as '*.mlp.*' does",
         options.include.front(), file.path());
  }
  for (const auto* patterns : {&options.include, &options.exclude}) {
    for (const std::string& pattern : *patterns) {
      if (!is_used(pattern)) fmt::print(stderr, "swell: warning: '{}' matches no tensor\n", pattern);
    }
  }
}

/// A stack of experts is quantized as one tall matrix, and its parts get the leading axes back.
void add_quantized(SafetensorsWriter& writer, const std::string& name, const ArrayView& tensor, Format format,
                   ScaleRule rule) {
  const std::int64_t rows = tensor.shape.size() == 3 ? tensor.shape[0] * tensor.shape[1] : tensor.shape[0];
  const PackedMatrix matrix = quantize({tensor.data, tensor.type, {rows, tensor.shape.back()}}, format, rule);
  for (const PackedMatrix::Part& part : matrix.parts()) {
    ArrayView stacked = part.array.view();
    stacked.shape = tensor.shape;
    stacked.shape.back() = part.array.shape().back();
    writer.add(name + part.suffix, Array(stacked));
  }
}

}  // namespace

void quantize_command(const QuantizeOptions& options) {
  const Format format = Format::mxfp4;
  if (!match_choice(options.format, {std::string(to_string(format))}))
    fail("cannot quantize to '{}'; use --format mxfp4", options.format);
  const ScaleRule rule = parse_scale_rule(options.scale_rule);
  const SafetensorsFile file(options.input);
  check_patterns(file, options);

  SafetensorsWriter writer(file.metadata());
  std::string report;
  std::size_t quantized_count = 0;
  for (const StoredTensor& tensor : file.tensors()) {
    std::optional<std::string> reason = why_unfit(file, tensor);
    if (!reason) reason = why_unwanted(options, tensor.name);
    if (reason) {
      writer.add(tensor);
      report += fmt::format("copied {}: {}\n", tensor.name, *reason);
      continue;
    }
    if (const StoredTensor* taken = file.find(tensor.name + std::string(kScaleSuffix))) {
      fail(
          "cannot quantize '{0}': its scales would replace the tensor '{1}'; rename that, or pass --exclude "
          "'{0}'",
          tensor.name, taken->name);
    }
    add_quantized(writer, tensor.name, file.view(tensor.name), format, rule);
    ++quantized_count;
  }
  writer.write(options.output);
  print(fmt::format("{}quantized {} of {} tensors to {} with the {} scale rule; wrote {}\n", report,
                    quantized_count, file.tensors().size(), to_string(format), to_string(rule),
                    options.output));
}

}  // namespace swell::cli
