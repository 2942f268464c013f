// The C interface of a plug-in: a shared library that implements one of Rooftree's operators on the
// CPU, for `rooftree bench --plugin` and `rooftree gate`. It links with nothing of ours.
// Later releases load plug-ins of this version, and add fields only at the end of a struct.
#ifndef ROOFTREE_PLUGIN_H
#define ROOFTREE_PLUGIN_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif
// NOLINTBEGIN: this is C.

#define ROOFTREE_PLUGIN_VERSION 1

// One key of the operator's spec. Every key is given, defaults included.
typedef struct rooftree_setting {
  const char* key;
  const char* text;  // such as "4096" or "f16"
  double number;     // 0 if the text is no number
} rooftree_setting;

// A matrix whose rows follow each other with no gaps; quantized rows are GGUF's blocks.
typedef struct rooftree_operand {
  const char* name;
  const char* type;
  int64_t rows;
  int64_t cols;
  int64_t row_bytes;
  void* data;  // aligned to 64 bytes; null but in run()
} rooftree_operand;

typedef struct rooftree_call rooftree_call;
typedef void rooftree_task(void* context, int64_t task, int thread);

struct rooftree_call {
  const char* op;  // such as "attention"
  const rooftree_setting* settings;
  size_t setting_count;
  const rooftree_operand* operands;  // inputs, which must stay as they are, and results
  size_t operand_count;
  int threads;
  // The rest is null but in run().
  void* scratch;  // scratch_bytes() of it, aligned to 64; it keeps nothing between calls
  // Runs body for tasks 0 to count - 1 on Rooftree's pinned threads, and waits. It does not nest.
  void (*parallel_for)(const rooftree_call* call, int64_t count, rooftree_task* body,
                       void* context);
  void* host;  // Rooftree's own
};

typedef struct rooftree_plugin {
  uint32_t version;  // ROOFTREE_PLUGIN_VERSION
  const char* name;
  int (*supports)(const rooftree_call* call);  // not 0 if it takes this call
  // All the memory that run() needs beyond its operands and a little stack.
  size_t (*scratch_bytes)(const rooftree_call* call);
  int (*run)(const rooftree_call* call);  // 0 for success
} rooftree_plugin;

// The one function that a plug-in defines.
__attribute__((visibility("default"))) const rooftree_plugin* rooftree_get_plugin(void);

// These give 0 or null for a name that the call lacks.
static inline double rooftree_number(const rooftree_call* call, const char* key) {
  for (size_t i = 0; i < call->setting_count; ++i) {
    if (strcmp(call->settings[i].key, key) == 0) return call->settings[i].number;
  }
  return 0;
}

static inline const rooftree_operand* rooftree_find_operand(const rooftree_call* call,
                                                            const char* name) {
  for (size_t i = 0; i < call->operand_count; ++i) {
    if (strcmp(call->operands[i].name, name) == 0) return &call->operands[i];
  }
  return NULL;
}

// NOLINTEND
#ifdef __cplusplus
}
#endif

#endif
