// Matches the device names in other programs' logs with machines.
#pragma once

#include "records/machine.h"

namespace rooftree {

// The kind of device that a log or a trace says it ran on.
enum class RanOn { kUnknown, kCpu, kGpu };

// Whether `device`, a name from a driver or a log, is the machine's name or one of its aliases.
// Letter case, punctuation, the vendor and a driver's note in brackets are ignored. A prefix is
// also allowed before the exact name, because llama.cpp lists its BLAS library before the CPU.
bool describes(const Machine& machine, std::string_view device);

// The catalogue's entry for that device, if it has one of the right kind.
std::optional<Machine> catalogue_machine(std::string_view device, RanOn ran_on);

// What a driver tells of a GPU. A figure that it does not give is 0.
struct CardProperties {
  std::string name;
  Count memory_bytes = 0;
  Count units = 0;         // SMs or compute units
  Count architecture = 0;  // NVIDIA's compute capability, as 90 for 9.0
  bool is_nvidia = false;
};

// The catalogue's entry with those properties, if there is exactly one.
std::optional<Machine> machine_like(const CardProperties& card);

// The name under which a run is reported against `machine`. It is the machine's own name unless the
// log shows that the run was on something else.
std::string reported_device(const Machine& machine, const std::string& device, RanOn ran_on);

}  // namespace rooftree
