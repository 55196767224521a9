// A safetensors file is the header's length in 8 bytes, the header, and the tensors' bytes end to end.

#include "swell/safetensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "formats/safetensors_header.h"
#include "formats/safetensors_types.h"
#include "formats/views.h"
#include "support/error.h"
#include "support/files.h"
#include "support/sizes.h"

namespace swell {
namespace {

using Bytes = std::span<const std::byte>;

constexpr std::size_t kLengthBytes = sizeof(std::uint64_t);
/// The format's own limit.
constexpr std::uint64_t kLargestHeaderBytes = 100'000'000;
constexpr std::size_t kNamesToList = 12;

/// How the files that are often mistaken for safetensors begin, and what to say about each.
constexpr auto kOtherFormats = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"version https://git-lfs", "a Git LFS pointer; run `git lfs pull` to get the tensors"},
    {"PK\x03\x04", "a zip archive, as torch.save and numpy.savez write; convert it to safetensors"},
    {"GGUF", "a GGUF file; convert it to safetensors"},
});

std::string_view header_text(Bytes file, const std::string& path) {
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  if (file.size() < kLengthBytes) {
    fail("{} is truncated: it has {} bytes, too few for a safetensors header", path, file.size());
  }
  const auto length = load_unaligned<std::uint64_t>(file.data(), 0);
  if (length > kLargestHeaderBytes) {
    for (const auto& [start, advice] : kOtherFormats) {
      if (text.starts_with(start)) fail("{} is not a safetensors file but {}", path, advice);
    }
    fail("{} is not a safetensors file: it would have a header of {} bytes, and the limit is {}", path,
         length, kLargestHeaderBytes);
  }
  if (length > file.size() - kLengthBytes) {
    fail("{} is truncated: its header takes {} bytes, but only {} follow; download or write the file again",
         path, length, file.size() - kLengthBytes);
  }
  return text.substr(kLengthBytes, length);
}

[[noreturn]] void fail_damaged(const std::string& path, std::string_view cause) {
  fail("{} is damaged: {}; download or write the file again", path, cause);
}

/// The format requires that the tensors cover the data exactly once.
std::vector<StoredTensor> locate_tensors(std::vector<HeaderEntry> entries, Bytes data,
                                         const std::string& path) {
  std::ranges::sort(entries, {}, [](const HeaderEntry& entry) { return std::pair(entry.begin, entry.end); });
  std::vector<StoredTensor> tensors;
  std::int64_t covered = 0;
  for (const HeaderEntry& entry : entries) {
    if (entry.end > std::ssize(data)) {
      fail(
          "{} is truncated: tensor '{}' ends at byte {} of the data, but there are only {}; download or "
          "write the file again",
          path, entry.name, entry.end, data.size());
    }
    StoredTensor tensor = {entry.name, entry.type, entry.shape,
                           data.subspan(entry.begin, entry.end - entry.begin)};
    if (const auto mismatch = stored_size_mismatch(tensor)) fail_damaged(path, *mismatch);
    if (entry.begin < covered) {
      fail_damaged(path, fmt::format("tensors '{}' and '{}' overlap at byte {} of the data",
                                     tensors.back().name, entry.name, entry.begin));
    }
    if (entry.begin > covered) {
      fail_damaged(path, fmt::format("bytes {} to {} of the data belong to no tensor", covered, entry.begin));
    }
    covered = entry.end;
    tensors.push_back(std::move(tensor));
  }
  if (covered != std::ssize(data)) {
    fail_damaged(path, fmt::format("{} bytes follow the last tensor", std::ssize(data) - covered));
  }
  std::ranges::sort(tensors, {}, &StoredTensor::name);
  return tensors;
}

std::string list_names(std::span<const StoredTensor> tensors) {
  if (tensors.empty()) return "none";
  std::string names;
  for (const StoredTensor& tensor : tensors.first(std::min(tensors.size(), kNamesToList))) {
    names += fmt::format("{}'{}'", names.empty() ? "" : ", ", tensor.name);
  }
  if (tensors.size() > kNamesToList) names += fmt::format(" and {} more", tensors.size() - kNamesToList);
  return names;
}

