#include "gemm_rewrite.h"

#include <algorithm>

#include "gemm_rewrite_kernels.h"

namespace swell::kernels {
namespace {

// With fewer rows, decoding a for every tile costs less than two more launches.
constexpr std::int64_t kFewestRows = 64;
constexpr std::int64_t kAlignmentBytes = 256, kSizeLimit = 1 << 28;

using Names = std::vector<std::string>;

std::int64_t aligned(std::int64_t bytes) {
  return (bytes + kAlignmentBytes - 1) / kAlignmentBytes * kAlignmentBytes;
}

/// The rewritten rows, their factors and their marks.
std::int64_t scratch_bytes(const TensorView& a, bool narrows) {
  return aligned(a.shape[0] * a.shape[1] * (narrows ? 1 : 2)) + 2 * aligned(4 * a.shape[0]);
}

/// Whether it is row-major MXFP4 whose bytes can be read in pairs.
bool can_narrow(const TensorView& a) {
  const ArrayView& data = a.parts[0];
  return a.packing == Packing{Format::mxfp4} && data.type == u8 && a.shape[1] % 32 == 0 &&
         data.shape == Shape{a.shape[0], a.shape[1] / 2} &&
         a.parts[1].shape == Shape{a.shape[0], a.shape[1] / 32} &&
         reinterpret_cast<std::uintptr_t>(data.data) % 2 == 0 &&
         (data.strides.empty() ||
          (data.strides.size() == 2 && data.strides[0] % 2 == 0 && data.strides[1] == 1));
}

/// Whether `first` ends before `second` starts.
bool lies_before(const ArrayView& first, const ArrayView& second) {
  double elements = 1;
  for (std::size_t axis = 0; axis < first.shape.size(); ++axis) {
    const auto size = static_cast<double>(first.shape[axis]);
    elements = first.strides.size() == first.shape.size()
                   ? elements + (size - 1) * static_cast<double>(first.strides[axis])
                   : elements * size;
  }
  const auto distance = static_cast<double>(reinterpret_cast<std::intptr_t>(second.data) -
                                            reinterpret_cast<std::intptr_t>(first.data));
  return distance >= elements * byte_size(first.type);
}

JitKernel rewriter(const GemmSettings& settings, const Packing& a, bool narrows) {
  const Dim M("M"), K("K"), Q("Q"), G("G");
  const Schedule base = Schedule().tile({{M, 1}}).dependent_launch(settings.dependent_launch);
  if (narrows)
    return {
        narrow_rows_kernel(), Schedule(base).tile({{Q, 1024}, {G, 1024}}).waves({{Q, 4}}), {.dynamic = {M}}};
  return {widen_rows_kernel(a), Schedule(base).tile({{K, 4096}}).waves({{K, 4}}), {.dynamic = {M}}};
}

/// Small, so that its workgroups come and go quickly when there is nothing to do.
JitKernel mender(const GemmSettings& settings, const GemmProblem& problem, std::optional<Scalar> bias) {
  const Dim M("M"), N("N"), K("K"), P("P");
  return {mend_rows_kernel(problem.a, problem.b, problem.c, bias),
          Schedule()
              .tile({{P, 1}, {M, 64}, {N, 64}, {K, 128}})
              .waves({{N, 4}})
              .stage({"a", "b"}, {.ahead = 1})
              .accumulate(Accumulate::exact)
              .dependent_launch(settings.dependent_launch),
          {.dynamic = {M}, .shape = {{P, kStretches}}}};
}

GemmSettings for_rewritten(GemmSettings settings, bool narrows) {
  settings.a = narrows ? Format::e4m3 : Format::bf16;
  settings.a_scales = narrows ? Scaling::row : Scaling::none;
  settings.a_scale_layout.reset();
  return settings;
}

Launcher launcher_of(const Device& device, const JitKernel& kernel, Names names) {
  return {device, std::move(names), [kernel, target = device.target()](const Arguments& arguments) {
            return kernel.variant(target, arguments);
          }};
}

Names rewrite_names(bool narrows) {
  return narrows ? Names{"codes", "scales", "bytes", "factors", "unfit"} : Names{"a", "wide", "unfit"};
}

}  // namespace

struct RewritingGemm::Views {
  /// The rewriting kernel's, in the order of its names. The last is "unfit".
  std::vector<TensorView> tensors;
  TensorView rewritten;

