#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <cstdlib>
#include <functional>

#include "common/base/error.h"
#include "supervisor/service/files/copy_out.h"
#include "supervisor/service/files/tree_writer.h"
#include "tests/guards/fixture.h"

namespace proctor::supervisor {
namespace {

// How often `work` reports to a watchdog of ours, whose period is `microseconds`. At most 255.
int FeedingsDuring(const char* microseconds, const std::function<void()>& work) {
  const std::string path = NewFolder() / "notify";
  sockaddr_un address{AF_UNIX, {}};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const Fd socket(Check(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket"));
  Check(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind", path);
  ::setenv("NOTIFY_SOCKET", path.c_str(), 1);
  ::setenv("WATCHDOG_USEC", microseconds, 1);
  const pid_t listener = Check(::fork(), "fork");  // Only a process with one thread can launch a sandbox.
  if (listener == 0) {
    int feedings = 0;
    for (char byte = 0; ::recv(socket.get(), &byte, 1, 0) > 0;) ++feedings;
    ::_exit(std::min(feedings, 255));
  }
  EXPECT_NO_THROW(work());
  ::shutdown(socket.get(), SHUT_RD);
  int status = 0;
  Check(::waitpid(listener, &status, 0), "wait for the listener");
  ::unsetenv("NOTIFY_SOCKET");
  ::unsetenv("WATCHDOG_USEC");
  return WEXITSTATUS(status);
}

TEST(Watchdog, IsFedWhileALaunchStalls) {
  const Box slow = Box().Replace("set the host name", [](const Plan&) noexcept { return Status(::usleep(500'000)); });
  const auto launch = [&] { const Running running(slow, {"true"}); };
  // Without the stall there are a few, and with it one for each millisecond in which we get to run.
  EXPECT_GT(FeedingsDuring("12000", launch), 20);
  EXPECT_EQ(FeedingsDuring("0", launch), 0);
}

// The service answers root between any two steps of a job.
TEST(Watchdog, ALongCopyLetsTheServiceAnswer) {
  const auto pauses_in_a_copy_of = [](int files) {
    const std::filesystem::path dir = NewFolder();
    for (int i = 0; i < files; ++i) NewFile(dir / std::to_string(i));
    const Fd from = Open(dir, O_PATH);
    const Fd to = Open(NewFolder(), O_PATH);
    service::TreeWriter writer(to.get(), 0);
    const service::Selection all{{1 << 20, 1000}};
    service::Job job = service::CopyOut(from.get(), all, writer);
    int pauses = 0;
    while (!job.Step()) ++pauses;
    return pauses;
  };
  EXPECT_GE(pauses_in_a_copy_of(200), 200 / 64);
  EXPECT_EQ(pauses_in_a_copy_of(1), 0);
}

}  // namespace
}  // namespace proctor::supervisor
