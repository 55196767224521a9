#include "runtime/cache.h"

#include <atomic>
#include <deque>
#include <unordered_map>

#include "backend/llvm/toolchain.h"
#include "runtime/disk_cache.h"
#include "runtime/ptxas.h"
#include "runtime/stored_form.h"
#include "swell/cache.h"

namespace swell {
namespace {

constexpr std::size_t kMemoryBytes = std::size_t{64} << 20;

/// Stored forms, not programs: what a device loads for a program then goes when its last user does.
class MemoryCache {
 public:
  std::optional<std::string> find(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(key);
    return found == entries_.end() ? std::nullopt : std::optional(found->second);
  }

  void store(const std::string& key, const std::string& bytes) {
    const std::scoped_lock lock(mutex_);
    if (!entries_.emplace(key, bytes).second) return;
    oldest_first_.push_back(key);
    for (bytes_ += bytes.size(); bytes_ > kMemoryBytes; oldest_first_.pop_front()) {
      bytes_ -= entries_.extract(oldest_first_.front()).mapped().size();
    }
  }

  std::atomic<std::int64_t> compiled = 0, from_memory = 0, from_disk = 0;

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, std::string> entries_;
  std::deque<std::string> oldest_first_;
  std::size_t bytes_ = 0;
};

MemoryCache& memory() {
  // Never destroyed, since other threads may compile while the process ends.
  static auto& cache = *new MemoryCache;
  return cache;
}

std::shared_ptr<runtime::Program> program_from(std::string_view bytes) {
  auto program = std::make_shared<runtime::Program>();
  static_cast<runtime::Code&>(*program) = runtime::code_from(bytes);
  return program;
}

}  // namespace

CacheCounts cache_counts() { return {memory().compiled, memory().from_memory, memory().from_disk}; }

std::string runtime::cache_key(const Kernel& kernel, const Schedule& schedule, const CompileOptions& options,
                               std::string_view build) {
  std::string inputs = describe_inputs(kernel, schedule, options);
  inputs += build;
  if (options.target.starts_with("gfx") && amdgpu::has_toolchain()) inputs += amdgpu::llvm_version();
  if (options.target == "sm_90a" && wants_line_info()) inputs += " with lines";
  return digest(inputs);
}

std::shared_ptr<runtime::Program> runtime::cached(const std::string& key,
                                                  const std::function<std::shared_ptr<Program>()>& build) {
  if (const std::optional<std::string> bytes = memory().find(key)) {
    ++memory().from_memory;
    return program_from(*bytes);
  }
  const DiskCache disk = DiskCache::from_environment();
  if (const std::optional<std::string> bytes = disk.find(key)) {
    ++memory().from_disk;
    memory().store(key, *bytes);
    return program_from(*bytes);
  }
  std::shared_ptr<Program> program = build();
  ++memory().compiled;
  const std::string bytes = to_bytes(*program);
  memory().store(key, bytes);
  disk.store(key, bytes);
  return program;
}

}  // namespace swell
