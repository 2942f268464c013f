#include "ggml/backend/tensors.h"

#include <strings.h>

#include <algorithm>
#include <string>

namespace rooftree::ggml {

std::optional<ElementType> element_type_of(const Tensor& tensor) {
  const std::optional<ElementType> type = element_type_from_gguf(tensor.type);
  const bool is_same = type && strcasecmp(std::string(name_of(*type)).c_str(),
                                          Ggml::get().type_name(tensor.type)) == 0;
  return is_same ? type : std::nullopt;
}

bool has_rows_of(const Tensor& tensor, ElementType type) {
  return element_type_of(tensor) == type &&
         static_cast<Count>(tensor.nb[0]) == info(type).block_bytes;
}

bool has_sources_from(const Tensor& node, int first) {
  return std::any_of(node.src.begin() + first, node.src.end(),
                     [](const Tensor* source) { return source != nullptr; });
}

bool is_all_f32(const Tensor& node, int sources) {
  return has_rows_of(node, ElementType::kF32) && !has_sources_from(node, sources) &&
         std::all_of(node.src.begin(), node.src.end(), [](const Tensor* source) {
           return source == nullptr || has_rows_of(*source, ElementType::kF32);
         });
}

Rows::Rows(const Tensor& tensor) : data(bytes_of(tensor)), size(), step() {
  std::copy(tensor.ne.begin(), tensor.ne.end(), size.begin());
  std::copy(tensor.nb.begin(), tensor.nb.end(), step.begin());
}

std::optional<Count> Rows::even_step() const {
  Count row_step = step[1];
  Count rows = 1;
  for (int dim = 1; dim < 4; ++dim) {
    if (size[dim] == 1) continue;
    if (rows == 1) row_step = step[dim];
    if (step[dim] != rows * row_step) return std::nullopt;
    rows *= size[dim];
  }
  return row_step;
}

}  // namespace rooftree::ggml
