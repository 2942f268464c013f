#include "tasks/analyze/alignment.h"

#include <algorithm>
#include <array>

#include "base/format.h"
#include "ops/spec.h"

namespace rooftree {
namespace {

using Indices = std::vector<std::size_t>;
using ByClass = std::map<KernelClass, Indices>;

template <class... Ops>
bool is_one_of(const Op& op) {
  return (std::holds_alternative<Ops>(op) || ...);
}

KernelClass class_of(const Op& op) {
  if (is_one_of<Matmul>(op)) return KernelClass::kMatmul;
  if (is_one_of<GatherMatmul>(op)) return KernelClass::kExperts;
  if (is_one_of<Attention>(op)) return KernelClass::kAttention;
  if (is_one_of<Route>(op)) return KernelClass::kRoute;
  if (is_one_of<Combine>(op)) return KernelClass::kCombine;
  if (is_one_of<RmsNorm, LayerNorm>(op)) return KernelClass::kNorm;
  if (is_one_of<Rope>(op)) return KernelClass::kRope;
  if (is_one_of<KvStore>(op)) return KernelClass::kKvStore;
  if (is_one_of<Swiglu, Geglu, Gelu, Relu2>(op)) return KernelClass::kActivation;
  if (is_one_of<Indexer>(op)) return KernelClass::kIndexer;
  if (is_one_of<DeltaRule, MambaScan>(op)) return KernelClass::kRecurrence;
  if (is_one_of<CausalConv>(op)) return KernelClass::kConvolution;
  if (is_one_of<AllReduce>(op)) return KernelClass::kAllReduce;
  if (is_one_of<AllGather>(op)) return KernelClass::kAllGather;
  return is_one_of<AllToAll>(op) ? KernelClass::kAllToAll : KernelClass::kOther;
}

// Each stretch ends with one layer's attention, except the last.
std::vector<ByClass> stretches_of(const Workload& workload, bool has_anchors) {
  std::vector<ByClass> stretches(1);
  for (std::size_t i = 0; i < workload.calls.size(); ++i) {
    const KernelClass kind = class_of(workload.calls[i].op);
    stretches.back()[kind].push_back(i);
    if (kind == KernelClass::kAttention && has_anchors) stretches.emplace_back();
  }
  return stretches;
}

// A layer's attention may be several kernels, even with a matmul or two between them.
std::vector<ByClass> stretches_of(const std::vector<TracedKernel>& kernels) {
  constexpr std::size_t kMostMatmulsInAttention = 2;
  std::vector<ByClass> stretches(1);
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const KernelClass kind = kernels[i].name->kind;
    ByClass& open = stretches.back();
    const bool is_same_layer = kind == KernelClass::kAttention && stretches.size() > 1 &&
                               !open.contains(KernelClass::kNorm) &&
                               !open.contains(KernelClass::kExperts) &&
                               open[KernelClass::kMatmul].size() <= kMostMatmulsInAttention;
    (is_same_layer ? stretches.end()[-2] : open)[kind].push_back(i);
    if (kind == KernelClass::kAttention && !is_same_layer) stretches.emplace_back();
  }
  return stretches;
}

// Engines pad a matrix to their tiles, and may split it over devices by the other dimension.
bool is_same_matrix(const Matmul& recorded, const Matmul& own) {
  constexpr Count kLargestTile = 256;
  const auto pads = [](Count padded, Count size) {
    return padded >= size && padded <= round_up(size, kLargestTile);
  };
  return (pads(recorded.n, own.n) && pads(recorded.k, own.k)) ||
         (pads(recorded.n, own.k) && pads(recorded.k, own.n));
}

// The sampler's argmax or softmax runs over the vocabulary.
std::optional<Count> recorded_vocabulary(const std::vector<TracedKernel>& kernels) {
  constexpr Count kSmallestVocabulary = 30'000;
  for (auto kernel = kernels.rbegin();
       kernel != kernels.rend() && kernel->name->kind != KernelClass::kMatmul; ++kernel) {
    const Op& op = kernel->row->op;
    const Count cols = is_one_of<Reduce>(op)    ? std::get<Reduce>(op).cols
                       : is_one_of<Softmax>(op) ? std::get<Softmax>(op).cols
                                                : 0;
    if (cols >= kSmallestVocabulary) return cols;
  }
  return std::nullopt;
}

class Aligner {
 public:
  Aligner(std::vector<TracedKernel> kernels, const Workload& workload, bool counts_attention)
      : kernels_(std::move(kernels)),
        recorded_(kernels_),
        calls_(workload.calls),
        distances_(reuse_distances(workload)),
        counts_attention_(counts_attention) {}

  Alignment result;

