#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rooftree::ggml {

// The back end's device, buffer type and registry all have this name.
inline constexpr const char* kBackendName = "Rooftree";
// Names the file of the Ledger that a launcher reads.
inline constexpr const char* kLedgerVariable = "ROOFTREE_LEDGER";
// Names the instruction set that the back end uses in place of the best one.
inline constexpr const char* kIsaVariable = "ROOFTREE_ISA";

// Text in shared memory. The first value that is set stays, cut to fit.
template <std::size_t kSize>
class SharedText {
 public:
  void set(std::string_view text) {
    if (is_taken_.exchange(true)) return;
    size_ = static_cast<std::uint32_t>(text.copy(letters_.data(), kSize));
  }
  std::string_view get() const { return {letters_.data(), std::min<std::size_t>(size_, kSize)}; }

 private:
  std::atomic<bool> is_taken_;
  std::atomic<std::uint32_t> size_;
  std::array<char, kSize> letters_;
};

// How many nodes of one kind have run.
struct NodeCount {
  std::string op;
  std::string type;  // of a matmul's weights, of attention's keys, or else of the result
  bool is_native = false;
  std::uint64_t nodes = 0;
};

// What the back end has done. It lies in memory that the launcher shares with all the processes
// below it, so it survives their crashes. All zeros is an empty ledger.
class Ledger {
 public:
  SharedText<32> ggml_version;
  SharedText<64> instruction_set;  // set once the device is registered
  SharedText<320> refusal;         // why it could not be
  SharedText<64> gpu;              // a device that llama.cpp prefers to ours
  std::atomic<std::uint64_t> graphs;
  std::atomic<std::uint64_t> scheduled_matmuls;  // on any device

  std::atomic<std::uint64_t>& counter(std::string_view op, std::string_view type, bool is_native);
  // Each kind once, by op and type.
  std::vector<NodeCount> counts() const;

 private:
  struct Entry {
    SharedText<32> op;  // set last
    SharedText<16> type;
    std::atomic<bool> is_native;
    std::atomic<std::uint64_t> nodes;
  };

  std::atomic<std::uint32_t> used_;
  std::array<Entry, 2048> entries_;  // the last one takes whatever finds no room
};

// The Ledger in the file at `path`, which must have that size. Null if there is none. It stays
// mapped.
Ledger* map_ledger(const char* path);

}  // namespace rooftree::ggml
