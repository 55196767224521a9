#include "support/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <system_error>

#include "support/error.h"
#include "support/interrupts.h"
#include "support/signals.h"

namespace swell {
namespace {

using Pieces = std::span<const std::span<const std::byte>>;

/// An interrupt is seen between two writes.
constexpr std::size_t kBytesPerWrite = 1 << 24;

/// Closes a file descriptor at the end of the scope.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int number() const { return number_; }

 private:
  int number_;
};

[[noreturn]] void fail_with_errno(std::string_view action, const std::string& path) {
  fail("cannot {} {}: {}", action, path, std::generic_category().message(errno));
}

void write_pieces(const Descriptor& file, Pieces pieces, const std::string& path) {
  for (std::span<const std::byte> rest : pieces) {
    while (!rest.empty()) {
      heed_interrupts();
      if (DelayedSignals::has_arrived()) fail("cannot write {}: the process was told to end", path);
      const ssize_t written = write(file.number(), rest.data(), std::min(rest.size(), kBytesPerWrite));
      if (written < 0 && errno != EINTR) fail_with_errno("write", path);
      if (written > 0) rest = rest.subspan(written);
    }
  }
}

/// Creates a file that no other writer has, in the folder of `destination`, and gives its name.
Descriptor create_beside(const std::filesystem::path& destination, std::string& name) {
  for (int attempt = 0;; ++attempt) {
    name = destination.parent_path() / fmt::format(".swell-{}-{}.partial", getpid(), attempt);
    const int number = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (number >= 0 || errno != EEXIST) return Descriptor(number);
  }
}

void replace_file(const std::string& path, Pieces pieces) {
  // A symbolic link stays, and the file that it points to is replaced.
  std::error_code is_new;
  std::filesystem::path destination = std::filesystem::canonical(path, is_new);
  if (is_new) destination = path;

  const DelayedSignals delayed;
  std::string partial;
  const Descriptor file = create_beside(destination, partial);
  if (file.number() < 0) fail_with_errno("write", path);
  try {
    // Who may read the older file may read the new one. Some file systems have no modes.
    if (struct stat older = {}; stat(destination.c_str(), &older) == 0)
      fchmod(file.number(), older.st_mode & 0777);
    write_pieces(file, pieces, path);
    if (fsync(file.number()) != 0 || rename(partial.c_str(), destination.c_str()) != 0) {
      fail_with_errno("write", path);
    }
  } catch (...) {
    unlink(partial.c_str());
    throw;
  }
}

}  // namespace

MappedFile::MappedFile(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer before we could refuse it.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status = {};
  if (file.number() < 0 || fstat(file.number(), &status) != 0) fail_with_errno("read", path);
  if (S_ISDIR(status.st_mode)) fail("cannot read {}: it is a folder; name a file in it", path);
  if (!S_ISREG(status.st_mode)) fail("cannot read {}: it is a pipe or a device; save it to a file", path);
  size_ = status.st_size;
  if (size_ == 0) return;
  address_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (address_ == MAP_FAILED) fail_with_errno("read", path);
}

MappedFile::~MappedFile() {
  if (address_ != nullptr) munmap(address_, size_);
}

void release_pages(std::span<const std::byte> mapped) {
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(mapped.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<std::byte*>(mapped.data()) - lead, lead + mapped.size(), MADV_DONTNEED);
}

std::string read_file(const std::string& path) {
  const MappedFile file(path);
  return {reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size()};
}

void write_file(const std::string& path, Pieces pieces) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0 || S_ISREG(status.st_mode)) {
    replace_file(path, pieces);
    return;
  }
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (file.number() < 0) fail_with_errno("write", path);
  write_pieces(file, pieces, path);
}

void write_file(const std::string& path, std::string_view contents) {
  const std::span<const std::byte> piece = std::as_bytes(std::span(contents));
  write_file(path, Pieces(&piece, 1));
}

}  // namespace swell
