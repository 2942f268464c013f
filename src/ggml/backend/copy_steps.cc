// The steps that move f32 values. A recurrent layer's state leaves its cache and returns to it by
// these, as one row of a megabyte or more, so the threads divide values, not rows. Each thread then
// copies the part of the state that it updates, which stays in its own cache.

#include <cstring>

#include "ggml/backend/step.h"

namespace rooftree::ggml {
namespace {

// Fills `rows` rows of `cols` values, from source_of(row) and to target_of(row).
template <class SourceOf, class TargetOf>
void copy_rows(Executor& executor, Count rows, Count cols, const SourceOf& source_of,
               const TargetOf& target_of) {
  executor.for_items(rows * cols, 1, [&](Range values) {
    for (Count row = values.begin / cols; row * cols < values.end; ++row) {
      const Count first = std::max<Count>(0, values.begin - row * cols);
      const Count end = std::min(cols, values.end - row * cols);
      std::memmove(target_of(row) + first * kFloat, source_of(row) + first * kFloat,
                   (end - first) * kFloat);
    }
  });
}

}  // namespace

// table [cols, rows], indices [count], y [cols, count].
std::optional<Step> get_rows_step(const Site& site) {
  const Tensor& node = site.node;
  if (!has_rows_of(node, ElementType::kF32) || !has_rows_of(*node.src[0], ElementType::kF32) ||
      !has_rows_of(*node.src[1], ElementType::kI32) || has_sources_from(node, 2) ||
      node.ne[2] * node.ne[3] != 1)
    return std::nullopt;
  const auto* first = static_cast<const std::int32_t*>(node.src[1]->data);
  return Step{[indices = std::span(first, node.ne[1]), table = Rows(*node.src[0]),
               y = Rows(node)](const Workplace& place) {
    for (const std::int32_t index : indices) {
      if (index < 0 || index >= table.size[1]) return false;
    }
    copy_rows(
        place.executor, y.size[1], y.size[0],
        [&](Count row) {
          return table.at({indices[row], 0, 0});
        },
        [&](Count row) {
          return y.at({row, 0, 0});
        });
    return true;
  }};
}

// The result's shape may differ from the source's, so only values without gaps are taken.
std::optional<Step> copy_step(const Site& site) {
  if (!is_all_f32(site.node, 2)) return std::nullopt;
  const Rows x(*site.node.src[0]);
  const Rows y(site.node);
  if (!x.is_dense() || !y.is_dense()) return std::nullopt;
  return Step{[x, y](const Workplace& place) {
    copy_rows(
        place.executor, 1, x.size[0] * x.count(), [&](Count /*row*/) { return x.data; },
        [&](Count /*row*/) { return y.data; });
    return true;
  }};
}

}  // namespace rooftree::ggml
