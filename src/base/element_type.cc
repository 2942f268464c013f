#include "base/element_type.h"

#include <array>
#include <cmath>
#include <map>
#include <mutex>
#include <regex>

#include "base/error.h"
#include "base/text.h"

namespace rooftree {
namespace {

using enum ElementType;

constexpr auto kTypes = std::to_array<ElementInfo>({
    // clang-format off
    {kF32, "f32", 1, 4},            {kF16, "f16", 1, 2},           {kBf16, "bf16", 1, 2},
    {kF64, "f64", 1, 8},            {kI8, "i8", 1, 1},             {kI16, "i16", 1, 2},
    {kI32, "i32", 1, 4},            {kI64, "i64", 1, 8},
    {kQ1_0, "q1_0", 128, 18},       {kQ4_0, "q4_0", 32, 18},       {kQ4_1, "q4_1", 32, 20},
    {kQ5_0, "q5_0", 32, 22},        {kQ5_1, "q5_1", 32, 24},       {kQ8_0, "q8_0", 32, 34},
    {kQ8_1, "q8_1", 32, 36},
    {kQ2_K, "q2_K", 256, 84},       {kQ3_K, "q3_K", 256, 110},     {kQ4_K, "q4_K", 256, 144},
    {kQ5_K, "q5_K", 256, 176},      {kQ6_K, "q6_K", 256, 210},     {kQ8_K, "q8_K", 256, 292},
    {kIq1S, "iq1_s", 256, 50},      {kIq1M, "iq1_m", 256, 56},     {kIq2Xxs, "iq2_xxs", 256, 66},
    {kIq2Xs, "iq2_xs", 256, 74},    {kIq2S, "iq2_s", 256, 82},     {kIq3Xxs, "iq3_xxs", 256, 98},
    {kIq3S, "iq3_s", 256, 110},     {kIq4Nl, "iq4_nl", 32, 18},    {kIq4Xs, "iq4_xs", 256, 136},
    {kTq1_0, "tq1_0", 256, 54},     {kTq2_0, "tq2_0", 256, 66},
    {kMxfp4, "mxfp4", 32, 17},      {kNvfp4, "nvfp4", 64, 36},       {kQ2_0, "q2_0", 64, 18},
    {kF8E4m3, "f8_e4m3", 1, 1},
    // clang-format on
});

// Indexed by GGUF number: info() is called per row in packing loops.
constexpr auto kByNumber = [] {
  std::array<const ElementInfo*, 64> table{};
  for (const ElementInfo& entry : kTypes) table.at(static_cast<std::size_t>(entry.type)) = &entry;
  return table;
}();

// A scaled type's number is its scaling, bits and group, above all of GGUF's.
constexpr int kScalingShift = 24;
constexpr int kBitsShift = 18;
constexpr Count kMostGroup = 65536;

constexpr std::array<std::string_view, 4> kGroupedNames{"int", "awq", "gptq", "affine"};

std::pair<std::string, ScaledLayout> describe(Scaling scaling, Count bits, Count group) {
  using enum Scaling;
  if (scaling == kMeanBits)
    return {fmt::format("bpw{}", static_cast<double>(group) / 100), {group}};
  if (scaling == kAffineBf16) scaling = kAffine;
  if (scaling == kMxfp8) return {"mxfp8", {800, 8, 32}};
  if (scaling == kFp8Row) return {"fp8_row", {800, 32}};
  if (scaling == kFp8Block) return {fmt::format("fp8_b{}", group), {800, 32, group, group}};
  const Count beside_scale = scaling == kAffine ? 16 : scaling == kInt ? 0 : bits;
  return {fmt::format("{}{}_{}", kGroupedNames[static_cast<int>(scaling) - 1], bits,
                      group > 0 ? fmt::format("g{}", group) : "row"),
          {100 * bits, 16 + beside_scale, group, 1, scaling == kGptq ? 32 : 0}};
}

const ElementInfo& scaled_info(ElementType type) {
  static std::mutex mutex;
  static std::map<ElementType, std::pair<std::string, ElementInfo>> known;
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = known.try_emplace(type);
  auto& [name, element] = entry->second;
  if (is_new) {
    const auto number = static_cast<int>(type);
    std::tie(name, element.scaled) =
        describe(static_cast<Scaling>(number >> kScalingShift),
                 number % (1 << kScalingShift) >> kBitsShift, number % (1 << kBitsShift));
    element = {type, name, 1, 0, element.scaled};
  }
  return element;
}

std::optional<ElementType> parse_scaled(const std::string& name) {
  if (name == "mxfp8") return scaled_type(Scaling::kMxfp8, 8, 32);
  if (name == "fp8_row") return scaled_type(Scaling::kFp8Row, 8, 0);
  static const std::regex kForms(
      R"((int|awq|gptq|affine)(\d)_(?:g([1-9]\d{0,5})|row)|fp8_b([1-9]\d{0,5})|bpw(\d\d?(?:\.\d\d?)?))");
  constexpr std::size_t kLongest = 20;
  std::smatch parts;
  if (name.size() > kLongest || !std::regex_match(name, parts, kForms)) return std::nullopt;
  if (parts[4].matched) return scaled_type(Scaling::kFp8Block, 8, std::stoi(parts[4]));
  if (parts[5].matched)
    return scaled_type(Scaling::kMeanBits, 1, std::lround(100 * std::stod(parts[5])));
  const auto index =
      std::find(kGroupedNames.begin(), kGroupedNames.end(), parts.str(1)) - kGroupedNames.begin();
  return scaled_type(static_cast<Scaling>(index + 1), std::stoi(parts[2]),
                     parts[3].matched ? std::stoi(parts[3]) : 0);
}

}  // namespace

ElementType scaled_type(Scaling scaling, Count bits, Count group) {
  if (bits < 1 || bits > 8) reject("codes of {} bits are not supported; 1 to 8 are", bits);
  if (group > kMostGroup) reject("a group of {} is above the limit of {}", group, kMostGroup);
  if (scaling == Scaling::kMeanBits && group == 0) reject("weights cannot have 0 bits");
  return static_cast<ElementType>(static_cast<int>(scaling) << kScalingShift | bits << kBitsShift |
                                  group);
}

std::optional<AffineType> affine_of(ElementType type) {
  const auto number = static_cast<int>(type);
  const auto scaling = static_cast<Scaling>(number >> kScalingShift);
  if (scaling != Scaling::kAffine && scaling != Scaling::kAffineBf16) return std::nullopt;
  return AffineType{number % (1 << kScalingShift) >> kBitsShift, number % (1 << kBitsShift),
                    scaling == Scaling::kAffineBf16};
}

ElementType with_scales_for(ElementType weights, ElementType activations) {
  const std::optional<AffineType> affine = affine_of(weights);
  return affine && activations == kBf16
             ? scaled_type(Scaling::kAffineBf16, affine->bits, affine->group)
             : weights;
}

const ElementInfo& info(ElementType type) {
  const auto number = static_cast<std::size_t>(type);
  return number < kByNumber.size() ? *kByNumber[number] : scaled_info(type);
}

std::string_view narrow_unit(ElementType type) {
  const std::string_view name = name_of(type);
  if (type == kMxfp4 || type == kNvfp4) return "fp4";
  if (type == kF8E4m3 || name.find("fp8") != std::string_view::npos) return "fp8";
  return is_quantized(type) ? "int8" : "";
}

bool is_float(ElementType type) { return type == kF32 || type == kF16 || type == kBf16; }

ElementType parse_element_type(std::string_view name) {
  static const std::map<std::string, ElementType> kAliases{
      {"fp32", kF32}, {"fp16", kF16}, {"fp8", kF8E4m3}, {"int8", kI8}};
  const std::string lower = lower_case(name);
  for (const ElementInfo& entry : kTypes) {
    if (lower_case(entry.name) == lower) return entry.type;
  }
  if (kAliases.contains(lower)) return kAliases.at(lower);
  if (const auto scaled = parse_scaled(lower)) return *scaled;
  if (lower.find("_k_") != std::string::npos) {
    reject(
        "'{}' is a mix of types; give the GGUF file, or its mean bits per weight, such as bpw4.9",
        name);
  }
  std::vector<std::string_view> names;
  names.reserve(std::size(kTypes));
  for (const ElementInfo& entry : kTypes) names.push_back(entry.name);
  reject(
      "'{}' is not a type{}; use one such as bf16, fp8, q4_0, q4_K, mxfp4, awq4_g128 or "
      "affine4_g64",
      name, did_you_mean(name, names));
}

std::optional<ElementType> element_type_from_gguf(Count id) {
  if (id < 0 || id >= std::ssize(kByNumber) || kByNumber[id] == nullptr) return std::nullopt;
  return kByNumber[id]->type;
}

ElementType mean_type(ElementType a, ElementType b) {
  if (a == b) return a;
  constexpr Count kValues = 25 * 256;
  const Count bits = 8 * (TensorSpec{a, 1, kValues}.bytes() + TensorSpec{b, 1, kValues}.bytes());
  return scaled_type(Scaling::kMeanBits, 1, (100 * bits + kValues) / (2 * kValues));
}

Count TensorSpec::bytes() const {
  const ElementInfo& element = info(type);
  if (element.block_bytes == 0) {
    const ScaledLayout& layout = element.scaled;
    const Count groups = product(ceil_div(rows, layout.group_rows),
                                 layout.group_cols > 0 ? ceil_div(cols, layout.group_cols) : 1);
    const Count code_bits = ceil_div(product(elements(), layout.code_centibits), 100);
    return ceil_div(
        sum(code_bits, product(groups, layout.group_bits), product(cols, layout.column_bits)), 8);
  }
  if (cols % element.block_values != 0) {
    reject("a row of {} values is not a whole number of {} blocks of {}", cols, element.name,
           element.block_values);
  }
  return product(rows, cols / element.block_values, element.block_bytes);
}

}  // namespace rooftree
