#pragma once

namespace rooftree {

// Calls of operator new so far, on any thread.
long heap_allocations();

}  // namespace rooftree
