#include "kernels/cpu/simd/rows.h"

namespace rooftree::ROOFTREE_ISA {
namespace {

// sin(2 pi turns), for turns in [-0.25, 0.25].
HWY_INLINE Floats sine_of_turns(Floats turns) {
  const Floats angle = hn::Mul(turns, splat(6.28318531F));
  const Floats square = hn::Mul(angle, angle);
  Floats series = splat(1.F / 6227020800.F);
  ROOFTREE_UNROLL
  for (const float term : {-1.F / 39916800, 1.F / 362880, -1.F / 5040, 1.F / 120, -1.F / 6}) {
    series = hn::MulAdd(series, square, splat(term));
  }
  return hn::MulAdd(hn::Mul(series, square), angle, angle);
}

struct Angles {
  std::array<float, kMaxRopeDim / 2> sines;
  std::array<float, kMaxRopeDim / 2> cosines;

  HWY_INLINE void fill(const RopeArgs& args) {
    const Count half = args.dims / 2;
    // Whole turns are dropped in f64: in f32 the angle at position 100,000 is off by 0.004.
    const double turns_per_radian = static_cast<double>(args.position) * 0.15915494309189535;
    for (Count i = 0; i < half; ++i) {
      const double turns = turns_per_radian * args.frequencies[i];
      const double fraction = turns - ((turns + 0x1.8p52) - 0x1.8p52);
      const double from_peak = 0.25 - __builtin_fabs(fraction);
      cosines[i] = static_cast<float>(from_peak);
      sines[i] = static_cast<float>(__builtin_copysign(0.25 - __builtin_fabs(from_peak), fraction));
    }
    for_each_vector(half, [&](Count at, Count left) {
      store_first(sine_of_turns(load_first(&sines[at], left)), &sines[at], left);
      store_first(sine_of_turns(load_first(&cosines[at], left)), &cosines[at], left);
    });
  }

  HWY_INLINE void turn(Count pair, Count left, Floats& a, Floats& b) const {
    const Floats sine = load_first(&sines[pair], left);
    const Floats cosine = load_first(&cosines[pair], left);
    const Floats first = hn::NegMulAdd(b, sine, hn::Mul(a, cosine));
    b = hn::MulAdd(a, sine, hn::Mul(b, cosine));
    a = first;
  }
};

template <class Stored>
HWY_INLINE void turn_head(const RopeArgs& args, const Angles& angles, const std::byte* x,
                          std::byte* y) {
  constexpr Count kAheadBytes = 2048;
  const Count half = args.dims / 2;
  const bool bypass =
      args.bypass_cache && Stored::may_bypass(y) && Stored::may_bypass(y + half * Stored::kBytes);
  for_each_vector(half, [&](Count pair, Count left) {
    if (bypass) prefetch<2 * kLanes * Stored::kBytes>(x + 2 * pair * Stored::kBytes, kAheadBytes);
    if (!args.neighbours) {
      Floats a = Stored::get(x, pair, left);
      Floats b = Stored::get(x, half + pair, left);
      angles.turn(pair, left, a, b);
      Stored::put(a, y, pair, left, bypass);
      Stored::put(b, y, half + pair, left, bypass);
      return;
    }
    const Floats low = Stored::get(x, 2 * pair, 2 * left);
    const Floats high = Stored::get(x, 2 * pair + kLanes, 2 * left - kLanes);
    Floats a = hn::ConcatEven(kFloats, high, low);
    Floats b = hn::ConcatOdd(kFloats, high, low);
    angles.turn(pair, left, a, b);
    std::array<float, 2 * kLanes> pairs;
    hn::StoreInterleaved2(a, b, kFloats, pairs.data());
    Stored::put(load(pairs.data()), y, 2 * pair, 2 * left, bypass);
    Stored::put(load(&pairs[kLanes]), y, 2 * pair + kLanes, 2 * left - kLanes, bypass);
  });
  if (x != y && args.dims < args.head_dim)
    std::memcpy(y + args.dims * Stored::kBytes, x + args.dims * Stored::kBytes,
                (args.head_dim - args.dims) * Stored::kBytes);
}

}  // namespace

void rope(const RopeArgs& args) {
  Angles angles;
  angles.fill(args);
  with_stored(args.type, [&, token = args](auto stored) {
    const Count head_bytes = token.head_dim * decltype(stored)::kBytes;
    for (Count head = 0; head < token.heads; ++head)
      turn_head<decltype(stored)>(token, angles, token.x + head * head_bytes,
                                  token.y + head * head_bytes);
  });
}

}  // namespace rooftree::ROOFTREE_ISA
