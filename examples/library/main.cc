// Prices a model's step, runs one of Rooftree's kernels on this program's buffers, and puts it and
// a plain loop on the roofline. An argument names saved roofs to use in place of this machine's.
#include <rooftree/rooftree.h>

#include <cmath>
#include <iostream>
#include <numeric>

namespace {

constexpr std::size_t kOutputs = 256;
constexpr std::size_t kDepth = 512;

void show(const std::string& name, const rooftree::Timing& timing) {
  std::cout << name << ": " << 1e6 * timing.seconds << " us, " << timing.percent_of_optimal
            << "% of optimal\n";
}

bool compare_products(const rooftree::Cpu& cpu, const rooftree::Roofs& roofs) {
  const rooftree::Operator product("matmul m=1 n=" + std::to_string(kOutputs) +
                                   " k=" + std::to_string(kDepth));
  std::vector<float> x(kDepth), weights(kOutputs * kDepth), ours(kOutputs), plain(kOutputs);
  for (std::vector<float>* values : {&x, &weights}) {
    for (std::size_t i = 0; i < values->size(); ++i) (*values)[i] = std::sin(static_cast<float>(i));
  }

  const rooftree::PlannedKernel kernel(product, cpu);
  rooftree::AlignedBytes packed = kernel.pack(1, std::as_bytes(std::span(weights)));
  rooftree::AlignedBytes scratch(kernel.scratch_bytes());
  const std::vector<std::span<const std::byte>> operands{
      std::as_bytes(std::span(x)), packed.bytes(), std::as_bytes(std::span(ours))};
  show(kernel.name(),
       roofs.time(
           product, rooftree::Data::kHot, [&] { kernel.run(operands, scratch.bytes()); }, 0.2));

  const auto loop = [&] {
    for (std::size_t n = 0; n < kOutputs; ++n)
      plain[n] = std::inner_product(x.begin(), x.end(), &weights[n * kDepth], 0.F);
  };
  show("plain loop", roofs.time(product, rooftree::Data::kHot, loop, 0.2));
  return std::equal(ours.begin(), ours.end(), plain.begin(),
                    [](float a, float b) { return std::abs(a - b) < 1e-2; });
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const rooftree::Roofs h100("h100-sxm");
    const rooftree::FloorTime step = h100.floor({.model = "llama-3.1-8b", .context = 4096});
    std::cout << "Llama 3.1 8B on " << h100.name() << ": at most " << 1 / step.seconds
              << " tok/s\n";

    const rooftree::Cpu cpu;
    return compare_products(cpu, argc > 1 ? rooftree::Roofs(argv[1]) : rooftree::Roofs(cpu)) ? 0
                                                                                             : 1;
  } catch (const rooftree::Error& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
