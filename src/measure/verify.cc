#include "measure/verify.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/random.h"
#include "runtime/host_operands.h"

namespace rooftree {
namespace {

// A NaN that no arithmetic produces.
constexpr std::uint32_t kPoison = 0x7FC5A5A5;
constexpr int kNanInEveryType = 0xFF;
constexpr Count kFewestPieces = 4;
// Bounds the memory that expected values take.
constexpr Count kMostValues = 1 << 19;

// Fills the outputs that share no buffer with an input, so that a value left unwritten shows.
void poison_outputs(const std::vector<Binding>& bindings, HostOperands& host) {
  for (int i = 0; i < std::ssize(bindings); ++i) {
    const Operand& operand = host.operands()[i];
    const auto users = std::count_if(bindings.begin(), bindings.end(), [&](const Binding& other) {
      return other.buffer == bindings[i].buffer;
    });
    if (operand.access != Access::kWrite || operand.role != Role::kActivation || users > 1)
      continue;
    for (Count row = 0; row < operand.spec.rows; ++row)
      std::memset(host.view(i).at(row, operand.spec.cols), kNanInEveryType,
                  operand.spec.row_bytes());
    host.send(i);
  }
}

// The first piece, the last, and one at random from each equal stretch between.
std::vector<Expected> expected_values(const Op& op, const OperandReader& inputs, Count budget) {
  const Pieces pieces = pieces_of(op);
  std::vector<Expected> expected{reference_of(op, inputs, 0)};
  const Count affordable = std::min(budget / pieces.values_read_each,
                                    kMostValues / (std::ssize(expected[0].values) + 8));
  const Count taken = std::min(pieces.count, std::max(kFewestPieces, affordable));
  for (Count i = 1; i < taken; ++i) {
    const Range stretch = share_of(pieces.count, taken, i);
    const Count offset = random_bits(0, static_cast<std::uint32_t>(i)) % stretch.size();
    expected.push_back(
        reference_of(op, inputs, i + 1 == taken ? pieces.count - 1 : stretch.begin + offset));
  }
  return expected;
}

Verification compare(const std::vector<Expected>& expected, const OperandReader& outputs) {
  Verification result;
  double worst = 0;
  bool numbers = true;
  std::vector<float> row;
  const Expected* previous = nullptr;
  for (const Expected& piece : expected) {
    if (previous == nullptr || previous->row != piece.row || previous->operand != piece.operand) {
      row = outputs.row(piece.operand, piece.row);
    }
    previous = &piece;
    for (std::size_t i = 0; i < piece.values.size(); ++i) {
      const double error = std::abs(row[piece.first_col + i] - piece.values[i]) / piece.bounds[i];
      numbers = numbers && std::isfinite(error);
      worst = std::max(worst, error);
      ++result.values_checked;
    }
  }
  if (numbers) result.worst_error = worst;
  result.passed = numbers && worst <= 1;
  return result;
}

}  // namespace

ResultSweep sweep_results(const Step& step, Count budget, std::uint32_t seed,
                          const std::function<void()>& show_life) {
  constexpr Count kReadsBetweenSigns = Count{1} << 24;
  const Op& op = step.calls().front().op;
  const HostOperands host(step, 0);
  const Pieces pieces = pieces_of(op);
  const Count taken = std::clamp<Count>(budget / pieces.values_read_each, 1, pieces.count);
  ResultSweep sweep{{.passed = true, .worst_error = 0, .precision = {}},
                    static_cast<double>(taken) / static_cast<double>(pieces.count)};
  std::vector<Expected> batch;
  Count held = 0;
  for (Count i = 0; i < taken; ++i) {
    if (i % ceil_div(kReadsBetweenSigns, pieces.values_read_each) == 0) show_life();
    const Range stretch = share_of(pieces.count, taken, i);
    batch.push_back(reference_of(
        op, host,
        stretch.begin + random_bits(seed, static_cast<std::uint32_t>(i)) % stretch.size()));
    held += std::ssize(batch.back().values) + 8;
    if (held < kMostValues && i + 1 < taken) continue;
    sweep.verification.add(compare(std::exchange(batch, {}), host));
    held = 0;
  }
  return sweep;
}

CallCheck verify_call(const Step& step, std::size_t call, Count budget,
                      const std::function<void()>& run) {
  const Op& op = step.calls()[call].op;
  const Plan& plan = step.plan(call);
  HostOperands reader(step, call);
  // Expected values come first, because a call may write over its input.
  const std::vector<Expected> expected = expected_values(op, reader, budget);
  poison_outputs(step.calls()[call].bindings, reader);
  const std::size_t scratch_words = plan.scratch_extent() / sizeof(kPoison);
  std::vector<std::uint32_t> copy(step.buffers().is_on_gpu() ? scratch_words : 0);
  const std::span scratch(
      copy.empty() ? reinterpret_cast<std::uint32_t*>(step.scratch()) : copy.data(), scratch_words);
  std::fill(scratch.begin(), scratch.end(), kPoison);
  if (!copy.empty()) step.device().write(std::as_bytes(scratch), step.scratch());

  run ? run() : step.run_call(call);

  reader.fetch_results();
  if (!copy.empty()) step.device().read(step.scratch(), std::as_writable_bytes(scratch));
  CallCheck check{compare(expected, reader)};
  check.verification.precision = precision_of(op);
  const std::span bytes = std::as_writable_bytes(scratch);
  const std::span poison = std::as_bytes(std::span(&kPoison, 1));
  for (const Region& region : plan.regions) {
    // Measured up to the last word written, then poisoned again to leave only what lay outside.
    const auto words =
        scratch.subspan(region.offset / sizeof(kPoison), ceil_div(region.bytes, sizeof(kPoison)));
    const auto last =
        std::find_if(words.rbegin(), words.rend(), [](auto word) { return word != kPoison; });
    check.scratch_touched_bytes +=
        std::min<Count>(region.bytes, (words.rend() - last) * sizeof(kPoison));
    for (Count at = region.offset; at < region.offset + region.bytes; ++at)
      bytes[at] = poison[at % sizeof(kPoison)];
  }
  check.overrun_bytes =
      (std::ssize(scratch) - std::count(scratch.begin(), scratch.end(), kPoison)) *
      static_cast<Count>(sizeof(kPoison));
  if (check.overrun_bytes > 0) check.verification.passed = false;
  return check;
}

void require_same_in_replay(const Step& step) {
  Device& device = step.device();
  const Call& last = step.calls().back();
  const std::vector<Operand> operands = operands_of(last.op);
  const auto result =
      std::ranges::find(operands, Access::kWrite, &Operand::access) - operands.begin();
  const std::span<std::byte> memory = step.buffers().memory_of(last.bindings[result].buffer);
  std::vector<std::byte> in_turn(memory.size());
  std::vector<std::byte> replayed(memory.size());
  for (std::size_t call = 0; call < step.calls().size(); ++call) {
    step.run_call(call);
    device.read(memory.data(), std::span(in_turn).first(1));  // waits for the call
  }
  device.read(memory.data(), in_turn);
  device.write(replayed, memory.data());
  device.record([&] { step.run(); })();
  device.read(memory.data(), replayed);
  if (replayed != in_turn)
    throw CheckError(
        "the step gives another result when it is replayed than when its operators run one at a "
        "time");
}

}  // namespace rooftree
