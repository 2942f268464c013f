#include "importers/serving/step_work.h"

#include <bit>
#include <charconv>
#include <map>
#include <set>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"

namespace rooftree {
namespace {

// So that no product of two lengths overflows.
constexpr Count kMostTokensInStep = Count{1} << 24;
constexpr Count kMostKeysInStep = Count{1} << 34;

// A text with each of its numbers replaced by #.
struct Outline {
  std::string form;
  std::vector<Count> numbers;

  explicit Outline(std::string_view text) {
    while (!text.empty()) {
      Count number = 0;
      const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number);
      const bool is_number = status == std::errc() && text.front() != '-';
      form += is_number ? '#' : text.front();
      if (is_number) numbers.push_back(number);
      text.remove_prefix(is_number ? end - text.data() : 1);
    }
  }
};

std::optional<StepWork> vllm_work(std::string_view name) {
  const auto [form, n] = Outline(name);
  if (form == "execute_context_#(#)_generation_#(#)") return StepWork{{n[0], n[1]}, {n[2], n[3]}};
  if (form == "execute_context_#(#_#)_generation_#(#)")
    return StepWork{{n[0], n[1], {}, n[2]}, {n[3], n[4]}};
  if (form == "execute_#_context_#(sq#sk#sqsq#sqsk#)_generation_#(sq#sk#sqsq#sqsk#)")
    return StepWork{{n[1], n[2], n[3], n[4], n[5]}, {n[6], n[7], n[8], n[9], n[10]}};
  return std::nullopt;
}

// "DECODE bs=32", "EXTEND bs=1 toks=107", or either with sums such as "g_sk=32785".
StepWork sglang_work(std::string_view text) {
  const std::vector<std::string> words = split(text, " ");
  std::map<std::string, Count> values;
  for (const std::string& word : words) {
    const Outline outline(word);
    if (outline.form.ends_with("=#"))
      values[word.substr(0, word.find('='))] = outline.numbers.back();
  }
  const auto value = [&](const std::string& key) {
    return values.contains(key) ? std::optional(values[key]) : std::nullopt;
  };
  const auto requests = [&](const std::string& prefix, std::optional<Count> count,
                            std::optional<Count> tokens) {
    return Requests{count.value_or(0), value(prefix + "_sq").value_or(tokens.value_or(0)),
                    value(prefix + "_sk"), value(prefix + "_sqsq"), value(prefix + "_sqsk")};
  };
  const std::string mode = words.empty() ? "" : words.front();
  StepWork work;
  if (mode == "EXTEND") work.prompts = requests("c", value("bs"), value("toks"));
  if (mode == "DECODE") work.decodes = requests("g", value("bs"), value("bs"));
  if (mode == "TARGET_VERIFY" || mode == "VERIFY") work.decodes = requests("g", value("bs"), {});
  if (mode == "MIXED") {
    work.prompts = requests("c", value("c"), {});
    work.decodes = requests("g", value("g"), value("g"));
  }
  return work;
}

bool is_possible(const Requests& requests) {
  if (requests.count == 0) return requests.tokens == 0 && requests.keys.value_or(0) == 0;
  const Count keys = requests.keys.value_or(requests.tokens);
  if (requests.tokens < requests.count || requests.tokens > kMostTokensInStep ||
      keys < requests.tokens || keys > kMostKeysInStep)
    return false;
  return requests.tokens_squared.value_or(0) <= requests.tokens * requests.tokens &&
         requests.tokens_by_keys.value_or(0) <= requests.tokens * keys;
}

void add_groups(const Requests& requests, std::vector<Sequences>& groups) {
  const Count count = requests.count;
  if (count == 0) return;
  const Count past = requests.keys.value_or(requests.tokens) - requests.tokens;
  const std::size_t first = groups.size();
  // The remainders of the two sums go to the first requests, one token each.
  Count begin = 0;
  Count pairs = 0;
  for (const Count end : std::set{requests.tokens % count, past % count, count}) {
    if (end == begin) continue;
    const Sequences& group = groups.emplace_back(
        Sequences{end - begin, requests.tokens / count + (begin < requests.tokens % count ? 1 : 0),
                  past / count + (begin < past % count ? 1 : 0)});
    pairs += group.batch * (group.tokens * group.position + group.tokens * (group.tokens + 1) / 2);
    begin = end;
  }
  if (requests.tokens == count || !requests.tokens_squared) return;
  if (past > 0 && !requests.tokens_by_keys) return;
  // A causal mask hides (q x q - q) / 2 of a request's q x k pairs.
  const Count exact = requests.tokens_by_keys.value_or(*requests.tokens_squared) -
                      (*requests.tokens_squared - requests.tokens) / 2;
  if (exact >= requests.tokens) groups[first].further_pairs = exact - pairs;
}

}  // namespace

Count StepWork::mean_context() const {
  if (!has_keys()) return 0;
  const Requests& main = decodes.count > 0 ? decodes : prompts;
  return (main.keys.value_or(main.tokens) + main.count / 2) / main.count;
}

std::string StepWork::phase() const {
  if (prompts.count > 0) return decodes.count > 0 ? "mixed" : "prefill";
  return "decode";
}

std::string StepWork::title() const {
  if (!is_known()) return other;
  if (decodes.count == 0) {
    return fmt::format("prefill, {}{}", counted(prompts.tokens, "token"),
                       prompts.count > 1 ? " of " + counted(prompts.count, "request") : "");
  }
  std::string text = has_keys() ? fmt::format("decode, context {}", mean_context()) : "decode";
  text += fmt::format(", batch {}", decodes.count);
  if (decodes.tokens > decodes.count) text += fmt::format(", verifying {} tokens", decodes.tokens);
  return prompts.count > 0 ? text + ", with " + counted(prompts.tokens, "prompt token") : text;
}

std::string StepWork::key() const {
  if (!is_known()) return other;
  return fmt::format("{} {} {} {} {}", prompts.count, prompts.tokens, decodes.count, decodes.tokens,
                     std::bit_width(static_cast<std::uint64_t>(mean_context())));
}

std::vector<Sequences> StepWork::sequences() const {
  std::vector<Sequences> groups;
  add_groups(decodes, groups);
  add_groups(prompts, groups);
  return groups;
}

std::optional<StepWork> parse_step_annotation(std::string_view name) {
  constexpr std::size_t kLongest = 400;
  constexpr std::string_view kSglang = "step[";
  if (name.size() > kLongest) return std::nullopt;
  std::optional<StepWork> work;
  if (name.starts_with("execute_")) work = vllm_work(name);
  if (name.starts_with(kSglang) && name.ends_with(']'))
    work = sglang_work(name.substr(kSglang.size(), name.size() - kSglang.size() - 1));
  if (work && !(is_possible(work->prompts) && is_possible(work->decodes) && work->is_known()))
    return StepWork{.other = shortened(name, 100)};
  return work;
}

}  // namespace rooftree
