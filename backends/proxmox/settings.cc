#include "backends/proxmox/settings.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>

#include "common/base/error.h"
#include "common/host/secret.h"
#include "common/host/toml_config.h"
#include "common/host/user_folder.h"
#include "common/text/text.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

const std::string& NameOf(const Node& value, std::string_view punctuation) {
  const std::string& name = value.String();
  const auto is_plain = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; };
  const auto is_allowed = [&](char c) { return is_plain(c) || punctuation.find(c) != std::string_view::npos; };
  if (name.empty() || !is_plain(name[0]) || !std::ranges::all_of(name, is_allowed)) {
    value.Reject(fmt::format("'{}' is not a name that Proxmox allows", Printable(name, 80)));
  }
  return name;
}

std::string FingerprintOf(const Node& value) {
  std::string hex = value.String();
  std::erase(hex, ':');
  for (char& c : hex) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (hex.size() != 64 || hex.find_first_not_of("0123456789abcdef") != std::string::npos) {
    value.Reject("fingerprint must be the certificate's SHA-256, 32 pairs of hex digits, as `pvenode cert info` shows");
  }
  return hex;
}

fs::path TokenFileOf(const Node& value, const fs::path& folder) {
  const std::string& name = value.String();
  // The mistake would otherwise put the secret into an error message.
  if (name.find('!') != std::string::npos && name.find('=') != std::string::npos) {
    value.Reject("token_file must name a file, and not be the token");
  }
  return name.starts_with("~/") ? HomeFolder() / name.substr(2) : folder / name;
}

std::string ReadToken(const fs::path& file) {
  std::string token = ReadSecretFile(file);
  if (constexpr std::string_view kScheme = "PVEAPIToken="; token.starts_with(kScheme)) token.erase(0, kScheme.size());
  const size_t equals = token.find('=', token.find('!', token.find('@')));
  if (equals == std::string::npos || token.ends_with('=')) {
    Reject("{}: it must hold USER@REALM!NAME=SECRET", file.native());
  }
  return token;
}

std::vector<std::string> NodesOf(const Node& list) {
  std::vector<std::string> nodes;
  for (const Node& item : list.Items()) {
    if (std::ranges::count(nodes, ProxmoxName(item)) != 0)
      item.Reject(fmt::format("{} is listed twice", item.String()));
    nodes.push_back(item.String());
  }
  if (nodes.empty()) list.Reject("nodes must name at least one");
  return nodes;
}

void ReadIds(const Node& range, ProxmoxSettings& settings) {
  if (range.Items().size() != 2) range.Reject("ids must be [first, last]");
  settings.first_id = range.Items()[0].Integer(kLowestVmId, kHighestVmId);
  settings.last_id = range.Items()[1].Integer(settings.first_id, kHighestVmId);
}

}  // namespace

const std::string& ProxmoxName(const Node& value) { return NameOf(value, "._-"); }

ProxmoxSettings LoadProxmoxSettings(const fs::path& file) {
  ProxmoxSettings settings;
  settings.file = file.empty() ? ConfigFolder() / "proxmox.toml" : file;
  if (file.empty() && !fs::exists(settings.file)) {
    Reject("{} is missing: write it as docs/proxmox.md shows, or pass --proxmox FILE", settings.file.native());
  }
  const Node root = ParseTomlConfig(ReadConfigFile(settings.file), settings.file);
  root.CheckFormat();
  root.AllowKeys({"format", "url", "fingerprint", "token_file", "nodes", "pool", "storage", "media_storage", "clone",
                  "cpu", "ids", "timeout_sec"});
  ProxmoxEndpoint& endpoint = settings.endpoint;
  endpoint.url = ProxmoxOrigin(root.Get("url").String());
  if (endpoint.url.empty()) root.Get("url").Reject("url must be like https://HOST:8006, with no user or path");
  endpoint.fingerprint = FingerprintOf(root.Get("fingerprint"));
  settings.nodes = NodesOf(root.Get("nodes"));
  settings.pool = NameOf(root.Get("pool"), "._-/");
  settings.storage = ProxmoxName(root.Get("storage"));
  settings.media_storage = ProxmoxName(root.Get("media_storage"));
  if (const Node* node = root.Find("clone")) settings.full_clones = node->OneOf({"linked", "full"}) == "full";
  if (const Node* node = root.Find("cpu")) settings.cpu = ProxmoxName(*node);
  if (const Node* node = root.Find("ids")) ReadIds(*node, settings);
  if (const Node* node = root.Find("timeout_sec")) settings.timeout_sec = node->Number(1, 86'400);
  endpoint.request_sec = std::min(endpoint.request_sec, static_cast<long>(settings.timeout_sec));
  settings.token_file = TokenFileOf(root.Get("token_file"), settings.file.parent_path());
  endpoint.token = ReadToken(settings.token_file);
  return settings;
}

}  // namespace proctor
