#include "ops/generic.h"

#include <fmt/format.h>

#include <map>

#include "base/text.h"
#include "ops/elementwise.h"

namespace rooftree {

std::vector<Field> Pointwise::fields() {
  return {{"values", &values, Field::kRequired},
          {.key = "steps", .value = &steps, .minimum = 0},
          {"type", &type},
          {"a", &a.values, "values", 0},
          {"a_type", &a.type, "type"},
          {.key = "b", .value = &b.values, .minimum = 0},
          {"b_type", &b.type, "type"},
          {.key = "c", .value = &c.values, .minimum = 0},
          {"c_type", &c.type, "type"}};
}

std::vector<Operand> Pointwise::operands() const {
  return {Operand::input("a", {a.type, 1, a.values}), Operand::input("b", {b.type, 1, b.values}),
          Operand::input("c", {c.type, 1, c.values}), Operand::output("y", {type, 1, values})};
}

std::string Pointwise::flops_formula() const {
  return fmt::format("steps {} x values {}", steps, values);
}

std::optional<Count> steps_of_function(std::string_view name) {
  static const auto kSteps = [] {
    std::map<std::string, Count, std::less<>> steps;
    const auto add = [&](Count count, std::string_view names) {
      for (const std::string& one : split(names, " ")) steps[one] = count;
    };
    add(0, "fill zero where masked_fill tril triu arange");
    add(1,
        "add sub rsub mul div true_divide floor_divide remainder fmod neg abs sign sgn pow sqr "
        "square sqrt rsqrt reciprocal exp exp2 expm1 log log2 log1p sin cos tanh erf floor ceil "
        "round trunc relu step maximum minimum clamp_min clamp_max scale cumsum eq ne lt le gt ge "
        "isnan isinf isneginf logical_and logical_or logical_not bitwise_and bitwise_or "
        "bitwise_xor bitwise_not");
    add(2, "clamp hardtanh leaky_relu addcmul addcdiv softplus reglu");
    add(3, "sigmoid lerp");
    add(4, "silu");
    const Elementwise one{1, 1};
    add(Gelu{{one}}.flops(), "gelu gelu_erf gelu_quick");
    return steps;
  }();
  const auto found = kSteps.find(name);
  return found == kSteps.end() ? std::nullopt : std::optional(found->second);
}

std::vector<Field> Copy::fields() {
  return {{"values", &values, Field::kRequired},
          {"from", &from},
          {"to", &to, "from"},
          {"reads", &reads, "values", 0}};
}

std::vector<Operand> Copy::operands() const {
  return {Operand::input("x", {from, 1, reads}), Operand::output("y", {to, 1, values})};
}

std::vector<Field> Reduce::fields() {
  return {{"rows", &rows, Field::kRequired},
          {"cols", &cols, Field::kRequired},
          {"from", &from},
          {"to", &to, "from"}};
}

std::vector<Operand> Reduce::operands() const {
  return {Operand::input("x", {from, rows, cols}), Operand::output("y", {to, rows, 1})};
}

std::string Reduce::flops_formula() const { return fmt::format("rows {} x cols {}", rows, cols); }

}  // namespace rooftree
