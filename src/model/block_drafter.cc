#include "model/block_drafter.h"

#include <cstring>

#include "base/format.h"
#include "model/blocks/attention_parts.h"
#include "model/drafter_config.h"

namespace rooftree {
namespace {

using namespace blocks;

constexpr Weight kFusion{"fc", "fc", false};
constexpr Weight kFusionNorm{"hidden_norm", "enc.output_norm", false};
constexpr Weight kMarkovEmbedding{"markov_head.markov_w1", "markov_w1", false};
constexpr Weight kMarkovHead{"markov_head.markov_w2", "markov_w2", false};
constexpr Weight kConfidence{"confidence_head.proj", "conf_proj", false};

// What both the features and the block make keys and values with.
struct KeyMaker {
  Matrix keys;
  std::optional<Matrix> values;  // otherwise they are the keys, normed
  std::optional<int> gain;
  int key_cache = 0;
  int value_cache = 0;
};

class DrafterBuilder {
 public:
  DrafterBuilder(const Model& drafter, const Workload& target, const StepShape& features,
                 Count drafts)
      : b_(drafter, features),
        config_(drafter.config),
        drafting_(*config_.drafting),
        target_(target),
        drafts_(drafts),
        logit_count_(drafting_.draft_vocabulary > 0 ? drafting_.draft_vocabulary
                                                    : config_.vocabulary) {}

  DrafterStep build() && {
    DrafterStep result;
    write_features();
    result.first_block_call = b_.step.workload.calls.size();
    b_.shape.position += b_.shape.tokens;
    b_.shape.tokens = drafting_.rows_for(drafts_);
    b_.rows = b_.shape.rows();
    run_block();
    result.first_markov_call = b_.step.workload.calls.size();
    if (drafting_.markov_rank > 0) correct_drafts();
    result.step = std::move(b_).finish();
    return result;
  }

 private:
  const SelfAttention& heads() const {
    const Layer& layer = config_.layers[b_.layer];
    const auto* attention = std::get_if<SelfAttention>(&layer.mixer);
    if (attention == nullptr || layer.experts || layer.ffn == 0 || attention->qkv_bias)
      reject("only a drafter with a dense backbone, without biases, is supported");
    return *attention;
  }

  Matrix linear(const Weight& weight, Count rows, Count cols,
                MatrixKind kind = MatrixKind::kLinear) {
    return b_.matrix(weight, unsplit(rows), unsplit(cols), kind);
  }

  // A trusted position's keys and values come straight from its fused feature, in every layer.
  void write_features() {
    const Count width = product(std::ssize(drafting_.target_layers), config_.hidden);
    const int features = b_.activations(kFeaturesBuffer, b_.rows, width);
    const int fused = b_.activations("fused features", b_.rows, config_.hidden);
    b_.multiply("feature projection", b_.rows, {features}, linear(kFusion, config_.hidden, width),
                {}, {fused});
    b_.norm("rms norm", kFusionNorm, b_.rows, config_.hidden, {fused}, {fused});
    for (b_.layer = 0; b_.layer < std::ssize(config_.layers); ++b_.layer) {
      const SelfAttention& layer = heads();
      const Split kv_heads = b_.groups_for(b_.divided(layer.q_heads), layer.kv_heads);
      const auto projection = [&](const Weight& weight) {
        return b_.matrix(weight, kv_heads * layer.head_dim, unsplit(config_.hidden),
                         MatrixKind::kLinear);
      };
      KeyMaker& maker = makers_.emplace_back(KeyMaker{projection(kK), {}, {}});
      if (!layer.values_from_keys) maker.values = projection(kV);
      if (layer.qk_norm) maker.gain = b_.vector(kKNorm, layer.head_dim);
      maker.key_cache = b_.cache(Role::kKeys, kv_heads, layer.head_dim, layer.window);
      maker.value_cache = b_.cache(Role::kValues, kv_heads, layer.head_dim, layer.window);
      write_keys("feature", fused);
    }
  }

