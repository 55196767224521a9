#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace swell {

/// A file's bytes, mapped read-only for as long as this object lives.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::span<const std::byte> bytes() const { return {static_cast<const std::byte*>(address_), size_}; }

 private:
  void* address_ = nullptr;
  std::size_t size_ = 0;
};

/// Takes some bytes of a MappedFile out of the process's memory. They are read again if they are used again.
void release_pages(std::span<const std::byte> mapped);

/// A copy of a file's contents.
std::string read_file(const std::string& path);

/// Writes `pieces` end to end. The file appears whole or not at all: after an error or an interrupt, an
/// older file of that name is unchanged. A device or a pipe is written directly.
void write_file(const std::string& path, std::span<const std::span<const std::byte>> pieces);

/// The same for one piece.
void write_file(const std::string& path, std::string_view contents);

}  // namespace swell
