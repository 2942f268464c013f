// Runs a block drafter under the real generator, and prints each round's logits as a line of JSON.
// Usage: draft_probe TARGET DRAFTER DRAFTS SCRIPT DEVICE, with the prompt and then the target's own
// continuation on standard input, as two lines of ids.
//
// Seeded drafters are never right, so the script decides each round in turn. A digit has so many
// drafts accepted and the next rejected, "p" pauses, and "g" also withholds the step's features.

#include <iostream>
#include <nlohmann/json.hpp>

#include "base/numbers.h"
#include "base/text.h"
#include "kernels/cpu/isa.h"
#include "runtime/generator.h"
#include "tasks/measure/sequence_setup.h"
#include "tasks/model_choice.h"
#include "tasks/place.h"

namespace rooftree {
namespace {

std::vector<std::int32_t> read_ids() {
  std::string line;
  std::getline(std::cin, line);
  std::vector<std::int32_t> ids;
  for (const std::string& word : split(line, ",")) ids.push_back(std::stoi(word));
  return ids;
}

class Directed final : public Drafter {
 public:
  Directed(FeatureDrafter& drafter, std::vector<std::int32_t> whole, std::string script,
           Count drafts)
      : drafter_(drafter), whole_(std::move(whole)), script_(std::move(script)), drafts_(drafts) {}

  void start(Tokens /*prompt*/, const Progress& /*progress*/) override {}
  void catch_up(Tokens /*history*/, double /*seconds*/) override {}
  void observe(const Sequence& target, Range positions) override {
    if (action_ == 'g') {
      first_ = positions.end;
    } else {
      drafter_.observe(target, positions);
    }
  }

  Count propose(Tokens history, std::span<std::int32_t> drafts) override {
    action_ = script_[round_++ % script_.size()];
    if (action_ == 'p' || action_ == 'g') return 0;
    std::vector<std::int32_t> own(drafts_);
    own.resize(drafter_.propose(history, own));
    nlohmann::json line{{"seed", history.size() - 1}, {"first", first_}, {"drafts", own}};
    for (Count i = 0; i < std::ssize(own); ++i) {
      line["logits"].push_back(std::vector(drafter_.logits(i).begin(), drafter_.logits(i).end()));
      line["confidences"].push_back(drafter_.confidence(i));
    }
    std::cout << line << '\n';
    for (Count i = 0; i < std::ssize(drafts); ++i) {
      const std::int32_t right = whole_[history.size() + i];
      drafts[i] = i < action_ - '0' ? right : right == 0 ? 1 : 0;
    }
    return std::ssize(drafts);
  }

 private:
  FeatureDrafter& drafter_;
  std::vector<std::int32_t> whole_;
  std::string script_;
  Count drafts_;
  std::size_t round_ = 0;
  char action_ = 0;
  Count first_ = 0;  // of the positions since the last gap
};

void probe(const std::vector<std::string>& words) {
  const std::vector<std::int32_t> prompt = read_ids();
  const std::vector<std::int32_t> answer = read_ids();
  std::vector<std::int32_t> whole = prompt;
  whole.insert(whole.end(), answer.begin(), answer.end());
  const ModelChoice choice{.source = words.at(1), .kv = ElementType::kF32};
  const Model model = choice.open(Purpose::kRun, no_progress);
  const Model drafter = *choice.open_drafter(words.at(2), model, no_progress);
  const SequenceNeeds needs{.prompt_tokens = std::ssize(prompt),
                            .positions = std::ssize(whole) - 1,
                            .drafts = parse_count(words.at(3)),
                            .kv = ElementType::kF32,
                            .captured_layers = drafter.config.drafting->target_layers};
  const std::unique_ptr<Device> device = choose_device(words.at(5)).open();
  const SimdKernels& simd = *available_instruction_sets().front().kernels;
  const SequenceSetup setup = setup_for(model, needs, device->description());
  Sequence target(setup, *device, simd, no_progress);
  FeatureDrafter real(drafter_setup_for(drafter, setup, needs, device->description()), target, 0,
                      *device, simd, no_progress);
  Directed directed(real, whole, words.at(4), needs.drafts);
  Generator generator(target, prompt, std::ssize(answer), {&directed, needs.drafts, false});
  generator.prefill(no_progress);
  while (generator.tokens_left() > 0) {
    generator.step();
    generator.replay_plainly();
  }
  if (!std::ranges::equal(generator.tokens(), answer)) reject("drafting changed the tokens");
}

}  // namespace
}  // namespace rooftree

int main(int argc, char** argv) {
  try {
    rooftree::probe({argv, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
