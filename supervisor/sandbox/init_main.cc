// proctor-init: pid 1 of every sandbox, with a user id of its own and no privileges. It reaps orphans and reports how
// the workload ended. When it exits, the kernel kills whatever is left in the PID namespace.
//
// argv[1] is the workload's pid. A byte on descriptor 0 lets the workload go on; its wait status goes to descriptor 1.
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

int main(int argc, char** argv) {
  if (argc != 2) return 1;
  const long workload = std::strtol(argv[1], nullptr, 10);
  // In a session of its own, so that the operator's terminal cannot stop or interrupt it.
  if (::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0 || ::setsid() < 0 || ::write(0, "g", 1) != 1) return 1;
  ::close(0);
  for (;;) {
    int status = 0;
    const pid_t child = ::wait(&status);
    if (child == workload) return ::write(1, &status, sizeof status) == sizeof status ? 0 : 1;
    if (child < 0 && errno != EINTR) return 1;
  }
}
