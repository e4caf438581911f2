#include "supervisor/guest/medium.h"

#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/base/text.h"
#include "supervisor/sandbox/capture.h"
#include "supervisor/sandbox/kernel.h"
#include "supervisor/sandbox/syscalls.h"

namespace proctor {
namespace {

std::string MediumDir() { return fmt::format("{}/medium", kVolumesDir); }

}  // namespace

void UseMedium(const std::string& manifest_sha256, const std::function<void(int)>& wait) {
  const std::string script = InstallPrefix() / "share/proctor/guest/use-medium";
  const std::string dir = MediumDir();
  Pipe output = MakePipe();
  const pid_t child = Check(::fork(), "start", script);
  if (child == 0) {
    sigset_t none;
    sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    std::signal(SIGPIPE, SIG_DFL);
    ::dup2(output.write.get(), STDOUT_FILENO);
    ::dup2(output.write.get(), STDERR_FILENO);
    const std::array<const char*, 1> environment = {nullptr};
    ::execle(script.c_str(), script.c_str(), manifest_sha256.c_str(), dir.c_str(), nullptr, environment.data());
    ::_exit(127);
  }
  output.write.Close();
  SetNonBlocking(output.read);
  const int fd = output.read.get();
  Capture said(std::move(output.read), kChunkBytes);
  int status = 0;
  while (Check(::waitpid(child, &status, said.open() ? WNOHANG : 0), "wait for", script) == 0) {
    wait(fd);
    said.ReadOnce();
  }
  said.ReadRest();
  if (status != 0) Fail("the medium cannot be used: {}", TrimRight(said.kept));
}

void ReadMediumFile(const std::string& path, const OnData& on_data) {
  const Fd medium = Open(MediumDir(), O_PATH | O_DIRECTORY);
  const Fd file(Check(OpenAt2(medium.get(), path.c_str(), O_RDONLY, kBeneathNoLinks), "open the medium's", path));
  for (std::string chunk; !(chunk = ReadUpTo(file.get(), kChunkBytes)).empty();) on_data(chunk);
}

}  // namespace proctor