  Arguments to_rewrite(const Names& names) const {
    Arguments arguments;
    for (std::size_t i = 0; i < names.size(); ++i) arguments.emplace(names[i], tensors[i]);
    return arguments;
  }
  Arguments to_multiply(Arguments given) const {
    given.at("a") = rewritten;
    return given;
  }
  Arguments to_mend(Arguments given) const {
    given.emplace("unfit", tensors.back());
    return given;
  }
};

RewritingGemm::RewritingGemm(const Device& device, const GemmSettings& settings, const GemmProblem& problem,
                             std::optional<Scalar> bias, bool narrows)
    : device_(device),
      narrows_(narrows),
      rewritten_settings_(for_rewritten(settings, narrows)),
      rewrite_(rewriter(settings, problem.a, narrows)),
      mend_(mender(settings, problem, bias)),
      multiply_(device, rewritten_settings_),
      start_rewrite_(launcher_of(device, rewrite_, rewrite_names(narrows))),
      start_mend_(launcher_of(
          device, mend_, bias ? Names{"a", "b", "unfit", "c", "bias"} : Names{"a", "b", "unfit", "c"})) {}

std::optional<bool> RewritingGemm::choose(const std::string& target, const GemmSettings& settings,
                                          const TensorView& a, const TensorView& b, const TensorView& c) {
  if (!a.packing || !is_mx(a.packing->format) || target != "sm_90a") return std::nullopt;
  // These settings are about the one kernel that takes a as it is.
  if (settings.tile || settings.waves || settings.schedule || settings.assume || settings.batch_invariant)
    return std::nullopt;
  if (settings.dynamic && std::ranges::find(*settings.dynamic, "K", &Dim::name) != settings.dynamic->end())
    return std::nullopt;
  // That kernel's launch also says what is wrong with a call, before anything is written.
  const auto is_usual = [](std::int64_t size) { return size > 0 && size < kSizeLimit; };
  if (a.shape.size() != 2 || !std::ranges::all_of(a.shape, is_usual) || a.parts.size() != 2 ||
      c.parts.size() != 1)
    return std::nullopt;
  for (const ArrayView& part : a.parts) {
    if (!lies_before(part, c.parts[0]) && !lies_before(c.parts[0], part)) return std::nullopt;
  }
  const bool narrows = settings.accumulate == Accumulate::fast && can_narrow(a) && b.packing &&
                       b.packing->layout == DataLayout::sm90_native_fp8;
  return narrows || a.shape[0] >= kFewestRows ? std::optional(narrows) : std::nullopt;
}

RewritingGemm::Views RewritingGemm::views_in(void* memory, const TensorView& a) const {
  const std::int64_t m = a.shape[0], k = a.shape[1];
  std::byte* const end = static_cast<std::byte*>(memory) + scratch_bytes(a, narrows_);
  const ArrayView factors{end - 2 * aligned(4 * m), f32, {m}}, unfit{end - aligned(4 * m), u32, {m}};
  if (!narrows_) return {{a, ArrayView{memory, bf16, {m, k}}, unfit}, ArrayView{memory, bf16, {m, k}}};
  ArrayView codes{a.parts[0].data, u16, {m, k / 4}};
  if (!a.parts[0].strides.empty()) codes.strides = {a.parts[0].strides[0] / 2, 1};
  return {{codes, a.parts[1], ArrayView{memory, u32, {m, k / 4}}, factors, unfit},
          {a.shape,
           {{memory, Scalar::e4m3, {m, k}}, factors},
           Packing{.format = Format::e4m3, .scaling = Scaling::row}}};
}

void RewritingGemm::launch(const TensorView& a, const TensorView& b, const TensorView* bias,
                           const TensorView& c, Stream stream) const {
  device_.borrow(scratch_bytes(a, narrows_), stream, [&](void* memory) {
    const Views views = views_in(memory, a);
    std::vector<const TensorView*> tensors;
    tensors.reserve(views.tensors.size());
    for (const TensorView& tensor : views.tensors) tensors.push_back(&tensor);
    start_rewrite_.launch(tensors, stream);
    tensors = {&a, &b, &views.tensors.back(), &c};
    if (bias != nullptr) {
      tensors.push_back(bias);
      multiply_.launch(views.rewritten, b, *bias, c, stream);
    } else {
      multiply_.launch(views.rewritten, b, c, stream);
    }
    start_mend_.launch(tensors, stream);
  });
}

RewritingGemm::Views RewritingGemm::rewritten_in(const Array& scratch, const TensorView& a) const {
  Views views = views_in(scratch.view().data, a);
  const Arguments arguments = views.to_rewrite(rewrite_names(narrows_));
  rewrite_.variant(device_.target(), arguments).run(device_, arguments);
  return views;
}

void RewritingGemm::run(const Arguments& arguments) const {
  const Array scratch(u8, {scratch_bytes(arguments.at("a"), narrows_)});
  const Views views = rewritten_in(scratch, arguments.at("a"));
  multiply_.run(views.to_multiply(arguments));
  mend_.variant(device_.target(), views.to_mend(arguments)).run(device_, views.to_mend(arguments));
}

CompiledKernel RewritingGemm::variant(const Arguments& arguments) const {
  // Only the alignment of its address is looked at.
  const Array stand_in(u8, {1});
  const Views views = views_in(stand_in.view().data, arguments.at("a"));
  rewrite_.variant(device_.target(), views.to_rewrite(rewrite_names(narrows_)));
  mend_.variant(device_.target(), views.to_mend(arguments));
  return multiply_.variant(views.to_multiply(arguments));
}

std::vector<TuningTrial> RewritingGemm::tune(const TensorView& a, const TensorView& b,
                                             const TuneOptions& options) const {
  const Array scratch(u8, {scratch_bytes(a, narrows_)});
  return tune_gemm(device_, rewritten_settings_, rewritten_in(scratch, a).rewritten, b, options);
}

int RewritingGemm::compile_count() const {
  return rewrite_.compile_count() + multiply_.compile_count() + mend_.compile_count();
}

}  // namespace swell::kernels
