#include "tasks/floor/drafts.h"

#include "analysis/assessment.h"
#include "model/block_drafter.h"
#include "model/config_keys.h"
#include "tasks/counting.h"

namespace rooftree {
namespace {

double floor_seconds(Profile profile, const Target& target) {
  profile.device = target.device.name;
  profile.threads = target.threads;
  return *assess(std::move(profile), target.machine).total.floor_seconds;
}

// In the first layer that has them; 0 if none has.
double experts_read(const Profile& profile) {
  for (const Row& row : profile.rows) {
    if (const auto* gather = std::get_if<GatherMatmul>(&row.op)) return gather->experts_read();
  }
  return 0;
}

// The drafter's step when `between` has pushed its weights and KV cache out of the caches.
Profile with_weights_evicted_by(const Profile& between, Profile drafting) {
  Count bytes = 0;
  for (const Row& row : between.rows)
    bytes = std::max(bytes, *std::max_element(row.reuse_bytes.begin(), row.reuse_bytes.end()));
  std::vector<Row> rereads;
  for (Row& row : drafting.rows) {
    if (row.name.starts_with("markov head") &&
        row.calls > 1) {  // each later draft reads it again at once
      rereads.push_back(row);
      rereads.back().calls = std::exchange(row.calls, 1) - 1;
    }
    const std::vector<Operand> operands = operands_of(row.op);
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (operands[i].role == Role::kMatrix || is_cache(operands[i].role))
        row.reuse_bytes[i] = sum(row.reuse_bytes[i], bytes);
    }
  }
  drafting.rows.insert(drafting.rows.end(), rereads.begin(), rereads.end());
  return drafting;
}

void add_draft_rows(const Profile& drafting, Count steps, Profile& round) {
  for (Row row : drafting.rows) {
    row.name = "draft " + row.name;
    row.calls = product(row.calls, steps);
    if (steps > 0) round.rows.push_back(std::move(row));
  }
}

// Engines project the features of every row that the target verified.
Profile count_block(const Model& model, const Model& drafter, const StepShape& decode,
                    Count drafts) {
  StepShape features = decode;
  features.tokens = std::min(drafts + 1, std::max<Count>(1, decode.position));
  features.position = std::max<Count>(0, decode.position - features.tokens);
  features.capacity += drafts + 1;
  const DecoderStep target = build_step(model, decode);
  const DrafterStep round = build_drafter_step(drafter, target.workload, features, drafts);
  return with_weights_evicted_by(count_steps(model, target, decode, 1),
                                 count_steps(drafter, round.step, features, 1));
}

// The embedding and the head are those of the model itself.
void leave_out_shared_weights(const Model& drafter, const StepShape& decode, Profile& drafting) {
  const DecoderStep step = build_step(drafter, decode);
  Count shared = 0;
  for (const auto& [buffer, tensors] : step.tensors_of_matrix) {
    if (gguf_layer_of(step.tensors[tensors.front()].name) < 0)
      shared += step.workload.buffers[buffer].spec.bytes();
  }
  for (auto& [name, bytes] : drafting.planned_memory) bytes -= name == "weights" ? shared : 0;
}

}  // namespace

Profile count_round(const Model& model, const Model* drafter, const StepShape& decode,
                    Count drafts) {
  StepShape verify = decode;
  verify.tokens += drafts;
  verify.capacity += drafts;
  verify.all_logits = true;
  Profile profile = count_steps(model, verify);
  if (drafter == nullptr) return profile;
  const std::optional<BlockDrafting>& block = drafter->config.drafting;
  Profile drafting =
      block ? count_block(model, *drafter, decode, drafts) : count_steps(*drafter, decode);
  add_draft_rows(block ? drafting : with_weights_evicted_by(count_steps(model, decode), drafting),
                 1, profile);
  if (!block) add_draft_rows(drafting, drafts - 1, profile);
  if (drafter->config.is_prediction_layer) {
    leave_out_shared_weights(*drafter, decode, drafting);
    std::erase(profile.model->left_out, kPredictionLayers);
  }
  for (std::size_t i = 0; i < profile.planned_memory.size(); ++i) {
    Count& bytes = profile.planned_memory[i].second;
    bytes = sum(bytes, drafting.planned_memory[i].second);
  }
  profile.caches.insert(profile.caches.end(), drafting.caches.begin(), drafting.caches.end());
  return profile;
}

DraftFloors draft_floors(const Model& model, const Model* drafter, const StepShape& decode,
                         Count most_drafts, const Target& target) {
  DraftFloors floors;
  const bool drafts_blocks = drafter != nullptr && drafter->config.drafting;
  if (drafts_blocks) most_drafts = std::min(most_drafts, drafter->config.drafting->most_drafts());
  for (Count drafts = 0; drafts <= most_drafts; ++drafts) {
    Profile verify = count_round(model, nullptr, decode, drafts);
    if (const double experts = experts_read(verify); experts > 0)
      floors.experts_read.push_back(experts);
    floors.verify_seconds.push_back(floor_seconds(std::move(verify), target));
    if (drafts_blocks)
      floors.block_seconds.push_back(
          drafts == 0 ? 0 : floor_seconds(count_block(model, *drafter, decode, drafts), target));
  }
  if (drafter == nullptr || drafts_blocks) return floors;
  const Profile drafting = count_steps(*drafter, decode);
  floors.drafter_seconds = floor_seconds(drafting, target);
  floors.first_drafter_seconds =
      floor_seconds(with_weights_evicted_by(count_steps(model, decode), drafting), target);
  return floors;
}

}  // namespace rooftree
