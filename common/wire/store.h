#pragma once

#include <array>
#include <map>
#include <string>

#include "common/text/json.h"

// What the controller and proctor-store say to each other, in files.
namespace proctor {

inline constexpr std::array kRegistryHosts = {"archive.ubuntu.com", "deb.debian.org",     "files.pythonhosted.org",
                                              "pypi.org",           "registry.npmjs.org", "security.debian.org",
                                              "security.ubuntu.com"};
// It is never asked. Its installer is answered from uv's wheel.
inline constexpr const char* kUvHost = "astral.sh";

// By name: the server to ask in that host's place, such as "http://mirror:8080". Empty for the host itself.
using Upstreams = std::map<std::string, std::string>;

// One address that was asked for. A trial's log has one on each line, and starts with those that `prepare` recorded.
struct Download {
  std::string url;
  std::string accept = {};   // The media type that was asked for, where the answer depends on it.
  std::string outcome = {};  // "stored" by `prepare`, "fetched", "missed", "refused", or "failed".
  int status = 0;
  std::string sha256 = {};  // Of the body, which is kept under this name.
  int64_t bytes = 0;
  std::string type = {};
  std::string location = {};  // Of a redirect.
  std::string reason = {};    // Why it was refused, or how it failed.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Download, url, accept, outcome, status, sha256, bytes, type, location, reason)

inline constexpr size_t kMaxNewDownloads = 5000;  // In one trial's log.

struct StoreSettings {
  std::string certificate_file;  // With its key.
  std::string log_file;
  std::string stored_dir;
  std::string fetched_dir;
  Upstreams upstreams;  // The hosts that may be asked for what the log lacks.
  int64_t most_fetched_bytes = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoreSettings, certificate_file, log_file, stored_dir, fetched_dir, upstreams,
                                   most_fetched_bytes)

}  // namespace proctor