  void align(ByClass kernels, ByClass calls, bool is_last) {
    using enum KernelClass;
    // Some libraries use one kernel for dense matmuls and for experts.
    if (kernels[kExperts].empty()) {
      calls[kMatmul].insert(calls[kMatmul].end(), calls[kExperts].begin(), calls[kExperts].end());
      std::ranges::sort(calls[kMatmul]);
    }
    // The head runs only for requests that sample, and may run after the step's annotation.
    if (is_last && kernels[kMatmul].size() + 1 == calls[kMatmul].size()) calls[kMatmul].pop_back();
    for (const auto& [kind, own] : kernels) {
      if (kind != kOther && !own.empty() && !calls[kind].empty())
        align_class(kind, own, calls[kind]);
    }
  }

  // Kernels that only help another follow it to its operator.
  std::vector<TracedKernel> finish() && {
    std::map<Count, std::size_t> longest_of_call;
    for (std::size_t i = 0; i < kernels_.size(); ++i) {
      if (!is_aligned(i) || !recorded_[i].row->is_priced()) continue;
      std::size_t& longest = longest_of_call.try_emplace(recorded_[i].call, i).first->second;
      if (kernels_[i].nanoseconds > kernels_[longest].nanoseconds) longest = i;
    }
    for (std::size_t i = 0; i < kernels_.size(); ++i) {
      if (is_aligned(i)) continue;
      const auto main = longest_of_call.find(recorded_[i].call);
      if (main != longest_of_call.end()) {
        follow(i, main->second);
      } else if (kernels_[i].name->kind == KernelClass::kPart && i > 0 && is_aligned(i - 1)) {
        follow(i, i - 1);
      }
    }
    return std::move(kernels_);
  }

 private:
  // Above the numbers of any recorded call.
  static constexpr Count kFirstCall = Count{1} << 60;

  bool is_aligned(std::size_t kernel) const { return kernels_[kernel].call >= kFirstCall; }

  void follow(std::size_t kernel, std::size_t main) {
    kernels_[kernel].row = kernels_[main].row;
    kernels_[kernel].call = kernels_[main].call;
  }

  void align_class(KernelClass kind, const Indices& kernels, const Indices& calls) {
    if (calls.size() == 1) return assign(kernels, calls.front());
    if (kernels.size() != calls.size() || !result.has_anchors) {
      if (kind == KernelClass::kMatmul || !result.has_anchors) result.pooled.insert(kind);
      return pool(fmt::format("{} kernels", name_of(kind)), kernels, calls);
    }
    // Engines run shared experts and the indexer beside their neighbours, in any order.
    const auto is_labelled = [&](std::string_view start) {
      return [this, start](std::size_t call) { return calls_[call].label.starts_with(start); };
    };
    if (std::ranges::any_of(calls, is_labelled("indexer")))
      return pool(fmt::format("{} kernels", name_of(kind)), kernels, calls);
    const bool has_shared = std::ranges::any_of(calls, is_labelled("shared"));
    Indices unordered_kernels;
    Indices unordered_calls;
    for (std::size_t i = 0; i < calls.size(); ++i) {
      if (has_shared &&
          std::ranges::any_of(std::array{"router", "shared", "experts"},
                              [&](auto start) { return is_labelled(start)(calls[i]); })) {
        unordered_kernels.push_back(kernels[i]);
        unordered_calls.push_back(calls[i]);
      } else {
        assign({kernels[i]}, calls[i]);
      }
    }
    if (has_shared) pool("router and shared experts", unordered_kernels, unordered_calls);
  }

  void assign(const Indices& kernels, std::size_t call) {
    Attribution row{
        .name = calls_[call].label, .op = calls_[call].op, .reuse_bytes = distances_[call]};
    if (auto* matmul = std::get_if<Matmul>(&row.op)) {
      for (const std::size_t kernel : kernels)
        check_against(*recorded_[kernel].row, row.name, *matmul);
    }
    if (is_one_of<Attention>(row.op) && !counts_attention_) row = {row.name};
    give(kernels, call, std::move(row));
  }

  // A recorded matmul also shows the types in which the engine really holds its operands.
  void check_against(const Attribution& recorded_row, std::string& label, Matmul& own) {
    const auto* recorded = std::get_if<Matmul>(&recorded_row.op);
    if (recorded == nullptr) return;
    if (!is_same_matrix(*recorded, own)) {
      if (result.mismatch.empty())
        result.mismatch =
            fmt::format("its '{}' has a matrix of {} x {}, and the trace's has {} x {}", label,
                        own.n, own.k, recorded->n, recorded->k);
      return;
    }
    result.has_checked_shapes = true;
    if (own.k % info(recorded->weights).block_values != 0) return;
    label = fmt::format("{} {}", label.substr(0, label.rfind(' ')), name_of(recorded->weights));
    if (own.weights != recorded->weights) result.other_weight_type = recorded->weights;
    own.weights = recorded->weights;
    own.narrow = recorded->narrow;
    own.x_type = recorded->x_type;
  }

