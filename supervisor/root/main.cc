// proctord's root half. It has four forms of command line, so it reads them itself and links no option parser.

#include "supervisor/root/monitor.h"

namespace proctor::supervisor {
namespace {

constexpr const char* kUsage = R"(Usage:
  proctord exec [--policy NAME|FILE] -- COMMAND...   run COMMAND in one sandbox (default policy: agent)
  proctord serve --mailbox DIR                       serve the host through the QEMU Guest Agent
  proctord serve --socket [--writable PATH]... [--images DIR]   serve a controller on standard input, a packet socket
  proctord --version
)";

// The words after "exec" are the service's to read.
std::optional<MonitorOptions> ReadOptions(std::span<const std::string> words) {
  if (!words.empty() && words[0] == "exec") return MonitorOptions{.one_command = true};
  if (words.size() < 2 || words[0] != "serve") return std::nullopt;
  if (words.size() == 3 && words[1] == "--mailbox" && !words[2].empty()) return MonitorOptions{.mailbox = words[2]};
  if (words[1] != "--socket") return std::nullopt;
  MonitorOptions options;
  for (words = words.subspan(2); words.size() >= 2 && words[0] == "--writable"; words = words.subspan(2)) {
    options.writable.push_back(words[1]);
  }
  if (words.size() == 2 && words[0] == "--images") options.images = words[1];
  return words.empty() || !options.images.empty() ? std::optional(options) : std::nullopt;
}

int Run(const std::vector<std::string>& words) {
  // Otherwise a descriptor that we open could be taken for a standard stream.
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) Check(::open("/dev/null", O_RDWR), "open /dev/null");
  }
  const bool help = !words.empty() && words.size() <= 2 && (words.back() == "--help" || words.back() == "-h");
  if (help || words == std::vector<std::string>{"--version"}) {
    fmt::print("{}", help ? kUsage : fmt::format("proctord {}\n", kVersion));
    return 0;
  }
  const std::optional<MonitorOptions> options = ReadOptions(words);
  if (!options) {
    fmt::print(stderr, "{}", kUsage);
    return kExitBadInput;
  }
  const Fd signals = WatchSignals();
  const Kernel kernel(options->one_command ? Kernel::Use::kSandboxesOnly : Kernel::Use::kWithVolumes);
  ServiceProcess service(HelpersDir() / "proctord-service", words, options->one_command);
  if (options->one_command) kernel.MakeNetworkAhead();  // While the service starts.
  return Monitor(kernel, service, *options, signals.get()).Run();
}

}  // namespace
}  // namespace proctor::supervisor

int main(int argc, char** argv) try {
  return proctor::supervisor::Run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "proctord: %s\n", error.what());
  return proctor::kExitFault;
}
