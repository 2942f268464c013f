#include "ops/collectives.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace rooftree {
namespace {

// How the devices of a collective lie in nodes.
struct Spread {
  double in_each;
  double nodes;

  Spread(Count devices, Node node)
      : in_each(static_cast<double>(std::min(devices, node.devices))),
        nodes(static_cast<double>(ceil_div(devices, node.devices))) {}
};

double ring_share(double members) { return 2 * (members - 1) / members; }

}  // namespace

std::vector<Field> Collective::fields() {
  return {{"rows", &rows, Field::kRequired},
          {"cols", &cols, Field::kRequired},
          {"devices", &devices, Field::kRequired},
          {"type", &dtype}};
}

void Collective::validate() const {
  if (devices < 2) reject("devices={} must be at least 2", devices);
}

std::vector<Operand> Collective::operands() const {
  return {Operand::input("x", {dtype, rows, cols}), Operand::output("y", {dtype, rows, cols})};
}

// Each node sums its own tensors first, and each device takes one slice of that sum to the others.
LinkTraffic AllReduce::traffic(Node node) const {
  const Spread spread(devices, node);
  const double ring = ring_share(spread.in_each);
  return {bytes() * (node.switch_reduces ? std::min(1.0, ring) : ring),
          bytes() / spread.in_each * ring_share(spread.nodes)};
}

std::vector<Operand> AllGather::operands() const {
  return {Operand::input("x", {dtype, rows, cols}),
          Operand::output("y", {dtype, product(devices, rows), cols})};
}

// A tensor enters each node once, and is passed on inside it.
LinkTraffic AllGather::traffic(Node node) const {
  const Spread spread(devices, node);
  return {bytes() * (static_cast<double>(devices) - spread.nodes), bytes() * (spread.nodes - 1)};
}

std::vector<Field> AllToAll::fields() {
  std::vector<Field> list = Collective::fields();
  list.insert(list.end(), {{"groups", &groups, "devices"}, {"top_k", &top_k}});
  return list;
}

void AllToAll::validate() const {
  Collective::validate();
  if (devices % groups != 0) reject("groups={} does not divide devices={}", groups, devices);
}

// A row goes to a device, and into a node, once, however many of its experts are there.
LinkTraffic AllToAll::traffic(Node node) const {
  const Spread spread(devices, node);
  const auto all = static_cast<double>(devices);
  const auto chance_to_reach = [&](double some_devices) {
    const double share = std::max(some_devices / all, 1 / static_cast<double>(groups));
    return 1 - std::pow(1 - share, static_cast<double>(top_k));
  };
  // In each node, the device at which a row arrives needs no further copy.
  return {bytes() * (all - spread.nodes) * chance_to_reach(1),
          bytes() * (spread.nodes - 1) * chance_to_reach(all / spread.nodes)};
}

LinkTraffic Send::traffic(Node node) const {
  return devices < node.devices ? LinkTraffic{bytes(), 0} : LinkTraffic{0, bytes()};
}

}  // namespace rooftree
