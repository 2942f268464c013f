#include "tasks/floor/layouts.h"

#include "analysis/assessment.h"
#include "tasks/counting.h"
#include "tasks/model_choice.h"

namespace rooftree {
namespace {

// Engines cut a prompt into chunks of at least so many tokens, which a pipeline can overlap.
constexpr Count kShortestChunk = 512;

Count most_experts(const Model& model) {
  Count most = 0;
  for (const Layer& layer : model.config.layers)
    most = std::max(most, layer.experts ? layer.experts->count : 0);
  return most;
}

bool has_whole_heads(const Model& model, Count devices) {
  const auto divides = [&](const auto& mixer) {
    if constexpr (requires { mixer.q_heads; }) return mixer.q_heads % devices == 0;
    if constexpr (requires { mixer.heads; }) return mixer.heads % devices == 0;
    return true;
  };
  return std::ranges::all_of(model.config.layers,
                             [&](const Layer& layer) { return std::visit(divides, layer.mixer); });
}

// With another number of sequences. A mixed step keeps its prompt, or only the first chunk.
StepShape with_batch(StepShape shape, Count batch, Count most_prompt_tokens = kMostTokens) {
  const Count before = shape.batch;
  shape.batch = batch;
  shape.tokens = std::min(shape.tokens, most_prompt_tokens);
  if (!shape.ragged.empty()) {
    std::vector<Sequences> groups = shape.ragged;
    groups.front().batch = batch;
    groups.back().tokens = std::min(groups.back().tokens, most_prompt_tokens);
    shape.set_sequences(std::move(groups));
  }
  shape.batch_of_all = std::max(shape.batch, product(shape.batch_of_all, shape.batch) / before);
  return shape;
}

class Pipeline {
 public:
  Pipeline(const Model& model, const std::optional<Machine>& machine, Count stages)
      : model_(model), machine_(machine), stages_(stages) {}

  std::vector<Row> in_turn(const DecoderStep& step, const StepShape& shape) const {
    return rows_in(step, shape, {0, layers() + 1}, stages_ - 1);
  }

  std::vector<Row> busiest_stage(const DecoderStep& step, const StepShape& shape) const {
    std::vector<Row> busiest;
    for (Count stage = 0; stage < stages_; ++stage)
      busiest = slower(std::move(busiest), rows_in(step, shape, layers_of(stage), 1));
    return busiest;
  }

  std::vector<Row> slower(std::vector<Row> a, std::vector<Row> b) const {
    return cost(a) >= cost(b) ? std::move(a) : std::move(b);
  }

  // Without roofs, the bytes stand for the time.
  double cost(const std::vector<Row>& rows) const {
    if (rows.empty()) return 0;
    Profile profile;
    profile.threads = 0;
    profile.rows = rows;
    const Totals total = assess(std::move(profile), machine_).total;
    return total.floor_seconds.value_or(static_cast<double>(total.bytes));
  }

  void plan_fullest_stage(const DecoderStep& step, const StepShape& shape, Profile& profile) const {
    Count most = -1;
    for (Count stage = 0; stage < stages_; ++stage) {
      const Range own = layers_of(stage);
      std::map<std::string, Count> bytes{
          {"weights", weight_bytes(step, own)}, {"kv_cache", 0}, {"recurrent_state", 0}};
      std::vector<CacheGrowth> caches;
      for (const auto& [layer, memory] : step.layer_memory) {
        if (layer < own.begin || layer >= own.end) continue;
        caches.insert(caches.end(), memory.caches.begin(), memory.caches.end());
        bytes["recurrent_state"] += memory.state_bytes;
      }
      for (const CacheGrowth& cache : caches) bytes["kv_cache"] += shape.bytes_in(cache);
      const Count all = sum(bytes["weights"], bytes["kv_cache"], bytes["recurrent_state"]);
      if (all <= most) continue;
      most = all;
      profile.caches = std::move(caches);
      for (auto& [name, planned] : profile.planned_memory) {
        if (bytes.contains(name)) planned = bytes[name];
      }
    }
  }

 private:
  Count layers() const { return std::ssize(model_.config.layers); }

  // The head counts as a layer after the last. Its stage gets no more layers than any other.
  Range layers_of(Count stage) const {
    const Range from_end = share_of(layers(), stages_, stages_ - 1 - stage);
    return {layers() - from_end.end, layers() - from_end.begin + (stage == stages_ - 1 ? 1 : 0)};
  }

  Count weight_bytes(const DecoderStep& step, Range own) const {
    const std::vector<Count>& before = step.weight_bytes_before;
    const Count earlier = own.begin == 0 ? 0 : before[own.begin];
    if (own.end <= layers()) return before[own.end] - earlier;
    // A tied head needs its own copy of the embedding.
    return step.device_weight_bytes - earlier +
           (model_.config.tied_embeddings ? before.front() : 0);
  }

  std::vector<Row> rows_in(const DecoderStep& step, const StepShape& shape, Range own,
                           Count sends) const {
    Workload part{step.workload.buffers, {}};
    for (std::size_t i = 0; i < step.workload.calls.size(); ++i) {
      if (step.layer_of_call[i] >= own.begin && step.layer_of_call[i] < own.end)
        part.calls.push_back(step.workload.calls[i]);
    }
    const Parallelism& layout = *shape.layout;
    const Send send{{shape.rows(), ceil_div(model_.config.hidden, layout.tp),
                     layout.stage_devices(), shape.dtype}};
    const int residual = part.find("residual");
    part.calls.insert(part.calls.end(), sends, {"send", send, {{residual}, {residual}}});
    std::vector<std::size_t> row_of_call;
    return rows_of(part, row_of_call);
  }

