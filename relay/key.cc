#include "relay/key.h"

#include <fcntl.h>
#include <sys/resource.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include <charconv>
#include <cstdlib>
#include <map>

#include "common/base/fd.h"
#include "common/base/spawn.h"
#include "common/host/secret.h"
#include "common/model/api.h"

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
  const Fd null = Open("/dev/null", O_RDWR);
  Pipe output = MakePipe();
  // It stays in our session, so that it can ask for a password on the terminal.
  const pid_t shell = Spawn({.argv = {"sh", "-c", command},
                             .path = "/bin/sh",
                             .environment = environ,
                             .fds = {null.get(), output.write.get(), null.get()}});
  output.write.Close();
  const std::string text = ReadUpTo(output.read.get(), kMaxSecretBytes + 1);
  output.read.Close();  // Or one that prints too much would never end.
  if (const int status = Reap(shell); status != 0)
    Reject("--key-command failed with status {}; run it by hand to see why", status);
  return CleanSecret(text, "the output of --key-command");
}

FoundKey KeyVariable(const Provider& provider) {
  for (const char* name : provider.key_variables) {
    const char* value = name != nullptr ? std::getenv(name) : nullptr;
    if (value != nullptr && *value != '\0') return {value, fmt::format("${}", name)};
  }
  return {};
}

std::optional<FoundKey> KeyCredential(const Provider& provider, bool is_only_provider) {
  const char* folder = std::getenv("CREDENTIALS_DIRECTORY");
  if (folder == nullptr) return std::nullopt;
  const std::string own = fmt::format("{}-{}", kCredentialName, provider.name);
  for (const std::string& name : {own, std::string(kCredentialName)}) {
    const std::filesystem::path file = std::filesystem::path(folder) / name;
    if (!std::filesystem::exists(file)) continue;
    if (name != own && !is_only_provider)
      Reject("the systemd credential {} does not say which provider's it is; name that of {} {}", name, provider.name,
             own);
    // systemd grants access through an ACL, which shows as group permissions.
    return FoundKey{ReadSecretFile(file, /*in_private_folder=*/true), "the systemd credential"};
  }
  return std::nullopt;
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

std::vector<FoundKey> LoadKeys(const std::vector<ModelSettings>& models) {
  std::map<std::string, FoundKey> variables;
  for (const ModelSettings& settings : models) {
    if (const Provider* provider = FindProvider(settings.model.provider))
      variables[settings.model.provider] = KeyVariable(*provider);
  }
  ForgetKeyVariables();
  std::map<std::string, std::string> printed;  // A command may ask for a password, so each runs once.
  const auto load = [&](const ModelSettings& settings) -> FoundKey {
    const Provider* provider = FindProvider(settings.model.provider);
    if (provider == nullptr) return {};
    if (!settings.key_file.empty()) return {ReadSecretFile(settings.key_file), settings.key_file};
    if (const std::string& line = settings.key_command; !line.empty()) {
      if (!printed.contains(line)) printed[line] = RunKeyCommand(line);
      return {printed[line], "--key-command"};
    }
    if (!settings.takes_providers_key) return {};
    if (std::optional<FoundKey> found = KeyCredential(*provider, /*is_only_provider=*/variables.size() == 1))
      return *found;
    const FoundKey& variable = variables.at(settings.model.provider);
    if (!variable.text.empty()) return {CleanSecret(variable.text, variable.source), variable.source};
    if (!settings.upstream.empty()) return {};
    Reject("there is no key for {}: use --key-file or --key-command, or set {}", provider->name,
           provider->key_variables[0]);
  };
  std::vector<FoundKey> keys;
  std::ranges::transform(models, std::back_inserter(keys), load);
  return keys;
}

void ShieldMemory() {
  const rlimit none{0, 0};
  Check(::setrlimit(RLIMIT_CORE, &none), "forbid core dumps");
#ifdef __linux__
  Check(::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "forbid core dumps");  // A piped core_pattern ignores the limit.
#endif
}

}  // namespace proctor
