#include "importers/serving/traced_kernels.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "importers/imported.h"

namespace rooftree {
namespace {

void warn_of(const std::set<torch::Doubt>& doubts, std::vector<Warning>& warnings) {
  using enum torch::Doubt;
  if (doubts.contains(kMask)) {
    warnings.push_back({"mask_unknown",
                        "The trace does not hold some attention masks, so every query is "
                        "counted against every key."});
  }
  if (doubts.contains(kStepLengths)) {
    warnings.push_back({"mask_unknown",
                        "The trace does not say which layers have a sliding window, so attention "
                        "is counted without one. --model gives the windows."});
  }
  if (doubts.contains(kType)) {
    warnings.push_back({"type_assumed",
                        "The trace omits the type of a concatenation, so the type of the "
                        "preceding float tensors is assumed."});
  }
  if (doubts.contains(kLengths)) {
    warnings.push_back(
        {"lengths_estimated",
         "The trace does not hold each sequence's length, so attention is counted at their mean."});
  }
  if (doubts.contains(kInPlace)) {
    warnings.push_back({"in_place_assumed",
                        "The trace does not say which tensors torch.compile's kernels write. Those "
                        "that combine equal tensors are taken to update the first in place."});
  }
}

// vLLM's attention operator records its heads, and the step's annotation has the lengths.
SharedAttribution with_lengths(const Attribution& row, const StepWork& work) {
  if (!work.is_known() || !work.has_keys())
    return std::make_shared<Attribution>(Attribution{row.name});
  const Op op = valid_or_opaque([&] { return std::get<Attention>(row.op).over(work.sequences()); });
  return std::make_shared<Attribution>(Attribution{row.name, op, row.doubt});
}

// The rows that a capture's matmuls have, or nothing if it is not the graph of these kernels.
std::optional<Count> tokens_if_same(const Capture& capture,
                                    const std::vector<TracedKernel*>& replayed) {
  if (capture.size() != replayed.size()) return std::nullopt;
  Count tokens = 0;
  for (std::size_t i = 0; i < capture.size(); ++i) {
    const KernelName& name = *replayed[i]->name;
    if (capture[i].name && capture[i].name->text != name.text) return std::nullopt;
    const auto* matmul = capture[i].row ? std::get_if<Matmul>(&capture[i].row->op) : nullptr;
    if (matmul == nullptr) continue;
    // CUDA's launches have no names, so only the kernels' classes can show a mismatch.
    if (name.kind != KernelClass::kMatmul && name.kind != KernelClass::kPart &&
        name.kind != KernelClass::kOther)
      return std::nullopt;
    tokens = std::max(tokens, matmul->m);
  }
  return tokens;
}

}  // namespace

RowTally::Tally& RowTally::tally_of(const SharedAttribution& row) {
  const auto [place, is_new] = places_.try_emplace(row.get(), tallies_.size());
  return is_new ? tallies_.emplace_back(Tally{row}) : tallies_[place->second];
}

void RowTally::add(const TracedKernel& kernel) {
  Tally& tally = tally_of(kernel.row);
  if (kernel.call == TracedKernel::kOwnCall || calls_.insert(kernel.call).second) ++tally.calls;
  ++tally.kernels;
  tally.nanoseconds += static_cast<double>(kernel.nanoseconds);
  tally.by_kernel[kernel.name.get()] += static_cast<double>(kernel.nanoseconds);
}

void RowTally::add(const SharedAttribution& row, Count calls, Count nanoseconds) {
  Tally& tally = tally_of(row);
  tally.calls += calls;
  tally.nanoseconds += static_cast<double>(nanoseconds);
}

void RowTally::write_to(Profile& profile) const {
  std::set<torch::Doubt> doubts;
  profile.rows.clear();
  for (const Tally& tally : tallies_) {
    const Attribution& source = *tally.row;
    Row& row = profile.rows.emplace_back(timed_row(
        source.name, source.op, std::max<Count>(1, tally.calls), {tally.nanoseconds * 1e-9}));
    doubts.insert(source.doubt);
    row.detail = source.detail;
    if (!source.reuse_bytes.empty()) row.reuse_bytes = source.reuse_bytes;
    if (tally.kernels == 0) continue;
    row.settings = {{"kernels", tally.kernels}};
    const auto longest = std::ranges::max_element(tally.by_kernel, {}, [](const auto& entry) {
      return std::tie(entry.second, entry.first->text);
    });
    if (longest->first->text != row.name) row.kernel = longest->first->text;
  }
  warn_of(doubts, profile.warnings);
}

void describe_step(const TracedStep& step, Profile& profile) {
  const StepWork& work = step.work;
  RowTally tally;
  std::map<const Attribution*, SharedAttribution> completed;
  for (TracedKernel kernel : step.kernels) {
    if (kernel.row->doubt == torch::Doubt::kStepLengths) {
      SharedAttribution& row = completed[kernel.row.get()];
      if (!row) row = with_lengths(*kernel.row, work);
      kernel.row = row;
    }
    tally.add(kernel);
  }
  tally.write_to(profile);
  profile.label = work.title();
  if (!work.is_known()) return;
  profile.step = {work.phase(), work.mean_context(), work.requests()};
  if (work.tokens() != work.decodes.count || !work.has_keys())
    profile.step->run_tokens = work.tokens();
}

bool apply_captures(const std::vector<Capture>& captures, TracedStep& step) {
  // Calls are numbered apart from the step's own, and from those of its other graphs.
  constexpr Count kCallsPerTrace = Count{1} << 32;
  std::map<Count, std::vector<TracedKernel*>> replays;
  for (TracedKernel& kernel : step.kernels) {
    if (kernel.replay != TracedKernel::kNotReplayed) replays[kernel.replay].push_back(&kernel);
  }
  Count applied = 0;
  for (const auto& [number, kernels] : replays) {
    // An engine replays the smallest graph that holds the step's tokens.
    const Capture* best = nullptr;
    Count fewest = 0;
    for (const Capture& capture : captures) {
      const std::optional<Count> tokens = tokens_if_same(capture, kernels);
      if (!(tokens >= step.work.tokens()) || (best != nullptr && *tokens >= fewest)) continue;
      best = &capture;
      fewest = *tokens;
    }
    if (best == nullptr) continue;
    ++applied;
    for (std::size_t i = 0; i < kernels.size(); ++i) {
      const TracedKernel& captured = (*best)[i];
      if (!captured.row || !captured.row->is_priced()) continue;
      kernels[i]->row = captured.row;
      kernels[i]->call = applied * kCallsPerTrace + captured.call;
    }
  }
  return applied > 0;
}

}  // namespace rooftree
