#include "ops/op.h"

#include <stdexcept>

#include "base/error.h"

namespace rooftree {
namespace {

void validate_field(const Field& field) {
  if (const auto* count = std::get_if<Count*>(&field.value); count && **count < field.minimum) {
    reject("{}={} must be at least {}", field.key, **count, field.minimum);
  }
  if (const auto* type = std::get_if<ElementType*>(&field.value)) {
    if (field.key == "dtype" && !is_float(**type) && **type != ElementType::kF64) {
      reject("dtype={} must be f64, f32, f16 or bf16", name_of(**type));
    }
  }
}

}  // namespace

std::string_view name_of(const Op& op) {
  return std::visit([](const auto& one) { return one.kName; }, op);
}

std::vector<Operand> operands_of(const Op& op) {
  return std::visit([](const auto& one) { return one.operands(); }, op);
}

Cost cost_of(const Op& op) {
  Cost cost{.flops = std::visit([](const auto& one) { return one.flops(); }, op)};
  for (const Operand& operand : operands_of(op)) cost.bytes = sum(cost.bytes, operand.bytes);
  if (std::holds_alternative<Opaque>(op)) cost.has_flops = cost.has_bytes = false;
  if (const auto* custom = std::get_if<Custom>(&op)) {
    cost.has_flops = custom->stated_flops.has_value();
    cost.has_bytes = custom->stated_bytes.has_value();
  }
  return cost;
}

std::string flops_formula(const Op& op) {
  return std::visit([](const auto& one) { return one.flops_formula(); }, op);
}

void validate(const Op& op) {
  in_context(std::string(name_of(op)), [&] {
    std::visit(
        [](auto one) {
          for (const Field& field : one.fields()) validate_field(field);
          if constexpr (requires { one.validate(); }) one.validate();
        },
        op);
    for (const Operand& operand : operands_of(op)) operand.spec.bytes();  // may overflow
    cost_of(op);
  });
}

Arithmetic arithmetic_of(const Op& op) {
  return std::visit(
      [](const auto& one) {
        if constexpr (requires { one.arithmetic(); }) return one.arithmetic();
        return Arithmetic();
      },
      op);
}

const Collective* as_collective(const Op& op) {
  return std::visit(
      []<class One>(const One& one) -> const Collective* {
        if constexpr (std::is_base_of_v<Collective, One>) return &one;
        return nullptr;
      },
      op);
}

LinkTraffic link_traffic_of(const Op& op, Node node) {
  return std::visit(
      [&](const auto& one) {
        if constexpr (requires { one.traffic(node); }) return one.traffic(node);
        return LinkTraffic();
      },
      op);
}

std::string precision_of(const Op& op) {
  if ((std::holds_alternative<Matmul>(op) || std::holds_alternative<GatherMatmul>(op)) &&
      is_quantized(arithmetic_of(op).stored)) {
    return fmt::format("activations rounded to 8 bits in blocks of {}, f32 sums",
                       activation_block(arithmetic_of(op)));
  }
  if (arithmetic_of(op).narrow && arithmetic_of(op).stored == ElementType::kBf16)
    return "activations rounded to bf16, f32 sums";
  if (const auto* store = std::get_if<KvStore>(&op)) return std::string(name_of(store->kv));
  return "f32";
}

Pieces pieces_of(const Op& op) {
  return std::visit(
      [](const auto& one) -> Pieces {
        if constexpr (requires { one.pieces(); }) return one.pieces();
        throw std::logic_error(fmt::format("{} has no reference", one.kName));
      },
      op);
}

Expected reference_of(const Op& op, const OperandReader& inputs, Count piece) {
  return std::visit(
      [&](const auto& one) -> Expected {
        if constexpr (requires { one.reference(inputs, piece); })
          return one.reference(inputs, piece);
        throw std::logic_error(fmt::format("{} has no reference", one.kName));
      },
      op);
}

void seek(Op& op, Count position) {
  std::visit(
      [&](auto& one) {
        if constexpr (requires { one.seek(position); }) one.seek(position);
      },
      op);
}

}  // namespace rooftree