  // Returns the KV heads.
  Count write_keys(const std::string& source, int x) {
    const KeyMaker& maker = makers_[b_.layer];
    const SelfAttention& layer = heads();
    const Count width = maker.keys.spec.rows;
    const Count kv_heads = width / layer.head_dim;
    const int k = b_.activations(source + " keys", b_.rows, width);
    const int v = b_.activations(source + " values", b_.rows, width);
    RmsNorm norm{product(b_.rows, kv_heads), layer.head_dim, b_.dtype, config_.eps, false};
    b_.multiply(source + " k, v", b_.rows, {x}, maker.keys, {}, {k});
    if (maker.values) b_.multiply(source + " k, v", b_.rows, {x}, *maker.values, {}, {v});
    if (layer.value_norm) b_.call("v norm", norm, {{maker.values ? v : k}, {v}, {v}});
    norm.gain = true;
    if (maker.gain) b_.call("q, k norm", norm, {{k}, {*maker.gain}, {k}});
    turn(b_, kv_heads, layer.rotary_dim, {k});
    store(b_, kv_heads, layer.head_dim, layer.head_dim,
          {{k}, {v}, {maker.key_cache}, {maker.value_cache}});
    return kv_heads;
  }

  void attend(int x, int y) {
    const SelfAttention& layer = heads();
    const Split q_heads = b_.divided(layer.q_heads);
    const Split width = q_heads * layer.head_dim;
    const int q = b_.activations("queries", b_.rows, width.own);
    const int attended = b_.activations("attended", b_.rows, width.own);
    b_.project("attn", {x}, config_.hidden, {{kQ, width, "q"}}, false, q);
    if (layer.qk_norm)
      b_.norm("q, k norm", kQNorm, product(b_.rows, q_heads.own), layer.head_dim, {q}, {q});
    turn(b_, q_heads.own, layer.rotary_dim, {q});
    Attention attention =
        attention_of(b_, q_heads.own, write_keys("attn", x), layer.head_dim, layer.head_dim);
    attention.causal = drafting_.is_causal;
    attention.window = layer.window;
    attention.scale = layer.scale;
    attention.scale =
        attention.effective_scale() * config_.rotary.magnitude * config_.rotary.magnitude;
    attention.sinks = layer.sinks;
    const KeyMaker& maker = makers_[b_.layer];
    std::vector<Binding> bindings{{q}, {maker.key_cache}, {maker.value_cache}, {attended}};
    if (layer.sinks) bindings.push_back({b_.vector(kSinks, layer.q_heads)});
    b_.call("attention", attention, std::move(bindings));
    b_.project_back("attn output", {attended}, width, kOutput, config_.hidden, false, y);
  }

  // The matrix that one of the target's calls reads.
  Matrix borrow(const Call& call) {
    const auto* matmul = std::get_if<Matmul>(&call.op);
    const int index =
        call.bindings[matmul != nullptr ? int{Matmul::kWeights} : int{Embedding::kTable}].buffer;
    const Buffer& theirs = target_.buffers[index];
    return {
        b_.add({.name = theirs.name, .role = Role::kMatrix, .spec = theirs.spec, .borrows = index}),
        theirs.spec, matmul != nullptr && matmul->narrow};
  }

  int token_ids(std::string_view name, Count count) {
    return b_.add({.name = std::string(name),
                   .role = Role::kTokenIds,
                   .spec = {ElementType::kI32, count, 1},
                   .ids = {config_.vocabulary}});
  }

  void look_up(const char* label, Count count, Binding ids, const Matrix& table, double scale,
               Binding y) {
    b_.call(label,
            Embedding{count, table.spec.rows, table.spec.cols, table.spec.type, b_.dtype, scale},
            {ids, {table.buffer}, y});
  }