  const Model& model_;
  const std::optional<Machine>& machine_;
  Count stages_;
};

// No schedule beats the busiest stage's work, or one micro-batch's way through all the stages.
void schedule(const Pipeline& pipeline, const Model& model, const DecoderStep& step,
              const StepShape& shape, Profile& profile) {
  const Count sequences = shape.sequences().front().batch;
  const Count parts = std::min(shape.layout->pp, sequences);
  const bool has_prompts = shape.rows() > shape.batch;
  const Count chunks = has_prompts ? ceil_div(shape.rows(), kShortestChunk) : 1;
  const auto micro_batch = [&](Count batch) { return with_batch(shape, batch, kShortestChunk); };
  std::vector<Row> busiest;
  if (has_prompts) {
    busiest = pipeline.busiest_stage(step, shape);
  } else {
    // A sequence's next token waits for its last, so a stage reads its weights for each
    // micro-batch.
    for (const Count extra : {0, 1}) {
      const Count count = extra == 0 ? parts - sequences % parts : sequences % parts;
      if (count == 0) continue;
      const StepShape micro = micro_batch(sequences / parts + extra);
      for (Row& row : pipeline.busiest_stage(build_step(model, micro), micro)) {
        row.calls = product(row.calls, count);
        busiest.push_back(std::move(row));
      }
    }
  }
  const StepShape first = micro_batch(shape.tokens > 1 ? 1 : ceil_div(sequences, parts));
  std::vector<Row> overlapped =
      pipeline.slower(std::move(busiest), pipeline.in_turn(build_step(model, first), first));
  profile.rows = pipeline.in_turn(step, shape);
  if (pipeline.cost(overlapped) >= pipeline.cost(profile.rows)) return;
  profile.rows = std::move(overlapped);
  profile.micro_batches = std::max({parts, chunks, Count{2}});
}

}  // namespace

void StatedLinks::apply_to(Machine& machine) const {
  std::vector<Link>& links = machine.links;
  if (in_node) {
    if (links.empty()) links.emplace_back();
    links.front() = {"stated link", *in_node, links.front().devices};
  }
  if (!between_nodes) return;
  if (links.empty() || !links.front().devices)
    reject(
        "--network-bandwidth: it is not known how many of {} share a node; give the slowest "
        "link as --link-bandwidth",
        machine.name);
  links.resize(2);
  links.back() = {"stated network", *between_nodes};
}

void require_layout_fits(const Parallelism& layout, const Model& model) {
  const Count experts = most_experts(model);
  if (experts == 0 && (layout.ep > 1 || layout.routing_skew > 0))
    reject("{}: {} has no experts", layout.ep > 1 ? "--ep" : "--routing-skew", model.name);
  if (layout.ep > std::max<Count>(1, experts))
    reject("--ep {}: {} has only {} experts", layout.ep, model.name, experts);
  if (layout.pp > std::ssize(model.config.layers))
    reject("--pp {}: {} has only {} layers", layout.pp, model.name, model.config.layers.size());
}

std::vector<Parallelism> layouts_of(const Model& model, Count devices) {
  constexpr Count kMostStages = 8;
  const Count experts = most_experts(model);
  std::vector<Parallelism> layouts;
  for (Count pp = 1; pp <= std::min<Count>(kMostStages, std::ssize(model.config.layers)); ++pp) {
    if (devices % pp != 0) continue;
    const Count stage = devices / pp;
    for (Count tp = stage; tp >= 1; --tp) {
      if (stage % tp != 0 || !has_whole_heads(model, tp)) continue;
      layouts.push_back({tp, stage / tp, 1, pp});
      if (stage > 1 && stage <= experts) layouts.push_back({tp, stage / tp, stage, pp});
    }
  }
  return layouts;
}

Profile count_laid_out(const Model& model, StepShape shape, const Parallelism& layout, Count steps,
                       const std::optional<Machine>& machine) {
  const Count total = shape.sequences().front().batch;
  const Count prompts = shape.batch - total;
  shape = with_batch(shape, ceil_div(total, layout.dp));
  shape.batch_of_all = sum(total, product(prompts, layout.dp));
  shape.devices = layout.tp;
  shape.layout = layout;
  const DecoderStep step = build_step(model, shape);
  Profile profile = count_steps(model, step, shape, steps);
  // The summary is of the whole deployment, and the step was built for one copy.
  for (Count* bytes : {&profile.model->kv_cache_bytes, &profile.model->recurrent_state_bytes})
    *bytes = product(*bytes / shape.batch, shape.batch_of_all);
  if (layout.pp == 1) return profile;
  const Pipeline pipeline(model, machine, layout.pp);
  pipeline.plan_fullest_stage(step, shape, profile);
  schedule(pipeline, model, step, shape, profile);
  if (steps > 1) profile.rows = rows_of_run(profile.rows, steps);
  return profile;
}

}  // namespace rooftree