  // The kernels get one operator with the sum of the calls' counts. Recorded shapes are better.
  void pool(std::string name, const Indices& kernels, const Indices& calls) {
    const auto is_recorded = [&](std::size_t kernel) { return kernels_[kernel].row->is_priced(); };
    if (std::ranges::all_of(kernels, is_recorded) ||
        as_collective(calls_[calls.front()].op) != nullptr ||
        (is_one_of<Attention>(calls_[calls.front()].op) && !counts_attention_))
      return;
    // Activations may stay in a cache, so they count only where nothing else is read.
    const auto is_stored = [](const Operand& operand) {
      return operand.role == Role::kMatrix || operand.role == Role::kState ||
             is_cache(operand.role);
    };
    const bool has_stored = std::ranges::any_of(operands_of(calls_[calls.front()].op), is_stored);
    Custom all{.stated_flops = {}, .stated_bytes = 0, .only_reads = has_stored};
    Count reuse = kUnknownReuse;
    Count most_flops = 0;
    for (const std::size_t call : calls) {
      const Op& op = calls_[call].op;
      const std::vector<Operand> operands = operands_of(op);
      for (std::size_t i = 0; i < operands.size(); ++i) {
        if (has_stored && !is_stored(operands[i])) continue;
        all.stated_bytes = sum(*all.stated_bytes, operands[i].bytes);
        reuse = std::min(reuse, distances_[call][i]);
      }
      const Arithmetic arithmetic = arithmetic_of(op);
      if (!arithmetic.is_matmul) continue;
      const Count flops = cost_of(op).flops;
      all.stated_flops = sum(all.stated_flops.value_or(0), flops);
      if (flops <= most_flops) continue;
      most_flops = flops;
      all.weights = arithmetic.stored;
      all.narrow = arithmetic.narrow;
    }
    give(kernels, calls.front(), {.name = std::move(name), .op = all, .reuse_bytes = {reuse}});
  }

  void give(const Indices& kernels, std::size_t call, Attribution row) {
    std::shared_ptr<Attribution>& shared = rows_[{row.name, spec_of(row.op)}];
    if (!shared) shared = std::make_shared<Attribution>(row);
    for (std::size_t i = 0; i < row.reuse_bytes.size(); ++i)
      shared->reuse_bytes[i] = std::min(shared->reuse_bytes[i], row.reuse_bytes[i]);
    for (const std::size_t kernel : kernels) {
      kernels_[kernel].row = shared;
      kernels_[kernel].call = kFirstCall + static_cast<Count>(call);
    }
  }

  std::vector<TracedKernel> kernels_;
  std::vector<TracedKernel> recorded_;  // as they came
  const std::vector<Call>& calls_;
  std::vector<std::vector<Count>> distances_;
  bool counts_attention_;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<Attribution>> rows_;
};

std::string mismatch_of_outlines(const std::vector<TracedKernel>& kernels, const Workload& workload,
                                 Count traced_layers, Count vocabulary) {
  const auto calls_of = [&](KernelClass kind) {
    return std::ranges::count(workload.calls, kind,
                              [](const Call& call) { return class_of(call.op); });
  };
  const auto has = [&](KernelClass kind) {
    return std::ranges::any_of(kernels,
                               [&](const TracedKernel& one) { return one.name->kind == kind; });
  };
  if (const Count layers = calls_of(KernelClass::kAttention);
      traced_layers > 0 && traced_layers != layers)
    return fmt::format("it has {}, and the step ran {}", counted(layers, "attention layer"),
                       traced_layers);
  const bool has_experts = calls_of(KernelClass::kExperts) > 0;
  if (!has_experts && has(KernelClass::kExperts)) return "it is dense, and the step ran experts";
  if (has_experts && !has(KernelClass::kExperts) && !has(KernelClass::kRoute))
    return "it has experts, and the step ran none";
  constexpr Count kMostPadding = 1024;
  if (const auto sampled = recorded_vocabulary(kernels);
      sampled && std::abs(*sampled - vocabulary) > kMostPadding)
    return fmt::format("its vocabulary has {} tokens, and the step sampled from {}", vocabulary,
                       *sampled);
  return "";
}

}  // namespace

Alignment align(TracedStep& traced, const DecoderStep& step, Count vocabulary,
                bool counts_attention) {
  const std::vector<ByClass> kernels = stretches_of(traced.kernels);
  const Count layers = std::ssize(kernels) - 1;
  if (std::string mismatch =
          mismatch_of_outlines(traced.kernels, step.workload, layers, vocabulary);
      !mismatch.empty())
    return {.mismatch = std::move(mismatch), .pooled = {}};
  Aligner aligner(traced.kernels, step.workload, counts_attention);
  aligner.result.has_anchors = layers > 0;
  const std::vector<ByClass> calls = stretches_of(step.workload, layers > 0);
  for (std::size_t i = 0; i < kernels.size(); ++i)
    aligner.align(kernels[i], calls[i], i + 1 == kernels.size());
  Alignment result = aligner.result;
  if (result.mismatch.empty()) traced.kernels = std::move(aligner).finish();
  return result;
}

}  // namespace rooftree
