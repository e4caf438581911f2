#include "controller/containers/download_store.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "backends/image/cache.h"
#include "common/base/error.h"
#include "common/base/install.h"
#include "common/http/authority.h"
#include "common/text/text.h"

namespace proctor::containers {
namespace {

constexpr int64_t kMostFetchedBytes = int64_t{2} << 30;
constexpr int64_t kMostRecordedBytes = int64_t{16} << 30;
constexpr size_t kMaxServers = 256;  // Beyond those with a connection, some may still be waiting for a registry.

const Authority& RunAuthority() {
  static const Authority authority;
  return authority;
}

void WriteNewFile(const std::filesystem::path& path, const std::string& text) {
  WriteAll(Open(path, O_WRONLY | O_CREAT | O_EXCL, 0600).get(), text, path.native());
}

}  // namespace

std::filesystem::path DownloadsDir() { return CacheDir() / "downloads"; }

std::string DownloadStore::Certificate() { return RunAuthority().CertificatePem(); }

std::vector<std::string> DownloadStore::HostNames() const {
  std::set<std::string> names(kRegistryHosts.begin(), kRegistryHosts.end());
  names.insert(kUvHost);
  for (const auto& host : prepared_.hosts) names.insert(host.first);
  return {names.begin(), names.end()};
}

void DownloadStore::WriteSettings() {
  const std::filesystem::path& dir = scratch_.emplace().path();
  const bool records = use_ == StoreUse::kRecord;
  StoreSettings settings{dir / "certificate",
                         dir / "log",
                         DownloadsDir(),
                         records ? DownloadsDir() : dir,
                         {},
                         records ? kMostRecordedBytes : kMostFetchedBytes};
  if (records) {
    std::filesystem::create_directories(DownloadsDir());
    settings.upstreams = prepared_.hosts;
  }
  for (const char* host : kRegistryHosts) {
    if (use_ != StoreUse::kStoredOnly)
      settings.upstreams[host] = prepared_.hosts.contains(host) ? prepared_.hosts.at(host) : "";
  }
  std::string log;
  for (const Download& download : prepared_.downloads) log += DumpJson(download) + "\n";
  WriteNewFile(settings.log_file, log);
  WriteNewFile(settings.certificate_file, RunAuthority().ServerPem(HostNames()));
  WriteNewFile(dir / "settings", DumpJson(settings));
}

Fd DownloadStore::Connect() {
  if (!scratch_) WriteSettings();
  if (servers_.size() >= kMaxServers) servers_.pop_front();
  std::pair<Fd, Fd> ends = MakeSocketPair(SOCK_STREAM);
  // Only one that fetches needs the user's proxy and authorities.
  servers_.emplace_back(
      std::vector<std::string>{InstallPrefix() / "libexec/proctor-store", scratch_.value().path() / "settings"},
      Process::Options{.input = ends.second.get(), .inherit_environment = use_ != StoreUse::kStoredOnly});
  SetNonBlocking(ends.first);
  return std::move(ends.first);
}

void DownloadStore::Reap() {
  servers_.remove_if([](Process& server) {
    server.ReadOutput();
    if (server.output_fd() >= 0) return false;
    if (const int status = server.Wait(); status != 0)
      Fail("the download store ended with status {}: {}", status, Printable(TrimRight(server.output_tail()), 300));
    return true;
  });
}

std::vector<Download> DownloadStore::Finish() {
  Reap();
  servers_.clear();
  std::vector<Download> news;
  if (!scratch_) return news;
  std::vector<std::string> lines = Split(ReadUpTo(Open(scratch_->path() / "log", O_RDONLY).get(), SIZE_MAX), '\n');
  lines.pop_back();  // Empty, or what a server was writing when it was killed.
  for (size_t i = prepared_.downloads.size(); i < lines.size(); ++i)
    news.push_back(ParseJsonObject(lines[i]).get<Download>());
  return news;
}

}  // namespace proctor::containers
