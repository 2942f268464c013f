#include "model/vocabulary.h"

#include "model/gguf.h"

namespace rooftree {
namespace {

// Converters respell a few tokens, and models of one family pad their tables differently.
constexpr Count kTokensPerDifference = 1000;

// A BPE model maps tokens to ids, and a Unigram model lists [token, score] by id.
std::vector<std::string> tokens_in(const JsonValue& tokenizer, Count count) {
  const JsonValue vocabulary = tokenizer.at("model").at("vocab");
  std::vector<std::string> tokens;
  if (vocabulary.is_array()) {
    for (const JsonValue& entry : vocabulary.items()) {
      if (entry.items().empty()) entry.refuse("expected a token and its score");
      tokens.push_back(entry.items().front().string());
    }
    return tokens;
  }
  tokens.resize(count);
  for (const std::string& token : vocabulary.keys()) {
    if (const Count id = vocabulary.at(token).count(); id < count) tokens[id] = token;
  }
  return tokens;
}

// By id. Empty where they are not known.
std::vector<std::string> tokens_of(const Model& model) {
  if (model.naming == Naming::kGguf) return read_gguf_tokens(*model.files);
  const std::filesystem::path path = model.folder / "tokenizer.json";
  std::error_code ignored;
  if (model.folder.empty() || !std::filesystem::exists(path, ignored)) return {};
  const JsonValue tokenizer = read_json_file(path);
  return in_context(path.string(), [&] { return tokens_in(tokenizer, model.config.vocabulary); });
}

// Releases of one family rename their special and padding tokens.
bool is_ordinary(const std::string& token) {
  return !token.empty() && !token.starts_with('<') && !token.starts_with('[');
}

}  // namespace

void require_same_vocabulary(const Model& target, const Model& drafter) {
  const Count allowed = target.config.vocabulary / kTokensPerDifference;
  const std::vector<std::string> theirs = tokens_of(drafter);
  const std::vector<std::string> ours = theirs.empty() ? theirs : tokens_of(target);
  const bool may_be_padding = !ours.empty() || target.purpose == Purpose::kCount;
  if (std::abs(drafter.config.vocabulary - target.config.vocabulary) >
      (may_be_padding ? allowed : 0)) {
    reject("{} has another vocabulary: {} tokens, where {} has {}", drafter.source,
           drafter.config.vocabulary, target.source, target.config.vocabulary);
  }
  std::vector<std::size_t> different;
  for (std::size_t id = 0; id < std::min(ours.size(), theirs.size()); ++id) {
    if (is_ordinary(ours[id]) && is_ordinary(theirs[id]) && ours[id] != theirs[id])
      different.push_back(id);
  }
  if (std::ssize(different) <= allowed) return;
  const std::size_t id = different.front();
  reject(
      "{} has another vocabulary: {} tokens differ, such as {}, '{:.40}', which is '{:.40}' in {}",
      drafter.source, different.size(), id, theirs[id], ours[id], target.source);
}

}  // namespace rooftree
