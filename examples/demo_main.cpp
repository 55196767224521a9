// Quantizes one layer of a model to MXFP4, multiplies by it on the best device and in the simulator, and
// checks both against float64. Usage: demo [SAFETENSORS_FILE | FOLDER]. With no argument it generates
// weights.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <random>

#include "swell/swell.h"

namespace {

using namespace swell;

constexpr std::int64_t kTokens = 64, kBlockElements = 32;
constexpr std::int64_t kSliceTokens = 16, kSliceRows = 128, kSliceColumns = 1024;

/// A linear layer's weights as [outputs, inputs].
struct Layer {
  std::string name;
  Array weights;
};

Array random_matrix(std::int64_t rows, std::int64_t columns, double deviation) {
  std::mt19937_64 engine(rows);
  std::normal_distribution<double> normal(0, deviation);
  std::vector<double> numbers(rows * columns);
  for (double& number : numbers) number = normal(engine);
  return Array::from_doubles(bf16, {rows, columns}, numbers);
}

bool has(const std::string& name, const char* word) { return name.find(word) != std::string::npos; }

/// GPT-2 stores its layers as [inputs, outputs]. Other models use the name too, but this layer always widens.
bool is_transposed(const StoredTensor& tensor) {
  return has(tensor.name, "c_fc") && tensor.shape[0] < tensor.shape[1];
}

/// 2 for a feed-forward block's first layer, 1 for any other that MXFP4 can hold, and otherwise 0.
int interest(const StoredTensor& tensor) {
  const bool is_float = tensor.type == "BF16" || tensor.type == "F16" || tensor.type == "F32";
  if (!is_float || tensor.shape.size() != 2 || tensor.bytes.empty()) return 0;
  if (tensor.shape[is_transposed(tensor) ? 0 : 1] % kBlockElements != 0) return 0;
  for (const char* word : {"embed", "wte", "wpe", "lm_head", "shared.weight"}) {
    if (has(tensor.name, word)) return 0;
  }
  return has(tensor.name, "up_proj") || has(tensor.name, "c_fc") ? 2 : 1;
}

std::vector<std::string> checkpoint_files(const std::string& path) {
  if (!std::filesystem::is_directory(path)) return {path};
  std::vector<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(path)) {
    if (entry.path().extension() == ".safetensors") files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

Layer load_layer(const std::string& path) {
  Layer layer;
  int best = 0;
  for (const std::string& name : checkpoint_files(path)) {
    const SafetensorsFile file(name);
    for (const StoredTensor& tensor : file.tensors()) {
      if (interest(tensor) <= best) continue;
      best = interest(tensor);
      ArrayView view = file.view(tensor.name);
      if (is_transposed(tensor))
        view = {view.data, view.type, {view.shape[1], view.shape[0]}, {1, view.shape[1]}};
      layer = {tensor.name, Array(view)};
    }
  }
  if (best > 0) return layer;
  throw Error(
      Error::Kind::bad_input,
      path + " holds no .safetensors file with a layer of BF16, F16 or F32 whose rows are a multiple of 32");
}

/// A copy of a matrix's first rows and columns.
Array corner(const Array& matrix, std::int64_t rows, std::int64_t columns) {
  const Shape& shape = matrix.shape();
  return Array(ArrayView{matrix.view().data,
                         matrix.type(),
                         {std::min(rows, shape[0]), std::min(columns, shape[1])},
                         {shape[1], 1}});
}

/// An output in which an element that nothing wrote is NaN.
Array poisoned_output(const Array& tokens, const PackedMatrix& weights) {
  Array output(bf16, {tokens.shape()[0], weights.rows()});
  std::ranges::fill(output.bytes(), std::byte{0xFF});
  return output;
}

/// Compares every element with the float64 product of the quantized values, and prints the error.
bool is_right(const Array& tokens, const PackedMatrix& weights, const Array& output) {
  const std::vector<double> a = tokens.to_doubles();
  const std::vector<double> b = dequantize(weights).to_doubles();
  const std::vector<double> c = output.to_doubles();
  const std::int64_t n = weights.rows();
  const std::int64_t k = weights.columns();
  double error_squares = 0;
  double squares = 0;
  std::size_t wrong = 0;
  for (std::int64_t i = 0; i < std::ssize(c); ++i) {
    double sum = 0;
    double magnitudes = 0;
    for (std::int64_t j = 0; j < k; ++j) {
      const double product = a[i / n * k + j] * b[i % n * k + j];
      sum += product;
      magnitudes += std::abs(product);
    }
    // Half a step of bf16, and what K additions in f32 can lose before that.
    const double error = std::abs(c[i] - sum);
    if (!(error <= 0x1p-8 * std::abs(sum) + static_cast<double>(k) * 0x1p-24 * magnitudes)) ++wrong;
    error_squares += error * error;
    squares += sum * sum;
  }
  std::printf("error      %.2e relative to float64; %zu of %zu elements are within bf16 rounding\n",
              squares > 0 ? std::sqrt(error_squares / squares) : error_squares, c.size() - wrong, c.size());
  return wrong == 0;
}

bool run_on_best_device(const Array& tokens, const PackedMatrix& weights) {
  const Device device = Device::open("auto");
  std::printf("device     %s\n", device.description().c_str());
  const DeviceTensor a = device.upload(tokens);
  const DeviceTensor b = device.upload(pack_gemm_b(weights, device.target()));
  const DeviceTensor c = device.upload(poisoned_output(tokens, weights));
  const Gemm gemm(device);
  gemm.launch(a, b, c);
  const bool right = is_right(tokens, weights, c.download());

  const int calls = device.name() == "cpu" ? 5 : 1000;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < calls; ++i) gemm.launch(a, b, c);
  device.synchronize();
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  std::printf("time       %.1f us a call, launch included (the mean of %d)\n", time.count() / calls, calls);
  return right;
}

bool run_slice(const Device& simulator, const char* gpu, const Array& all_tokens, const Array& all_weights) {
  const Array tokens = corner(all_tokens, kSliceTokens, kSliceColumns);
  const PackedMatrix weights = quantize(corner(all_weights, kSliceRows, kSliceColumns).view(), Format::mxfp4);
  const Array output = poisoned_output(tokens, weights);
  std::printf("\nslice      %s of the output, through the %s's kernel\ndevice     %s\n",
              to_string(output.shape()).c_str(), gpu, simulator.description().c_str());
  Gemm(simulator).run(tokens, pack_gemm_b(weights, simulator.target()), output);
  return is_right(tokens, weights, output);
}

/// The emulator needs the LLVM component, which a build may lack.
std::optional<Device> open_amd_emulator() {
  try {
    return Device::open("sim:gfx950");
  } catch (const Error& error) {
    std::printf("\nskipped    sim:gfx950: %s\n", error.what());
    return std::nullopt;
  }
}

bool run_demo(const Layer& layer) {
  const PackedMatrix weights = quantize(layer.weights.view(), Format::mxfp4);
  const Array tokens = random_matrix(kTokens, weights.columns(), 1);
  std::printf("layer      %s, %s %s, quantized to MXFP4\ntokens     bf16 %s, random\n", layer.name.c_str(),
              std::string(to_string(layer.weights.type())).c_str(), to_string(layer.weights.shape()).c_str(),
              to_string(tokens.shape()).c_str());
  bool right = run_on_best_device(tokens, weights);
  right = run_slice(Device::open("sim:sm_90a"), "H100", tokens, layer.weights) && right;
  if (const std::optional<Device> emulator = open_amd_emulator())
    right = run_slice(*emulator, "MI355X", tokens, layer.weights) && right;
  return right;
}

}  // namespace

int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  if (argc > 2) {
    std::fputs("usage: demo [SAFETENSORS_FILE | FOLDER]\n", stderr);
    return 2;
  }
  try {
    const bool right =
        run_demo(argc == 2 ? load_layer(argv[1]) : Layer{"generated", random_matrix(1536, 576, 0.2)});
    std::puts(right ? "\nAll results are right." : "\nA result is WRONG.");
    return right ? 0 : 1;
  } catch (const Error& error) {
    std::fprintf(stderr, "demo: %s\n", error.what());
    return error.kind() == Error::Kind::bad_input ? 2 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "demo: %s\n", error.what());
    return 2;
  }
}
