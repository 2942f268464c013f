#pragma once

#include <array>
#include <cstring>
#include <functional>

// The threads of one thread block, as fibers. Each warp runs alone as far as it can, so a missing
// barrier gives a wrong result; so does a missing wait, since copies are put off until then.
namespace cuda_double {

struct Index {
  unsigned x = 0;
};
extern Index thread_index;
extern Index group_index;

void run_group(unsigned threads, const std::function<void()>& body);

void wait_for_group();
// Every thread must come here before it ends, or the next kernel could overtake an earlier one.
void await_inputs();

// Each lane offers up to 48 bytes. The result says what a lane offered, until the exchange after
// next.
using Offer = std::array<std::byte, 48>;
const Offer* offer_to_warp(const void* bytes, std::size_t size);
template <class T>
T offered(const Offer* offers, unsigned lane) {
  T value;
  std::memcpy(&value, &offers[lane], sizeof value);
  return value;
}

void copy_later(unsigned char* to, const unsigned char* from);
void close_batch();
void await_batches(std::size_t newest_left);

}  // namespace cuda_double
