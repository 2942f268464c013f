// Decode attention in f32 as a Rooftree plug-in. Each query head's keys are cut into PARTITIONS,
// which keep a running softmax each and are merged at the end.
//   cc -O3 -shared -fPIC -I ROOFTREE/include attention.c -o attention.so -lm
#include <math.h>
#include <rooftree/plugin.h>

#ifndef PARTITIONS
#define PARTITIONS 4
#endif
// Separate sums let the compiler use vectors. With 1, each addition waits for the one before.
#ifndef LANES
#define LANES 8
#endif

typedef struct {
  int64_t tokens, slab_rows, heads_per_kv, head_dim, value_dim;
  float scale;
  const float *q, *keys, *values;
  float* partials;  // for each row and partition: the maximum, the denominator, the numerator
} Shape;

static int supports(const rooftree_call* call) {
  if (strcmp(call->op, "attention") != 0 || rooftree_number(call, "queries") != 1) return 0;
  for (size_t i = 0; i < call->operand_count; ++i) {
    if (strcmp(call->operands[i].type, "f32") != 0) return 0;
  }
  return rooftree_number(call, "window") == 0 && rooftree_number(call, "latent") == 0 &&
         rooftree_number(call, "sinks") == 0 && rooftree_number(call, "softcap") == 0;
}

static size_t scratch_bytes(const rooftree_call* call) {
  const rooftree_operand* out = rooftree_find_operand(call, "out");
  return sizeof(float) * out->rows * PARTITIONS * (2 + out->cols);
}

static float dot(const float* a, const float* b, int64_t count) {
  float sums[LANES] = {0};
  int64_t i = 0;
  for (; i + LANES <= count; i += LANES) {
    for (int lane = 0; lane < LANES; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  for (; i < count; ++i) sums[0] += a[i] * b[i];
  for (int lane = 1; lane < LANES; ++lane) sums[0] += sums[lane];
  return sums[0];
}

static void attend(void* context, int64_t task, int thread) {
  (void)thread;
  const Shape s = *(const Shape*)context;
  const int64_t row = task / PARTITIONS;
  const int64_t partition = task % PARTITIONS;
  const int64_t first = row / s.heads_per_kv * s.slab_rows;
  float* state = s.partials + task * (2 + s.value_dim);
  float* restrict numerator = state + 2;
  float maximum = -INFINITY;
  float denominator = 0;
  memset(numerator, 0, sizeof(float) * s.value_dim);
  for (int64_t token = s.tokens * partition / PARTITIONS;
       token < s.tokens * (partition + 1) / PARTITIONS; ++token) {
    const float score =
        s.scale * dot(s.q + row * s.head_dim, s.keys + (first + token) * s.head_dim, s.head_dim);
    if (score > maximum) {
      const float fade = expf(maximum - score);
      denominator *= fade;
      for (int64_t i = 0; i < s.value_dim; ++i) numerator[i] *= fade;
      maximum = score;
    }
    const float weight = expf(score - maximum);
    const float* value = s.values + (first + token) * s.value_dim;
    denominator += weight;
    for (int64_t i = 0; i < s.value_dim; ++i) numerator[i] += weight * value[i];
  }
  state[0] = maximum;
  state[1] = denominator;
}

// An empty partition has the maximum -infinity, and so no weight.
static void merge(const float* states, int64_t value_dim, float* out) {
  float maximum = -INFINITY;
  float denominator = 0;
  for (int p = 0; p < PARTITIONS; ++p) maximum = fmaxf(maximum, states[p * (2 + value_dim)]);
  memset(out, 0, sizeof(float) * value_dim);
  for (int p = 0; p < PARTITIONS; ++p) {
    const float* state = states + p * (2 + value_dim);
    const float weight = expf(state[0] - maximum);
    denominator += weight * state[1];
    for (int64_t i = 0; i < value_dim; ++i) out[i] += weight * state[2 + i];
  }
  for (int64_t i = 0; i < value_dim; ++i) out[i] /= denominator;
}

static int run(const rooftree_call* call) {
  const rooftree_operand* keys = rooftree_find_operand(call, "keys");
  const rooftree_operand* out = rooftree_find_operand(call, "out");
  const int64_t slabs =
      (int64_t)(rooftree_number(call, "batch") * rooftree_number(call, "kv_heads"));
  const double scale = rooftree_number(call, "scale");
  Shape shape = {.tokens = (int64_t)rooftree_number(call, "tokens"),
                 .slab_rows = keys->rows / slabs,
                 .heads_per_kv = out->rows / slabs,
                 .head_dim = keys->cols,
                 .value_dim = out->cols,
                 .scale = (float)(scale > 0 ? scale : 1 / sqrt((double)keys->cols)),
                 .q = rooftree_find_operand(call, "q")->data,
                 .keys = keys->data,
                 .values = rooftree_find_operand(call, "values")->data,
                 .partials = call->scratch};
  call->parallel_for(call, out->rows * PARTITIONS, attend, &shape);
  for (int64_t row = 0; row < out->rows; ++row)
    merge(shape.partials + row * PARTITIONS * (2 + out->cols), out->cols,
          (float*)out->data + row * out->cols);
  return 0;
}

const rooftree_plugin* rooftree_get_plugin(void) {
  static const rooftree_plugin kPlugin = {ROOFTREE_PLUGIN_VERSION, "split_attention", supports,
                                          scratch_bytes, run};
  return &kPlugin;
}
