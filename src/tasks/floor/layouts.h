// A model on several devices that communicate.
#pragma once

#include "model/decoder.h"
#include "records/profile.h"

namespace rooftree {

// Rates that replace those of a machine's links, in bytes/s in one direction.
struct StatedLinks {
  std::optional<double> in_node = {};
  std::optional<double> between_nodes = {};

  bool any() const { return in_node || between_nodes; }
  // Throws InputError.
  void apply_to(Machine& machine) const;
};

// Throws InputError if the model has too few layers or experts for the layout.
void require_layout_fits(const Parallelism& layout, const Model& model);

// The layouts that engines offer for this model on exactly so many devices.
std::vector<Parallelism> layouts_of(const Model& model, Count devices);

// Like count_steps(), for the busiest device. The batch of `shape` is the total, and any prompt in
// it runs on every data-parallel copy. The machine decides which pipeline stage is the busiest.
Profile count_laid_out(const Model& model, StepShape shape, const Parallelism& layout, Count steps,
                       const std::optional<Machine>& machine);

}  // namespace rooftree