/// The largest power of two, up to 8, that divides the tensor's bytes.
std::size_t size_alignment(const StoredTensor* tensor) {
  return std::size_t{1} << std::countr_zero(tensor->bytes.size() | kLengthBytes);
}

}  // namespace

SafetensorsFile::SafetensorsFile(std::string path) : path_(std::move(path)) {
  const auto file = std::make_shared<const MappedFile>(path_);
  const std::string_view text = header_text(file->bytes(), path_);
  SafetensorsHeader header = parse_safetensors_header(text, path_);
  tensors_ =
      locate_tensors(std::move(header.entries), file->bytes().subspan(kLengthBytes + text.size()), path_);
  metadata_ = std::move(header.metadata);
  mapping_ = file;
}

const StoredTensor* SafetensorsFile::find(std::string_view name) const {
  const auto tensor = std::ranges::lower_bound(tensors_, name, std::less<>(), &StoredTensor::name);
  return tensor != tensors_.end() && tensor->name == name ? &*tensor : nullptr;
}

ArrayView SafetensorsFile::view(std::string_view name) const {
  const StoredTensor* tensor = find(name);
  if (tensor == nullptr) fail("{} has no tensor '{}'; it has {}", path_, name, list_names(tensors_));
  ArrayView view = {const_cast<std::byte*>(tensor->bytes.data()), Scalar::u8, tensor->shape};
  if (tensor->type == kStoredFp4) {
    if (view.shape.back() % 2 != 0) {
      fail("tensor '{}' of {} is F4 {}, whose rows end inside a byte; pad them to an even length", name,
           path_, to_string(view.shape));
    }
    view.shape.back() /= 2;
    return view;
  }
  const std::optional<Scalar> type = scalar_of_stored_type(tensor->type);
  if (!type)
    fail("tensor '{}' of {} has the type {}, which Swell cannot read; convert it", name, path_, tensor->type);
  view.type = *type;
  return view;
}

SafetensorsWriter::SafetensorsWriter(Metadata metadata) : metadata_(std::move(metadata)) {}

void SafetensorsWriter::add(StoredTensor tensor) {
  if (const auto mismatch = stored_size_mismatch(tensor)) fail("{}", *mismatch);
  std::string name = tensor.name;
  if (name == kMetadataKey || tensors_.contains(name)) {
    fail("the name '{}' is taken in this safetensors file; choose another", name);
  }
  tensors_.emplace(std::move(name), std::move(tensor));
}

void SafetensorsWriter::add(std::string name, Array array) {
  const Array& kept = *owned_.emplace_back(std::make_shared<const Array>(std::move(array)));
  add({std::move(name), std::string(stored_type_name(kept.type())), kept.shape(), kept.bytes()});
}

void SafetensorsWriter::write(const std::string& path) const {
  // The format allows no padding between tensors, so only this order aligns each to its element.
  std::vector<const StoredTensor*> order;
  order.reserve(tensors_.size());
  for (const auto& [name, tensor] : tensors_) order.push_back(&tensor);
  std::ranges::stable_sort(order, std::greater<>(), size_alignment);

  SafetensorsHeader header = {metadata_};
  std::int64_t offset = 0;
  for (const StoredTensor* tensor : order) {
    header.entries.push_back(
        {tensor->name, tensor->type, tensor->shape, offset, offset + std::ssize(tensor->bytes)});
    offset = header.entries.back().end;
  }
  std::string text = print_safetensors_header(header);
  text.resize(round_up(std::ssize(text), kLengthBytes), ' ');
  const std::uint64_t length = text.size();
  if (length > kLargestHeaderBytes) {
    fail("{} would have a header of {} bytes, and the limit is {}; write several files, or less metadata",
         path, length, kLargestHeaderBytes);
  }

  std::vector<Bytes> pieces = {std::as_bytes(std::span(&length, 1)), std::as_bytes(std::span(text))};
  for (const StoredTensor* tensor : order) pieces.push_back(tensor->bytes);
  write_file(path, pieces);
}

}  // namespace swell
