#include "sim/amd/dispatch.h"

#include <algorithm>
#include <cstring>

#include "support/sizes.h"

namespace swell::sim::amd {
namespace {

constexpr std::int64_t kMaxThreads = 1024, kSimds = 4, kRegistersOfSimd = 512;
/// Far above what real kernels have. They keep a damaged descriptor from exhausting the host's memory.
constexpr std::int64_t kMaxArgumentBytes = 1 << 20, kMaxScratchBytes = 1 << 17, kMaxImageBytes = 1 << 30;
constexpr std::int64_t kPacketBytes = 64;
/// With preloaded arguments, hardware skips the code that would load them.
constexpr std::uint64_t kPreloadSkipBytes = 256;

void put(Array& array, std::int64_t offset, std::int64_t bytes, std::uint64_t value) {
  if (offset < 0 || bytes < 0 || bytes > 8 || offset > array.size() - bytes) {
    fail("the code object's metadata is damaged: it has an argument of {} bytes at offset {}", bytes, offset);
  }
  std::memcpy(array.bytes().data() + offset, &value, bytes);
}

std::uint64_t address_of(const Array& array) { return reinterpret_cast<std::uint64_t>(array.bytes().data()); }

Array load_image(const amdgpu::CodeObject& object) {
  std::uint64_t end = 0;
  for (const amdgpu::Section& section : object.sections()) {
    if (section.address > kMaxImageBytes)
      fail("the code object is damaged: it has a section at {:#x}", section.address);
    end = std::max(end, section.address + section.size_bytes);
  }
  Array image(Scalar::u8, {static_cast<std::int64_t>(end)});
  for (const amdgpu::Section& section : object.sections()) {
    std::ranges::copy(object.contents(section), image.as<char>().data() + section.address);
  }
  return image;
}

std::string to_text(const std::array<std::int64_t, 3>& sizes) {
  return to_string(Shape(sizes.begin(), sizes.end()));
}

}  // namespace

Dispatch::Dispatch(const amdgpu::CodeObject& object, const Program& program, const Launch& launch)
    : program_(program), launch_(launch), packet_(Scalar::u8, {kPacketBytes}), image_(load_image(object)) {
  check_launch();
  fill_arguments();
  fill_packet();
}

void Dispatch::check_launch() const {
  const amdgpu::KernelInfo& kernel = program_.kernel;
  const std::int64_t most =
      kernel.max_threads > 0 ? std::min<std::int64_t>(kernel.max_threads, kMaxThreads) : kMaxThreads;
  if (const auto count = checked_volume(launch_.block); !count || *count == 0 || *count > most) {
    fail("kernel {} takes blocks of 1 to {} threads, not {}", kernel.name, most, to_text(launch_.block));
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (!checked_volume(launch_.grid) || launch_.grid[axis] > UINT32_MAX / launch_.block[axis]) {
      fail("the grid {} must have from 0 to 2^32 - 1 threads along each axis", to_text(launch_.grid));
    }
  }
  const std::int64_t waves_of_simd = ceil_div(ceil_div(threads(), kLanes), kSimds);
  if (waves_of_simd * (program_.vgprs + program_.agprs) > kRegistersOfSimd) {
    fail("kernel {} has {} registers a lane, but a block of {} threads leaves each {}; use fewer of either",
         kernel.name, program_.vgprs + program_.agprs, threads(), kRegistersOfSimd / waves_of_simd);
  }
  if (launch_.extra_lds_bytes < 0 || launch_.extra_lds_bytes > program_.chip.lds_bytes - kernel.lds_bytes) {
    fail("kernel {} has {} bytes of LDS and the launch adds {}, but the chip has {}", kernel.name,
         kernel.lds_bytes, launch_.extra_lds_bytes, program_.chip.lds_bytes);
  }
  if (kernel.kernarg_bytes > kMaxArgumentBytes || kernel.scratch_bytes > kMaxScratchBytes) {
    fail("kernel {} asks for {} bytes of arguments and {} of scratch; the emulator allows {} and {}",
         kernel.name, kernel.kernarg_bytes, kernel.scratch_bytes, kMaxArgumentBytes, kMaxScratchBytes);
  }
  for (const std::int64_t workgroup : launch_.workgroups) {
    if (workgroup < 0 || workgroup >= workgroups())
      fail("there is no workgroup {} in the grid {}", workgroup, to_text(launch_.grid));
  }
}

void Dispatch::fill_arguments() {
  const std::int64_t preloaded_end = 4 * (field(program_.kernel.descriptor.kernarg_preload, 0, 7) +
                                          field(program_.kernel.descriptor.kernarg_preload, 7, 9));
  arguments_ =
      Array(Scalar::u8,
            {round_up(std::max({program_.kernel.kernarg_bytes, preloaded_end, std::ssize(launch_.arguments)}),
                      16)});
  std::ranges::copy(launch_.arguments, arguments_.bytes().begin());
  std::map<std::string, std::int64_t> hidden = {{"hidden_dynamic_lds_size", launch_.extra_lds_bytes}};
  for (int axis = 0; axis < 3; ++axis) {
    hidden[fmt::format("hidden_block_count_{}", "xyz"[axis])] = launch_.grid[axis];
    hidden[fmt::format("hidden_group_size_{}", "xyz"[axis])] = launch_.block[axis];
    if (axis == 0 || launch_.grid[axis] * launch_.block[axis] > 1) hidden["hidden_grid_dims"] = axis + 1;
  }
  for (const amdgpu::KernelArgument& argument : program_.kernel.arguments) {
    if (hidden.contains(argument.kind))
      put(arguments_, argument.offset, argument.size_bytes, hidden[argument.kind]);
  }
}

/// An hsa_kernel_dispatch_packet_t.
void Dispatch::fill_packet() {
  for (int axis = 0; axis < 3; ++axis) {
    put(packet_, 4 + 2 * axis, 2, launch_.block[axis]);
    put(packet_, 12 + 4 * axis, 4, launch_.grid[axis] * launch_.block[axis]);
  }
  put(packet_, 24, 4, program_.kernel.scratch_bytes);
  put(packet_, 28, 4, lds_bytes());
  put(packet_, 40, 8, address_of(arguments_));
}

std::vector<Tensor> Dispatch::reachable_memory() const {
  std::vector<Tensor> tensors = launch_.tensors;
  tensors.push_back({"the kernel's arguments", arguments_.view(), false});
  tensors.push_back({"the dispatch packet", packet_.view(), false});
  tensors.push_back({"the code object", image_.view(), false});
  return tensors;
}

void Dispatch::start_scalars(Wave& wave) const {
  const amdgpu::KernelDescriptor& descriptor = program_.kernel.descriptor;
  struct UserRegisters {
    int count;
    /// Those without a value stay undefined.
    std::optional<std::uint64_t> value;
  };
  // In the order of their bits: the scratch descriptor, the packet, the queue, the arguments, the dispatch's
  // number, the scratch base and the scratch size.
  const std::array<UserRegisters, 7> user = {{{4},
                                              {2, address_of(packet_)},
                                              {2},
                                              {2, address_of(arguments_)},
                                              {2, 0},
                                              {2},
                                              {1, descriptor.scratch_bytes}}};
  int next = 0;
  for (std::size_t bit = 0; bit < user.size(); ++bit) {
    if (field(descriptor.properties, bit, 1) == 0) continue;
    if (user[bit].value) wave.set(registers(next, user[bit].count), 0, {*user[bit].value});
    next += user[bit].count;
  }
  const int user_count = field(descriptor.resources2, 1, 5),
            preloaded = field(descriptor.kernarg_preload, 0, 7);
  if (next + preloaded > user_count) {
    fail("the descriptor of kernel {} fills {} user SGPRs but counts {}", program_.kernel.name,
         next + preloaded, user_count);
  }
  for (const std::uint32_t word :
       arguments_.as<std::uint32_t>().subspan(field(descriptor.kernarg_preload, 7, 9), preloaded)) {
    wave.word(next++, 0) = {word, 0};
  }
  next = user_count;
  std::int64_t rest = wave.workgroup;
  for (int axis = 0; axis < 3; rest /= launch_.grid[axis++]) {
    if (field(descriptor.resources2, 7 + axis, 1) != 0)
      wave.word(next++, 0) = {static_cast<std::uint32_t>(rest % launch_.grid[axis]), 0};
  }
}

void Dispatch::start(Wave& wave) const {
  const amdgpu::KernelDescriptor& descriptor = program_.kernel.descriptor;
  wave.next_address =
      program_.kernel.code_begin + (field(descriptor.kernarg_preload, 0, 7) != 0 ? kPreloadSkipBytes : 0);
  wave.current = program_.at(wave.next_address);
  if (wave.current == nullptr)
    fail("kernel {} starts at {:#x}, where no instruction does", program_.kernel.name, wave.next_address);
  set_mode(wave, field(descriptor.resources1, 12, 8) | field(descriptor.resources1, 26, 1) << 23);
  start_scalars(wave);

  const std::int64_t first_thread = std::int64_t{wave.index} * kLanes;
  wave.set(registers(kExec, 2), 0, {low_bits(threads() - first_thread)});
  // v0 holds ten bits for each axis that the descriptor asks for.
  const int axes = std::min<int>(field(descriptor.resources2, 11, 2) + 1, 3);
  for_each_lane(wave.exec(), [&](int lane) {
    std::uint32_t packed = 0;
    std::int64_t rest = first_thread + lane;
    for (int axis = 0; axis < axes; rest /= launch_.block[axis++])
      packed |= rest % launch_.block[axis] << 10 * axis;
    wave.word(kFirstVector, lane) = {packed, 0};
  });
}

}  // namespace swell::sim::amd
