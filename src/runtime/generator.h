#pragma once

#include "runtime/draft_pacer.h"
#include "runtime/drafters.h"

namespace rooftree {

struct DraftSettings {
  Drafter* drafter = nullptr;  // null for plain decoding
  Count most_drafts = 0;       // below the target's most_rows
  bool backs_off = true;
};

// Greedy decoding of one sequence. Drafts change its speed, and never its tokens.
class Generator {
 public:
  // `target` and the drafter outlive this.
  Generator(Sequence& target, std::span<const std::int32_t> prompt, Count new_tokens,
            const DraftSettings& drafting = {});

  // Runs the prompt, which gives the first token.
  void prefill(const Progress& progress);
  // Gives one token, and one more for each draft that is accepted. Allocates nothing.
  Round step();
  // Decodes the last step's tokens again, one at a time, and returns the seconds that took. Throws
  // CheckError if one comes out differently.
  double replay_plainly();

  // Without the prompt.
  std::span<const std::int32_t> tokens() const { return std::span(history_).subspan(prompt_size_); }
  Count tokens_left() const { return final_size_ - std::ssize(history_); }
  const DraftSettings& drafting() const { return drafting_; }

 private:
  void draft(std::span<std::int32_t> drafts, Round& round);

  Sequence& target_;
  DraftSettings drafting_;
  DraftPacer pacer_;
  std::vector<std::int32_t> history_;
  Count prompt_size_;
  Count final_size_;
};

}  // namespace rooftree