  void run_block() {
    const Count hidden = config_.hidden;
    const int residual = b_.activations("residual", b_.rows, hidden);
    const int normed = b_.activations("normed", b_.rows, hidden);
    const int update = b_.activations("update", b_.rows, hidden);
    look_up("embedding", b_.rows, {token_ids(kTokensBuffer, b_.rows)},
            b_.table.has(weights::kEmbedding, 0, false)
                ? linear(weights::kEmbedding, config_.vocabulary, hidden, MatrixKind::kEmbedding)
                : borrow(target_.calls.front()),
            drafting_.embedding_scale, {residual});
    const bool norms_results = config_.style.output_norms;
    const auto add_update = [&](const Weight& result_norm, bool is_scaled) {
      if (norms_results) b_.norm("rms norm", result_norm, b_.rows, hidden, {update}, {update});
      std::vector<Binding> bindings{{residual}, {update}, {residual}};
      if (is_scaled) bindings.push_back({b_.scalar(weights::kLayerScalar)});
      b_.call("residual add", Add{{{b_.rows, hidden, b_.dtype}}, is_scaled}, std::move(bindings));
    };
    for (b_.layer = 0; b_.layer < std::ssize(config_.layers); ++b_.layer) {
      b_.norm("rms norm", weights::kInputNorm, b_.rows, hidden, {residual}, {normed});
      attend(normed, update);
      add_update(weights::kMixerResultNorm, false);
      b_.norm("rms norm", weights::kFfnInputNorm, b_.rows, hidden, {residual}, {normed});
      add_feed_forward(b_, config_.layers[b_.layer], {residual}, normed, update);
      add_update(weights::kFfnResultNorm, config_.style.layer_scalars);
    }

    // Only the rows that give drafts go on. Each has room for the Markov embedding beside it.
    const Count rows = product(b_.shape.batch, drafts_);
    head_input_ = b_.activations("head input", rows, hidden + drafting_.markov_rank);
    b_.norm("rms norm", weights::kFinalNorm, rows, hidden,
            {residual, (b_.shape.tokens - drafts_) * hidden}, b_.columns(head_input_, 0, hidden));
    const Matrix head = drafting_.draft_vocabulary > 0
                            ? b_.matrix(weights::kHead, b_.divided(logit_count_), unsplit(hidden),
                                        MatrixKind::kHead)
                            : borrow(*std::ranges::find_if(target_.calls, [](const Call& call) {
                                return call.label.starts_with("output head");
                              }));
    logits_ = b_.activations(drafting_.markov_rank > 0 ? kLogitsBuffer : kDraftLogitsBuffer, rows,
                             head.spec.rows);
    b_.multiply("output head", rows, b_.columns(head_input_, 0, hidden), head, {}, {logits_});
  }

  // Each draft has its own calls, with those of its confidence first.
  void correct_drafts() {
    const Count rank = drafting_.markov_rank;
    const Count width = config_.hidden + rank;
    const Count batch = b_.shape.batch;
    const Count rows = product(batch, drafts_);
    const Matrix table = linear(kMarkovEmbedding, config_.vocabulary, rank, MatrixKind::kEmbedding);
    const Matrix head =
        b_.matrix(kMarkovHead, b_.divided(logit_count_), unsplit(rank), MatrixKind::kHead);
    const int previous = token_ids(kPreviousTokensBuffer, rows);
    const int corrected = b_.activations(kDraftLogitsBuffer, rows, head.spec.rows);
    const int confidences = b_.activations(kConfidencesBuffer, rows, 1);
    std::optional<Matrix> judge;
    std::optional<int> judge_bias;
    if (drafting_.has_confidence) {
      judge = linear(kConfidence, 1, width, MatrixKind::kRouter);
      if (b_.table.has_bias(kConfidence, 0, true)) judge_bias = b_.vector(kConfidence, 1, true);
    }
    for (Count draft = 0; draft < drafts_; ++draft) {
      const Binding embedded{head_input_, draft * width + config_.hidden};
      const Count first_logit = product(draft, head.spec.rows);
      look_up("markov embedding", batch, {previous, draft}, table, 1, embedded);
      if (judge)
        b_.multiply("confidence", batch, {head_input_, draft * width}, *judge, judge_bias,
                    {confidences, draft});
      // The block's own logits are added as the bias.
      b_.multiply("markov head", batch, embedded, head, logits_, {corrected, first_logit});
      b_.step.workload.calls.back().bindings[Matmul::kBias].offset = first_logit;
    }
  }

