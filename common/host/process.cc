#include "common/host/process.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <array>
#include <cstdlib>
#include <utility>

#include "common/base/error.h"
#include "common/base/spawn.h"
#include "common/host/interrupt.h"
#include "common/text/text.h"

namespace proctor {
namespace {

constexpr size_t kTailBytes = 4096;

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
  const Fd null = Open("/dev/null", O_RDONLY);
  Pipe output = MakePipe();
  std::vector<int> fds = {options.input >= 0 ? options.input : null.get(),
                          options.output >= 0 ? options.output : output.write.get(), output.write.get()};
  fds.insert(fds.end(), options.shared.begin(), options.shared.end());
  pid_ = Spawn({.argv = argv,
                .path = *path,
                .environment = options.inherit_environment ? environ : nullptr,
                .fds = fds,
                .new_session = true,
                .death_signal = stop_signal_});
  output_ = std::move(output.read);
  SetNonBlocking(output_);
}

Process::~Process() {
  if (pid_ < 0) return;
  ::kill(pid_, stop_signal_);
  while (::waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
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
  return Reap(std::exchange(pid_, -1));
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
