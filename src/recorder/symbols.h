#pragma once

namespace rooftree::recorder {

// The definition of `name` in the program's own libraries, even in one that was opened privately,
// as Python does. Null if there is none. Its library then stays loaded.
void* find_symbol(const char* name);

}  // namespace rooftree::recorder