  Builder b_;
  const DecoderConfig& config_;
  const BlockDrafting& drafting_;
  const Workload& target_;
  Count drafts_;
  Count logit_count_;
  std::vector<KeyMaker> makers_;  // by layer
  int head_input_ = 0;
  int logits_ = 0;
};

}  // namespace

DrafterStep build_drafter_step(const Model& drafter, const Workload& target,
                               const StepShape& features, Count drafts) {
  return in_context(drafter.source,
                    [&] { return DrafterBuilder(drafter, target, features, drafts).build(); });
}

void require_own_target(const Model& drafter, const Model& target) {
  const BlockDrafting& drafting = *drafter.config.drafting;
  const Count layers = std::ssize(target.config.layers);
  const Count vocabulary = target.config.vocabulary;
  std::string reason;
  if (drafter.config.hidden != target.config.hidden) {
    reason = fmt::format("it reads hidden states of width {}, and those of {} have {}",
                         drafter.config.hidden, target.source, target.config.hidden);
  } else if (const Count last = std::ranges::max(drafting.target_layers); last > layers) {
    reason = fmt::format("it reads the hidden state after {}, and {} has {}",
                         counted(last, "layer"), target.source, layers);
  } else if (drafting.target_depth > 0 && drafting.target_depth != layers) {
    reason = fmt::format("its target has {}, and {} has {}",
                         counted(drafting.target_depth, "layer"), target.source, layers);
  } else if (drafter.config.vocabulary != vocabulary || drafting.draft_vocabulary > vocabulary) {
    reason = fmt::format("its vocabulary has {} tokens, and that of {} has {}",
                         std::max(drafter.config.vocabulary, drafting.draft_vocabulary),
                         target.source, vocabulary);
  } else if (drafting.mask_token >= vocabulary) {
    reason = fmt::format("its mask token is {}, and the vocabulary of {} has {} tokens",
                         drafting.mask_token, target.source, vocabulary);
  }
  if (!reason.empty()) reject("{} was made for another target: {}", drafter.source, reason);
}

std::vector<std::int32_t> read_draft_tokens(const Model& drafter) {
  const Count vocabulary = drafter.config.vocabulary;
  const Count own = drafter.config.drafting->draft_vocabulary;
  if (drafter.files->find(kDraftTokenTable) == nullptr) {
    if (own == 0 || own == vocabulary) return {};
    reject("{}: its head has {} of {} tokens, and tensor '{}' is missing", drafter.source, own,
           vocabulary, kDraftTokenTable);
  }
  const TensorSpec spec = drafter.files->spec_of(kDraftTokenTable);
  if (spec.type != ElementType::kI64 || spec.elements() != own) {
    reject("{}: tensor '{}' has {} {} values; expected an i64 for each of the head's {} rows",
           drafter.source, kDraftTokenTable, spec.elements(), name_of(spec.type), own);
  }
  std::vector<std::byte> bytes;
  drafter.files->read(kDraftTokenTable, {0, spec.rows}, bytes);
  std::vector<Count> wide(own);
  std::memcpy(wide.data(), bytes.data(), wide.size() * sizeof(Count));
  std::vector<std::int32_t> tokens;
  for (const Count token : wide) {
    if (token < 0 || token >= vocabulary)
      reject("{}: tensor '{}' holds {}; expected a token below {}", drafter.source,
             kDraftTokenTable, token, vocabulary);
    tokens.push_back(static_cast<std::int32_t>(token));
  }
  return tokens;
}

}  // namespace rooftree
