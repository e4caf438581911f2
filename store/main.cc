// proctor-store: answers one connection from a sandbox to a package registry, which is its standard input. The
// controller starts one for each, so that it parses none of a sandbox's HTTP or TLS itself.
//
// Usage: proctor-store SETTINGS_FILE. It exits with 0 whatever the client does, and otherwise the fault is ours.
#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>

#include "common/base/error.h"
#include "common/text/text.h"
#include "store/tls_socket.h"
#include "store/uv.h"

namespace proctor {
namespace {

constexpr size_t kMaxTargetBytes = 2000;
constexpr size_t kMaxRequestBodyBytes = size_t{1} << 20;

// Empty if it is a plain request to read. A query would be a way to send a registry more than a package's name.
std::string Objection(const HttpRequestHead& head, const Wanted& wanted) {
  if (head.method != "GET" && head.method != "HEAD") return "the store is read-only";
  const bool plain = std::ranges::all_of(wanted.host + wanted.target, [](char c) { return c > ' ' && c <= '~'; });
  if (!plain || !wanted.target.starts_with('/') || wanted.target.size() > kMaxTargetBytes || wanted.host.size() > 255)
    return "the address is malformed";
  const bool is_registry = std::ranges::count(kRegistryHosts, wanted.host) != 0;
  return is_registry && wanted.target.find('?') != std::string::npos ? "a registry takes no query" : "";
}

void SendDownload(const Download& download, const Downloads& downloads, bool with_body, HttpSocket& client) {
  if (download.status == 0) {
    const std::string text = fmt::format("Proctor's download store: {}\n",
                                         download.reason.empty() ? "this was not recorded" : download.reason);
    client.SendHead(download.outcome == "missed" ? 404 : download.outcome == "failed" ? 502 : 403, {}, text.size());
    return client.SendBytes(with_body ? text : "");
  }
  HttpHeaders headers;
  if (!download.type.empty()) headers["content-type"] = download.type;
  if (!download.location.empty()) headers["location"] = download.location;
  const Fd file = Open(downloads.FileOf(download), O_RDONLY);
  client.SendHead(download.status, headers, static_cast<size_t>(download.bytes));
  for (std::string chunk; with_body && !(chunk = ReadUpTo(file.get(), 65536)).empty();) client.SendBytes(chunk);
}

void Answer(const char* scheme, Downloads& downloads, HttpSocket& client) {
  const HttpRequestHead head = client.ReadHead(kMaxRequestBodyBytes);
  client.ReadBody();
  Wanted wanted{scheme, LowerCase(Split(head.Header("host"), ':')[0]), head.target};
  if (wanted.host == "pypi.org" && head.Header("accept").find(kPypiJson) != std::string::npos)
    wanted.accept = kPypiJson;
  const std::string objection = Objection(head, wanted);
  if (objection.empty() && head.method == "GET" && wanted.host == kUvHost && ServeUv(head.target, downloads, client))
    return;
  SendDownload(objection.empty() ? downloads.Get(wanted) : downloads.Refuse(wanted, objection), downloads,
               head.method != "HEAD", client);
}

void Serve(const StoreSettings& settings) try {
  char first = 0;
  if (::recv(STDIN_FILENO, &first, 1, MSG_PEEK) != 1) return;
  const bool secure = first == SSL3_RT_HANDSHAKE;
  const std::unique_ptr<HttpSocket> client =
      secure ? std::make_unique<TlsSocket>(Fd(STDIN_FILENO), settings.certificate_file)
             : std::make_unique<HttpSocket>(Fd(STDIN_FILENO));
  Downloads downloads(settings);
  do {
    Answer(secure ? "https" : "http", downloads, *client);
  } while (client->Reusable());
} catch (const ConnectionLost&) {
  return;
} catch (const BadHttp&) {
  return;
}

}  // namespace
}  // namespace proctor

int main(int argc, char** argv) try {
  if (argc != 2) proctor::Fail("usage: proctor-store SETTINGS_FILE");
  std::signal(SIGPIPE, SIG_IGN);
  proctor::Serve(proctor::ParseJsonObject(proctor::ReadSmallFile(argv[1])).get<proctor::StoreSettings>());
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
