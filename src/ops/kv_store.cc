#include "ops/kv_store.h"

#include "ops/rounding.h"

namespace rooftree {

std::vector<Field> KvStore::fields() {
  return {{"tokens", &tokens, Field::kRequired},
          {"kv_heads", &kv_heads, Field::kRequired},
          {"head_dim", &head_dim, Field::kRequired},
          {"value_dim", &value_dim, "head_dim", 0},
          {"batch", &batch},
          {.key = "offset", .value = &offset, .minimum = 0},
          {"kv", &kv},
          {"dtype", &dtype}};
}

std::vector<Operand> KvStore::operands() const {
  const Count slabs = product(batch, kv_heads);
  const Count stored = product(slabs, sum(offset, tokens));
  return {
      Operand::input("new_keys", {dtype, rows(), head_dim}),
      Operand::input("new_values", {dtype, rows(), value_dim}),
      Operand::partial("keys", Role::kKeys, Access::kWrite, {kv, stored, head_dim}, rows(), slabs),
      Operand::partial("values", Role::kValues, Access::kWrite, {kv, stored, value_dim}, rows(),
                       slabs)};
}

Expected KvStore::reference(const OperandReader& inputs, Count piece) const {
  const bool is_key = piece % 2 == 0;
  const Count row = piece / 2;
  const Count slab = row / kv_heads / tokens * kv_heads + row % kv_heads;
  Expected expected{.operand = is_key ? kKeys : kValues,
                    .row = slab * (offset + tokens) + offset + row / kv_heads % tokens};
  const std::vector<float> values = inputs.row(is_key ? kNewKeys : kNewValues, row);
  const Count block = info(kv).block_values;
  for (auto first = values.begin(); first != values.end(); first += block) {
    const auto [low, high] = std::minmax_element(first, first + block);
    // In q8_0, half a step and the rounding of the f16 scale, which the largest code multiplies.
    // The levels of q4_0 end at -8 and 7, so the extreme value's opposite may lose a whole step.
    const double levels = kv == ElementType::kQ4_0 ? 8 : 127;
    const double step = std::max(-*low, *high) / levels;
    const double rounding = step * ((kv == ElementType::kQ4_0 ? 1 : 0.5) + 0x1p-14) +
                            levels * storage_error(ElementType::kF16, step);
    for (Count i = 0; i < block; ++i)
      expected.add(first[i], block > 1 ? rounding : storage_error(kv, first[i]));
  }
  return expected;
}

}  // namespace rooftree
