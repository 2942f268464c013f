#pragma once

#include <map>

#include "runtime/step.h"

namespace rooftree {

// One call's operands where the host can reach them: in place on the CPU, and as copies from a GPU.
class HostOperands final : public OperandReader {
 public:
  HostOperands(const Step& step, std::size_t call);

  const std::vector<Operand>& operands() const { return operands_; }
  const View& view(int operand) const { return views_[operand]; }
  // Out of the kernels' layout.
  std::vector<float> row(int operand, Count row) const override;

  // Brings the results up to date, after the call has run.
  void fetch_results();
  // Gives the device what was written through view().
  void send(int operand);

 private:
  struct Copy {
    std::byte* origin;
    std::vector<std::byte> bytes;
  };

  const BufferSet& buffers_;
  std::vector<Operand> operands_;
  std::vector<Binding> bindings_;
  std::vector<View> views_;
  std::map<int, Copy> copies_;  // by buffer
};

}  // namespace rooftree
