// proctor-call: one JSON request in and one JSON line out, for a driver that reaches the guest through its agent.
// It runs as root, so like proctord it links no option parser.
#include <fcntl.h>

#include <csignal>

#include "common/base/install.h"
#include "common/text/text.h"
#include "supervisor/call/answer.h"
#include "supervisor/call/job_monitor.h"

namespace proctor::call {
namespace {

constexpr const char* kDefaultState = "/var/lib/proctor-call";
constexpr const char* kUsage = R"(Usage:
  proctor-call [--state DIR] < REQUEST   start, feed, collect or forget a job (default DIR: /var/lib/proctor-call)
  proctor-call --version

For example:
  echo '{"format": 1, "job": "a", "argv": ["id"], "wait_sec": 20}' | qm guest exec 100 --pass-stdin 1 -- proctor-call
)";

int Call(const std::vector<std::string>& words) {
  Json reply = {{"format", 1}};
  const auto fail = [&reply](const char* code, const std::exception& error, int status) {
    reply["error"] = {{"code", code}, {"message", Printable(error.what())}};
    return status;
  };
  int status = 0;
  try {
    if (!words.empty() && (words.size() != 2 || words[0] != "--state" || words[1].empty())) {
      Reject("expected: proctor-call [--state DIR] < REQUEST");
    }
    const Request request = ParseRequest(ReadUpTo(STDIN_FILENO, kMaxRequestBytes + 1));
    reply["job"] = request.job;
    reply.update(Answer(std::filesystem::absolute(words.empty() ? kDefaultState : words[1]), request));
  } catch (const Refusal& refusal) {
    status = fail(refusal.code, refusal, kExitBadInput);
  } catch (const InputError& error) {
    status = fail("bad_request", error, kExitBadInput);
  } catch (const std::exception& error) {
    status = fail("fault", error, kExitFault);
  }
  WriteAll(STDOUT_FILENO, DumpJson(reply) + "\n", "the reply");
  return status;
}

int Run(const std::vector<std::string>& words) {
  using Words = std::vector<std::string>;
  // Otherwise a descriptor that we open could be taken for a standard stream.
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) Check(::open("/dev/null", O_RDWR), "open /dev/null");
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);  // If our parent ignored it, exit statuses would be lost.
  if (words == Words{"--version"}) {
    fmt::print("proctor-call {}\n", kVersion);
  } else if (words == Words{"--help"} || words == Words{"-h"}) {
    fmt::print("{}", kUsage);
  } else if (words == Words{"--keep"}) {
    MonitorJob();
  } else {
    return Call(words);
  }
  return 0;
}

}  // namespace
}  // namespace proctor::call

int main(int argc, char** argv) try {
  return proctor::call::Run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "proctor-call: %s\n", proctor::Printable(error.what()).c_str());
  return proctor::kExitFault;
}
