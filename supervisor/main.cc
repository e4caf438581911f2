// proctord runs as root and has four forms of command line, so it reads them itself and links no option parser.
#include <fcntl.h>

#include <span>
#include <string>
#include <vector>

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/base/text.h"
#include "supervisor/service/exec.h"
#include "supervisor/service/serve.h"

namespace proctor {
namespace {

constexpr const char* kUsage = R"(Usage:
  proctord exec [--policy NAME|FILE] -- COMMAND...   run COMMAND in one sandbox (default policy: agent)
  proctord serve --mailbox DIR                       serve the host through the QEMU Guest Agent
  proctord serve --socket                            serve a controller on standard input, a packet socket
  proctord --version
)";

int RunExec(EventLoop& loop, std::span<const std::string> words) {
  std::string policy = "agent";
  if (words.size() >= 2 && words[0] == "--policy") {
    policy = words[1];
    words = words.subspan(2);
  } else if (!words.empty() && words[0].starts_with("--policy=")) {
    policy = words[0].substr(words[0].find('=') + 1);
    words = words.subspan(1);
  }
  if (words.size() < 2 || words[0] != "--") Reject("expected: proctord exec [--policy NAME|FILE] -- COMMAND...");
  return Exec(loop, LoadNamedPolicy(policy), {words.begin() + 1, words.end()});
}

int Run(const std::vector<std::string>& words) {
  using Words = std::vector<std::string>;
  // Otherwise a descriptor that we open could be taken for a standard stream.
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) Check(::open("/dev/null", O_RDWR), "open /dev/null");
  }
  if (words == Words{"--version"}) {
    fmt::print("proctord {}\n", kVersion);
    return 0;
  }
  if (!words.empty() && words.size() <= 2 && (words.back() == "--help" || words.back() == "-h")) {
    fmt::print("{}", kUsage);
    return 0;
  }
  EventLoop loop;
  if (!words.empty() && words[0] == "exec") return RunExec(loop, std::span(words).subspan(1));
  try {
    if (words == Words{"serve", "--socket"}) Serve(loop, *SocketPort(Fd(STDIN_FILENO)));
    if (words.size() == 3 && words[0] == "serve" && words[1] == "--mailbox") Serve(loop, *MailboxPort(words[2]));
  } catch (const Shutdown&) {
    return 0;
  }
  fmt::print(stderr, "{}", kUsage);
  return kExitBadInput;
}

int Complain(const std::exception& error, int status) noexcept {
  std::fprintf(stderr, "proctord: %s\n", Printable(error.what()).c_str());
  return status;
}

}  // namespace
}  // namespace proctor

int main(int argc, char** argv) {
  try {
    return proctor::Run({argv + 1, argv + argc});
  } catch (const proctor::Shutdown& shutdown) {
    return 128 + shutdown.signal;
  } catch (const proctor::InputError& error) {
    return proctor::Complain(error, proctor::kExitBadInput);
  } catch (const std::exception& error) {
    return proctor::Complain(error, proctor::kExitFault);
  }
}
