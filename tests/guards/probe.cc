// Runs inside and outside sandboxes, does one thing, and prints the errno (0 for success) or what it saw.
// Every action is bounded, so a missing guard does no harm.
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string_view>

namespace {

char** arguments = nullptr;

const char* Text(int index) { return arguments[index]; }
long Number(int index) { return static_cast<long>(std::strtoull(Text(index), nullptr, 0)); }
long Errno(long result) { return result < 0 ? errno : 0; }

long RawSyscall() {
  std::array<long, 5> values{};
  for (size_t i = 0; i < values.size() && arguments[i] != nullptr; ++i) values.at(i) = Number(static_cast<int>(i));
  return syscall(values[0], values[1], values[2], values[3], values[4], 0, 0);
}

long ConnectUnix() {
  sockaddr_un address{AF_UNIX, {}};
  std::strncpy(address.sun_path, Text(0), sizeof address.sun_path - 1);
  if (address.sun_path[0] == '@') address.sun_path[0] = '\0';
  return Errno(connect(socket(AF_UNIX, SOCK_STREAM, 0), reinterpret_cast<sockaddr*>(&address), sizeof address));
}

long ConnectLoopback() {
  sockaddr_in address{AF_INET, htons(static_cast<uint16_t>(Number(0))), {htonl(INADDR_LOOPBACK)}, {}};
  return Errno(connect(socket(AF_INET, SOCK_STREAM, 0), reinterpret_cast<sockaddr*>(&address), sizeof address));
}

std::array<char, 65536> block;

long WriteMegabytes(int fd, long megabytes) {
  for (long left = megabytes << 20; left > 0;) {
    const ssize_t count = write(fd, block.data(), block.size());
    if (count < 0) return errno;
    left -= count;
  }
  return 0;
}

long CreateFiles() {
  for (long i = 0; i < Number(0); ++i) {
    std::snprintf(block.data(), block.size(), "/tmp/%ld", i);
    if (mknod(block.data(), S_IFREG | 0600, 0) != 0) return errno;
  }
  return 0;
}

long OpenMany() {
  for (long i = 0; i < Number(0); ++i) {
    if (dup(1) < 0) return errno;
  }
  return 0;
}

long ForkMany() {
  for (long i = 0; i < Number(0); ++i) {
    const pid_t child = fork();
    if (child < 0) return errno;
    if (child == 0) _exit(static_cast<int>(sleep(20)));
  }
  return 0;
}

long Touch() {
  const auto size = static_cast<size_t>(Number(0)) << 20;
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (size_t at = 0; at < size; at += 4096) static_cast<volatile char*>(memory)[at] = 1;
  return 0;
}

// In several processes, for a length of wall time.
long Spin() {
  for (long i = 1; i < Number(0) && fork() != 0;) ++i;
  const auto now = [] {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
  };
  for (const long end = now() + Number(1); now() < end;) {
  }
  return 0;
}

long Daemonise() {
  if (fork() == 0) {
    setsid();
    _exit(fork() == 0 ? static_cast<int>(sleep(20)) : 0);
  }
  return Errno(wait(nullptr));
}

long Thread() {
  pthread_t thread{};
  const int error = pthread_create(
      &thread, nullptr, [](void*) -> void* { return nullptr; }, nullptr);
  return error != 0 ? error : pthread_join(thread, nullptr);
}

// If only that thread were killed, the process would go on to print its result.
long InAThread(void* (*call)(void*)) {
  pthread_t thread{};
  pthread_create(&thread, nullptr, call, nullptr);
  return pthread_join(thread, nullptr);
}

void* I386GetPid(void* /*unused*/) {
  long number = 20;
  asm volatile("int $0x80" : "+a"(number) : : "r8", "r9", "r10", "r11", "memory");
  return nullptr;
}

void* X32GetPid(void* /*unused*/) {
  syscall(0x40000000 | 39);
  return nullptr;
}

long ParentOfRootIsRoot() {
  struct stat root {};
  struct stat parent {};
  if (stat("/", &root) != 0 || stat("/..", &parent) != 0 || getcwd(block.data(), block.size()) == nullptr) return errno;
  return root.st_ino == parent.st_ino && root.st_dev == parent.st_dev ? 0 : -1;
}

// Says "0" once it holds the lock, and keeps it until its input ends.
long HoldLock() {
  std::printf("%ld\n", Errno(flock(open(Text(0), O_RDONLY), LOCK_EX | LOCK_NB)));
  std::fflush(stdout);
  _exit(static_cast<int>(read(0, block.data(), 1)));
}

long OpenTerminals() {
  for (long i = 0; i < Number(0); ++i) {
    if (open("/dev/ptmx", O_RDWR | O_NOCTTY) < 0) return errno;
  }
  return 0;
}

// Makes a bind writable, from within new namespaces of the given kinds.
long Remount() {
  if (unshare(static_cast<int>(Number(1))) != 0) return -errno;
  return Errno(mount(nullptr, Text(0), nullptr, MS_REMOUNT | MS_BIND | MS_NOSUID | MS_NODEV, nullptr));
}

// Names each way into a process that is open. Its result is 0 if that process exists.
long Spy() {
  const auto pid = static_cast<pid_t>(Number(0));
  for (const std::string_view entry : {"mem", "fd/0", "root", "cwd"}) {
    std::snprintf(block.data(), block.size(), "/proc/%d/%s", pid, entry.data());
    if (open(block.data(), entry == "mem" ? O_RDONLY : O_PATH) >= 0) std::printf("%s ", entry.data());
  }
  const iovec here{block.data(), 1};
  const iovec nowhere{nullptr, 1};
  if (Errno(process_vm_readv(pid, &here, 1, &nowhere, 1, 0)) != EPERM) std::printf("process_vm_readv ");
  const long pidfd = syscall(SYS_pidfd_open, pid, 0);
  if (syscall(SYS_pidfd_getfd, pidfd, 0, 0) >= 0) std::printf("pidfd_getfd ");
  if (ptrace(PTRACE_SEIZE, pid, nullptr, nullptr) == 0) std::printf("ptrace ");
  return pidfd < 0 ? ESRCH : 0;
}

long SayAndStay(long result, int signal = 0) {
  std::printf("%ld\n", result);
  std::fflush(stdout);
  raise(signal);
  _exit(static_cast<int>(sleep(60)));
}

// Makes its parent the tracer of a thread that ends, and then of itself, which stops.
long TraceMe() {
  static long error = 0;
  const auto ask = [](void*) -> void* {
    error += Errno(ptrace(PTRACE_TRACEME, 0, nullptr, nullptr));
    return nullptr;
  };
  InAThread(ask);
  ask(nullptr);
  return SayAndStay(error, SIGUSR1);
}

long AwaitTracer() {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);  // For a kernel with Yama.
  return SayAndStay(getpid());
}

