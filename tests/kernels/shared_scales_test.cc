// The edges of the CPU matmuls whose activations share one scale across a K-quant's block.
#include <cmath>

#include "kernels/cpu/panels.h"
#include "kernels/each_isa.h"

namespace rooftree {
namespace {

class SharedScales : public EachIsa {
 protected:
  CpuDevice device_{2};
};

TEST_P(SharedScales, ANanSurvivesAnywhereInABlockThatSharesAScale) {
  for (const char* type : {"q2_K", "q3_K", "q4_K", "q6_K"}) {
    SingleCall call(fmt::format("matmul m=16 n=3 k=512 weights={} narrow=1", type), device_,
                    kernels());
    // Row r has its NaN in run r, but row 14 is all NaN and row 15 has none.
    std::fill_n(call.values(Matmul::kX).begin() + Count{14} * 512, 512, NAN);
    for (Count row = 0; row < 14; ++row) call.values(Matmul::kX)[row * (512 + 32) + 5] = NAN;
    call.run();
    for (Count row = 0; row < 16; ++row)
      EXPECT_EQ(std::isnan(call.row(Matmul::kY, row)[2]), row < 15) << type << ", row " << row;
  }
}

// A q3_K block of zero bytes has every weight at -4 and every sub-scale at -32. Its last two bytes
// are the scale, here 1.
TEST_P(SharedScales, TheLargestSumOfAQ3KBlockIsExact) {
  SingleCall call("matmul m=9 n=1 k=256 weights=q3_K narrow=1", device_, kernels());
  std::array<std::byte, 110> block{};
  block.back() = std::byte{0x3C};
  cpu::PanelLayout({ElementType::kQ3_K, 1, 256}, 1)
      .pack_row(block.data(), 0, call.view(Matmul::kWeights).data);
  const std::span<float> x = call.values(Matmul::kX);
  std::ranges::fill(x, 127.F);
  std::fill_n(x.begin(), 256, -127.F);
  call.run();
  EXPECT_EQ(call.row(Matmul::kY, 0)[0], -256 * 128 * 127);
  EXPECT_EQ(call.row(Matmul::kY, 8)[0], 256 * 128 * 127);
}

RUN_ON_EACH_ISA(SharedScales);

}  // namespace
}  // namespace rooftree
