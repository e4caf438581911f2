#include "host-shim/process.h"

#include <fcntl.h>
#include <sys/wait.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include <algorithm>
#include <array>
#include <cstdlib>

#include "common/base/error.h"
#include "common/base/text.h"
#include "host-shim/interrupt.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): macOS has no header for it.

namespace proctor {
namespace {

constexpr size_t kTailBytes = 4096;

[[noreturn]] void BecomeChild(const char* path, char** argv, char** environment, std::span<int> fds,
                              [[maybe_unused]] int stop_signal, pid_t parent) {
#ifdef __linux__
  if (::prctl(PR_SET_PDEATHSIG, stop_signal) != 0) ::_exit(127);
#endif
  if (::getppid() != parent || ::setsid() < 0) ::_exit(127);
  std::signal(SIGPIPE, SIG_DFL);
  const int first_unshared = static_cast<int>(fds.size());
  for (int& fd : fds) fd = ::fcntl(fd, F_DUPFD_CLOEXEC, first_unshared);
  for (size_t i = 0; i < fds.size(); ++i) {
    if (::dup2(fds[i], static_cast<int>(i)) < 0) ::_exit(127);
  }
#ifdef __linux__
  ::close_range(static_cast<unsigned>(first_unshared), ~0U, 0);  // Whatever our own caller leaked to us.
#endif
  ::execve(path, argv, environment);
  std::perror(path);
  ::_exit(127);
}

}  // namespace

std::optional<std::filesystem::path> FindProgram(const std::string& name) {
  if (name.find('/') != std::string::npos) return name;
  const char* search = std::getenv("PATH");
  for (const std::string& dir :
       Split(std::string(search != nullptr ? search : "") + ":/usr/bin:/usr/sbin:/sbin", ':')) {
    const std::filesystem::path path = std::filesystem::path(dir) / name;
    if (path.is_absolute() && ::access(path.c_str(), X_OK) == 0) return path;
  }
  return std::nullopt;
}

Process::Process(const std::vector<std::string>& argv, const Options& options) : stop_signal_(options.stop_signal) {
  const std::optional<std::filesystem::path> path = FindProgram(argv.at(0));
  if (!path) Fail("{} is not installed; run `proctor doctor`", argv[0]);
  std::vector<std::string> words = argv;
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  const Fd null = Open("/dev/null", O_RDONLY);
  Pipe output = MakePipe();
  std::vector<int> fds = {options.input >= 0 ? options.input : null.get(), output.write.get(), output.write.get()};
  fds.insert(fds.end(), options.shared.begin(), options.shared.end());
  const pid_t parent = ::getpid();
  pid_ = Check(::fork(), "start", argv[0]);
  if (pid_ == 0) {
    BecomeChild(path->c_str(), pointers.data(), options.inherit_environment ? environ : &pointers.back(), fds,
                stop_signal_, parent);
  }
  output_ = std::move(output.read);
  SetNonBlocking(output_);
}

Process::~Process() {
  if (pid_ < 0) return;
  ::kill(pid_, stop_signal_);
  Reap();
}

std::string Process::ReadOutput() {
  if (!output_) return "";
  std::array<char, 65536> buffer;
  const auto chunk = ReadSome(output_.get(), buffer);
  if (chunk && chunk->empty()) output_.Close();
  tail_ += chunk.value_or("");
  if (tail_.size() > kTailBytes) tail_.erase(0, tail_.size() - kTailBytes);
  return std::string(chunk.value_or(""));
}

int Process::Wait(const std::function<void(const std::string&)>& on_output) {
  while (output_) {
    std::array<pollfd, 1> fds = {{{output_.get(), POLLIN, 0}}};
    WaitFor(fds, 500);
    const std::string text = ReadOutput();
    if (on_output && !text.empty()) on_output(text);
  }
  return Reap();
}

int Process::Reap() noexcept {
  int status = 0;
  while (::waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_ = -1;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

std::string RunProgram(const std::vector<std::string>& argv, const Process::Options& options) {
  std::string printed;
  Process process(argv, options);
  if (process.Wait([&](const std::string& text) { printed += text; }) != 0) {
    Fail("{} failed: {}", std::filesystem::path(argv[0]).filename().native(),
         Printable(Join(Split(TrimRight(process.output_tail()), '\n'), " | ")));
  }
  return printed;
}

}  // namespace proctor
