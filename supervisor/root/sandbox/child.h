#pragma once

#include "supervisor/root/sandbox/launch.h"

// Root's end of a launch, for a sandbox and for an exec alike.
namespace proctor::supervisor {

// A child of ours, by its pidfd.
class Child {
 public:
  Child() = default;
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();  // Kills and reaps it.

  // Returns true in the child. `cgroup` is a folder for it to be born in.
  bool Clone(uint64_t namespaces, int cgroup = -1);
  void Signal(int signal) const;
  // Its wait status, if it has ended.
  std::optional<int> TryReap();
  pid_t pid() const { return pid_; }
  int pidfd() const { return pidfd_.get(); }

 private:
  pid_t pid_ = 0;
  Fd pidfd_;
};

// While one lives, we are in a namespace of `pidfd`'s. For a PID namespace, only the children that we make are.
class InNamespace {
 public:
  InNamespace(int pidfd, int type, const char* name);
  InNamespace(const InNamespace&) = delete;
  InNamespace& operator=(const InNamespace&) = delete;
  ~InNamespace();

 private:
  Fd own_;
};

// Adds our ends of three pipes to `ours`, and returns those for a command of `uid`'s.
std::vector<Fd> MakeStandardPipes(uid_t uid, std::vector<Fd>& ours);

// The next Report, with its descriptors. Nullopt when every child has called exec. A report of a failure is thrown, as
// an ExecError if the command is to blame.
std::optional<std::pair<Report::Type, std::vector<Fd>>> ReceiveReport(const Fd& reports, const Recipe& recipe,
                                                                      const std::string& program);

void SetWaitStatus(int status, Ending& ending);
Reply ReplyTo(const std::runtime_error& error);

}  // namespace proctor::supervisor