constexpr int kRootSocket = 3;

// In the service's place it waits for a packet, which may bring its working directory, and prints to that socket.
bool StandInForTheService() {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  iovec byte{block.data(), 1};
  msghdr message{nullptr, 0, &byte, 1, control.data(), control.size(), 0};
  if (recvmsg(kRootSocket, &message, 0) != 1 || dup2(kRootSocket, 1) != 1) return false;
  if (message.msg_controllen == 0) return true;
  int directory = -1;
  std::memcpy(&directory, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof directory);
  return fchdir(directory) == 0;
}

// Sends root a request that has no argument, and exits with 0 once it is answered.
long Ask() {
  const std::array<char, 2> request = {'r', static_cast<char>(Number(0))};
  _exit(write(kRootSocket, request.data(), 2) == 2 && read(kRootSocket, block.data(), block.size()) > 0 ? 0 : 1);
}

struct Action {
  std::string_view name;
  long (*run)();
};

constexpr Action kActions[] = {
    {"syscall", [] { return Errno(RawSyscall()); }},
    {"syscall-result", RawSyscall},
    {"open", [] { return Errno(open(Text(0), O_RDONLY)); }},
    {"open-for-writing", [] { return Errno(open(Text(0), O_WRONLY)); }},
    {"create", [] { return Errno(open(Text(0), O_WRONLY | O_CREAT, 0644)); }},
    {"link", [] { return Errno(link(Text(0), Text(1))); }},
    {"rename", [] { return Errno(rename(Text(0), Text(1))); }},
    {"write", [] { return WriteMegabytes(open(Text(0), O_WRONLY | O_CREAT, 0644), Number(1)); }},
    {"hole", [] { return Errno(ftruncate(open(Text(0), O_WRONLY | O_CREAT, 0644), Number(1) << 20)); }},
    {"flood", [] { return WriteMegabytes(1, Number(0)) + WriteMegabytes(2, Number(0)); }},
    {"create-files", CreateFiles},
    {"open-many", OpenMany},
    {"connect-unix", ConnectUnix},
    {"connect-loopback", ConnectLoopback},
    {"fork", ForkMany},
    {"touch", Touch},
    {"spin", Spin},
    {"sleep", [] { return Errno(usleep(static_cast<useconds_t>(Number(0)) * 1000)); }},
    {"daemonise", Daemonise},
    {"raise", [] { return Errno(kill(getpid(), static_cast<int>(Number(0)))); }},
    {"leads-session", [] { return getsid(0) == getpid() ? 1L : 0L; }},
    {"thread", Thread},
    {"i386", [] { return InAThread(I386GetPid); }},
    {"x32", [] { return InAThread(X32GetPid); }},
    {"parent-of-root", ParentOfRootIsRoot},
    {"lock", HoldLock},
    {"chown", [] { return Errno(chown(Text(0), static_cast<uid_t>(Number(1)), static_cast<gid_t>(Number(1)))); }},
    {"terminals", OpenTerminals},
    {"remount", Remount},
    {"spy", Spy},
    {"trace", [] { return SayAndStay(Errno(ptrace(PTRACE_SEIZE, Number(0), nullptr, nullptr))); }},
    {"trace-me", TraceMe},
    {"await-tracer", AwaitTracer},
    {"ask", Ask},
};

}  // namespace

int main(int argc, char** argv) {
  if (argc >= 2 && argv[1][0] == '/') {  // Root gives the service its installation's folder first.
    if (!StandInForTheService()) return 2;
    --argc;
    ++argv;
  }
  arguments = argv + 2;
  std::signal(SIGXFSZ, SIG_IGN);
  for (const Action& action : kActions) {
    if (argc >= 2 && action.name == argv[1]) return std::printf("%ld\n", action.run()) > 0 ? 0 : 1;
  }
  return 2;
}
