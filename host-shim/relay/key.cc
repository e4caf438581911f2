#include "host-shim/relay/key.h"

#include <sys/resource.h>
#include <sys/wait.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include <charconv>
#include <cstdio>
#include <cstdlib>

#include "common/base/fd.h"
#include "common/model/api.h"
#include "host-shim/relay/secret.h"

namespace proctor {
namespace {

constexpr const char* kCredentialName = "proctor-key";

// For a local server, such as "none" or "anything". Replacing it would damage replies.
bool IsPlaceholder(const std::string& key) {
  return key.size() < 8 ||
         (key.size() < 12 && key.find_first_not_of("abcdefghijklmnopqrstuvwxyz") == std::string::npos);
}

// Undoes the JSON escapes that stand for characters which need none.
std::string Unescaped(std::string_view text) {
  std::string plain;
  for (size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at, 6);
    unsigned code = 0;
    const bool coded = rest.size() == 6 && rest.starts_with("\\u") &&
                       std::from_chars(&rest[2], rest.data() + 6, code, 16).ptr == rest.data() + 6;
    if (coded && code > ' ' && code <= '~' && code != '"' && code != '\\') {
      plain += static_cast<char>(code);
      at += 6;
    } else {
      const size_t size = rest.starts_with('\\') ? 2 : 1;
      plain += rest.starts_with("\\/") ? "/" : rest.substr(0, size);
      at += size;
    }
  }
  return plain;
}

// Its complaints are not shown, because some such tools print the secret there.
std::string RunKeyCommand(const std::string& command) {
  // NOLINTNEXTLINE(cert-env33-c): the operator asked for this shell line.
  FILE* output = ::popen(("exec 2>/dev/null </dev/null 3<&-; " + command).c_str(), "r");
  if (output == nullptr) Check(-1, "run --key-command");
  const std::string text = ReadUpTo(::fileno(output), kMaxSecretBytes + 1);
  const int status = ::pclose(output);
  if (status != 0) Reject("--key-command failed with status {}; run it by hand to see why", WEXITSTATUS(status));
  return CleanSecret(text, "the output of --key-command");
}

}  // namespace

std::string Key::Redact(std::string text) const {
  if (IsPlaceholder(text_)) return text;
  if (text.find("\\u00") != std::string::npos || text.find("\\/") != std::string::npos) {
    if (std::string plain = Unescaped(text); plain.find(text_) != std::string::npos) text = std::move(plain);
  }
  constexpr std::string_view kMark = "[key]";
  for (size_t at = 0; (at = text.find(text_, at)) != std::string::npos;) text.replace(at, text_.size(), kMark);
  return text;
}

bool Key::Completes(std::string& tail, std::string_view piece) const {
  if (IsPlaceholder(text_)) return false;
  tail += piece;
  const bool found = tail.find(text_) != std::string::npos;
  tail.erase(0, tail.size() - std::min(tail.size(), text_.size() - 1));
  return found;
}

FoundKey LoadKey(const RelaySettings& settings) {
  const Provider* provider = FindProvider(settings.model.provider);
  std::pair<std::string, std::string> variable;
  for (const char* name : provider != nullptr ? provider->key_variables : std::array<const char*, 2>{}) {
    const char* value = name != nullptr ? std::getenv(name) : nullptr;
    if (value != nullptr && variable.second.empty()) variable = {name, value};
  }
  ForgetKeyVariables();
  if (provider == nullptr) return {};
  if (!settings.key_file.empty()) return {ReadSecretFile(settings.key_file), settings.key_file};
  if (!settings.key_command.empty()) return {RunKeyCommand(settings.key_command), "--key-command"};
  if (const char* folder = std::getenv("CREDENTIALS_DIRECTORY")) {
    // systemd grants access through an ACL, which shows as group permissions.
    const std::filesystem::path file = std::filesystem::path(folder) / kCredentialName;
    if (std::filesystem::exists(file))
      return {ReadSecretFile(file, /*in_private_folder=*/true), "the systemd credential"};
  }
  if (!variable.second.empty()) return {CleanSecret(variable.second, "$" + variable.first), "$" + variable.first};
  if (!settings.upstream.empty()) return {};
  Reject("there is no key for {}: use --key-file or --key-command, or set {}", provider->name,
         provider->key_variables[0]);
}

void ShieldMemory() {
  const rlimit none{0, 0};
  Check(::setrlimit(RLIMIT_CORE, &none), "forbid core dumps");
#ifdef __linux__
  Check(::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "forbid core dumps");  // A piped core_pattern ignores the limit.
#endif
}

}  // namespace proctor
