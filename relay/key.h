#pragma once

#include <string>
#include <string_view>

#include "relay/client/settings.h"

namespace proctor {

// The provider's key. It cannot be printed or copied, and only a request's header ever shows it.
class Key {
 public:
  explicit Key(std::string text) : text_(std::move(text)) {}
  Key(const Key&) = delete;
  Key& operator=(const Key&) = delete;

  bool empty() const { return text_.empty(); }
  std::string Header(std::string_view prefix) const { return std::string(prefix) + text_; }

  // Replaces the whole key, also where JSON escapes disguise it. Never a part of it: an agent could then have the
  // model repeat guesses, and learn the key from which of them are replaced.
  std::string Redact(std::string text) const;
  // Appends a stream's next piece to `tail`, of which it keeps only enough. True if the piece completes the key.
  bool Completes(std::string& tail, std::string_view piece) const;

 private:
  std::string text_;
};

struct FoundKey {
  std::string text;
  std::string source;  // For people. A variable's starts with '$'.
};

// One for each model: from its file or its command if one is set, else from a systemd credential, else from its
// provider's variable. Empty for a replay, and for an --upstream if there is no key anywhere. Call it before any thread
// starts.
std::vector<FoundKey> LoadKeys(const std::vector<ModelSettings>& models);

// No core dump, and no debugger of the same user.
void ShieldMemory();

}  // namespace proctor
