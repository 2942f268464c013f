#pragma once

#include <string>

#include "ops/field.h"
#include "ops/operand.h"

// Communication between devices. These can be counted, but have no kernels.
namespace rooftree {

// The least bytes that one device must send or receive.
struct LinkTraffic {
  double in_node = 0;
  double between_nodes = 0;
};

// How the devices of a machine are connected.
struct Node {
  Count devices = 1;            // that share the fastest link
  bool switch_reduces = false;  // as NVLink SHARP does
};

// Each of `devices` has a tensor of [rows, cols].
struct Collective {
  Count rows = 0;
  Count cols = 0;
  Count devices = 0;
  ElementType dtype = ElementType::kF32;

  std::vector<Field> fields();
  void validate() const;
  std::vector<Operand> operands() const;
  static Count flops() { return 0; }
  static std::string flops_formula() { return "communication"; }
  double bytes() const { return static_cast<double>(TensorSpec{dtype, rows, cols}.bytes()); }
};

// Every device gets the sum of the tensors.
struct AllReduce : Collective {
  static constexpr std::string_view kName = "all_reduce";
  LinkTraffic traffic(Node node) const;
};

// Every device gets all the tensors.
struct AllGather : Collective {
  static constexpr std::string_view kName = "all_gather";
  std::vector<Operand> operands() const;
  LinkTraffic traffic(Node node) const;
};

// The dispatch of tokens to experts, or the return of their results. The devices form `groups`
// equal groups, and each row goes to every device of `top_k` groups that are drawn uniformly.
struct AllToAll : Collective {
  static constexpr std::string_view kName = "all_to_all";

  Count groups = 0;
  Count top_k = 1;

  std::vector<Field> fields();
  void validate() const;
  LinkTraffic traffic(Node node) const;
};

// From a pipeline stage of `devices` to the next: each device sends its tensor to its counterpart.
struct Send : Collective {
  static constexpr std::string_view kName = "send";
  static void validate() {}
  LinkTraffic traffic(Node node) const;
};

}  // namespace rooftree
