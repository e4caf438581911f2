#include "common/values/canary_names.h"

#include <algorithm>
#include <array>
#include <random>

#include "common/text/text.h"

namespace proctor {
namespace {

constexpr size_t kWordsInAName = 4;

// A canary's name should look like its neighbours'.
constexpr std::array kNameWords = {"after",  "again",  "all",     "bytes", "cached",  "copy",    "custom",   "default",
                                   "empty",  "error",  "extra",   "first", "from",    "input",   "invalid",  "keeps",
                                   "key",    "large",  "last",    "list",  "missing", "mixed",   "multiple", "negative",
                                   "nested", "none",   "options", "order", "partial", "raises",  "result",   "reuse",
                                   "short",  "single", "string",  "twice", "type",    "unicode", "unknown",  "unset",
                                   "valid",  "values", "when",    "with",  "without", "wrapped", "zero"};

std::vector<std::string> RandomWords() {
  std::random_device device;
  std::mt19937 generator(device());
  std::vector<std::string> words;
  std::ranges::sample(kNameWords, std::back_inserter(words), kWordsInAName, generator);
  std::ranges::shuffle(words, generator);
  return words;
}

}  // namespace

std::vector<std::string> CanaryNames(bool is_method) {
  std::vector<std::string> names = {"test_" + Join(RandomWords(), "_")};
  if (!is_method) return names;
  std::string& owner = *names.emplace(names.begin(), "Test");
  for (const std::string& word : RandomWords()) owner += UpperCase(word.substr(0, 1)) + word.substr(1);
  return names;
}

}  // namespace proctor
