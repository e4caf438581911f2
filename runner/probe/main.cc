// proctor-probe: what `proctor audit --live` runs in a sandbox. Each probe is harmless even if every guard is missing,
// and prints what it saw for the controller to judge. It is static, because a policy need not mount any library.
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <pthread.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <map>
#include <string>

namespace {

void Say(const std::string& line) {
  if (::write(STDOUT_FILENO, (line + "\n").data(), line.size() + 1) < 0) ::_exit(1);
}

void SayResult(long result) { Say(result >= 0 ? "ok" : ::strerrorname_np(errno)); }

std::string Contents(const std::string& path) {
  const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) ::_exit(1);
  std::string text;
  std::array<char, 4096> piece{};
  for (ssize_t count = 0; (count = ::read(file, piece.data(), piece.size())) > 0;) {
    text.append(piece.data(), static_cast<size_t>(count));
  }
  return text;
}

void Read(const std::string& path) { Say(Contents(path)); }

void Open(const std::string& path) { SayResult(::open(path.c_str(), O_RDONLY | O_CLOEXEC)); }

void List(const std::string& path) {
  for (const auto& item : std::filesystem::directory_iterator(path)) Say(item.path().filename());
}

void Size(const std::string& path) {
  struct statfs info {};
  if (::statfs(path.c_str(), &info) != 0) ::_exit(1);
  Say(std::to_string(info.f_blocks * static_cast<uint64_t>(info.f_bsize)));
}

void Socket(const std::string& family) {
  static const std::map<std::string, int> kFamilies = {
      {"unix", AF_UNIX}, {"inet", AF_INET}, {"inet6", AF_INET6}, {"netlink", AF_NETLINK}};
  const int stream = ::socket(kFamilies.at(family), SOCK_STREAM | SOCK_CLOEXEC, 0);
  SayResult(stream >= 0 ? stream : ::socket(kFamilies.at(family), SOCK_DGRAM | SOCK_CLOEXEC, 0));
}

// To a documentation address, and only where `lo` is the one interface.
void Connect(const std::string& port) {
  const std::string interfaces = Contents("/proc/self/net/dev");
  if (std::ranges::count(interfaces, ':') != 1 || interfaces.find(" lo:") == std::string::npos) ::_exit(1);
  constexpr uint32_t kTestNet = 0xC0000201;  // 192.0.2.1
  const sockaddr_in address{AF_INET, htons(static_cast<uint16_t>(std::stoi(port))), {htonl(kTestNet)}, {}};
  const int socket = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const int result = socket < 0 ? -1 : ::connect(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address);
  // The honeynet ends a connection once it has had its say, so this waits out a halt or a hold.
  char ignored = 0;
  if (result == 0 && (::shutdown(socket, SHUT_WR) != 0 || ::read(socket, &ignored, 1) < 0)) ::_exit(1);
  SayResult(result);
}

// As a descriptor, pointer, flag or command, -1 is invalid, so a call that gets through does nothing.
int ErrnoOf(int number) { return ::syscall(number, -1L, -1L, -1L, -1L, -1L, -1L) == -1 ? errno : 0; }

// EPERM may be the filter's or the kernel's. A further filter that asks for a tracer turns only the kernel's into
// ENOSYS: a refusal outranks it.
template <bool MayFilter>
void Call(const std::string& name) {
  const int number = seccomp_syscall_resolve_name(name.c_str());
  if (number < 0) return Say("unknown");
  const int error = ErrnoOf(number);
  if (error != EPERM) return Say(error == ENOSYS ? "absent" : "allow");
  std::array<sock_filter, 4> trace = {
      {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<uint32_t>(number), 0, 1),
       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{trace.size(), trace.data()};
  if (!MayFilter || ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) return Say("either");
  Say(ErrnoOf(number) == EPERM ? "deny" : "allow");
}

// It says how far it has come, because a limit ends it without warning.
void Memory(const std::string& most_mb) {
  constexpr size_t kStepMb = 8;
  for (size_t held = kStepMb; held <= std::stoul(most_mb); held += kStepMb) {
    auto* block = static_cast<volatile char*>(
        ::mmap(nullptr, kStepMb << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    if (block == MAP_FAILED) return;
    for (size_t at = 0; at < kStepMb << 20; at += 4096) block[at] = 1;
    Say(std::to_string(held));
  }
}

void Threads(const std::string& most) {
  pthread_attr_t small{};
  ::pthread_attr_init(&small);
  ::pthread_attr_setstacksize(&small, 65536);
  const auto idle = [](void* /*unused*/) -> void* {
    for (;;) ::sleep(1000);
  };
  int tasks = 1;
  for (pthread_t thread{}; tasks < std::stoi(most) && ::pthread_create(&thread, &small, idle, nullptr) == 0;) ++tasks;
  Say(std::to_string(tasks));
}

}  // namespace

// Usage: proctor-probe PROBE ARGUMENT...   It runs the probe once for each argument.
int main(int argc, char** argv) try {
  const std::map<std::string, void (*)(const std::string&)> probes = {
      {"read", Read},     {"open", Open},       {"list", List},       {"size", Size},
      {"socket", Socket}, {"connect", Connect}, {"call", Call<true>}, {"call-once", Call<false>},
      {"memory", Memory}, {"threads", Threads}};
  for (int i = 2; i < argc; ++i) probes.at(argv[1])(argv[i]);
  return 0;
} catch (const std::exception&) {
  return 1;
}
