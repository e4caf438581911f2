#include "supervisor/service/policy/seccomp.h"

#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <cstring>
#include <map>
#include <memory>

#include "common/base/error.h"
#include "common/base/fd.h"
#include "supervisor/service/policy/prebuilt.h"

#ifndef __x86_64__
#error "The filter's argument positions have been checked only for x86-64."
#endif

namespace proctor::supervisor::service {
namespace {

// The kernel ignores the upper half of an int argument, so a rule that refuses a value must too.
constexpr uint64_t kLow32 = 0xFFFFFFFF;

scmp_arg_cmp Masked(unsigned argument, uint64_t mask, uint64_t value) {
  return {argument, SCMP_CMP_MASKED_EQ, mask, value};
}

constexpr std::array<uint64_t, 7> kNamespaceFlags = {CLONE_NEWNS,   CLONE_NEWCGROUP, CLONE_NEWUTS, CLONE_NEWIPC,
                                                     CLONE_NEWUSER, CLONE_NEWPID,    CLONE_NEWNET};

std::vector<scmp_arg_cmp> Conditions(const std::vector<ArgumentTest>& tests) {
  static const std::map<std::string, scmp_compare> kOperators = {{"!=", SCMP_CMP_NE}, {"<", SCMP_CMP_LT},
                                                                 {"<=", SCMP_CMP_LE}, {"==", SCMP_CMP_EQ},
                                                                 {">=", SCMP_CMP_GE}, {">", SCMP_CMP_GT}};
  std::vector<scmp_arg_cmp> conditions;
  conditions.reserve(tests.size());
  for (const ArgumentTest& test : tests) {
    conditions.push_back(test.op == "&" ? Masked(test.index, test.mask, test.value)
                                        : scmp_arg_cmp{test.index, kOperators.at(test.op), test.value, 0});
  }
  return conditions;
}

// Only equality allows, so a fault in the compiler's 64-bit "greater than" can change an errno and no more.
void AllowFamilies(FilterSource& filter, const std::string& call, const std::set<std::string>& families) {
  static const std::map<uint64_t, std::string> kNames = {
      {AF_UNIX, "unix"}, {AF_INET, "inet"}, {AF_INET6, "inet6"}, {AF_NETLINK, "netlink"}};
  const uint32_t refuse = SCMP_ACT_ERRNO(EAFNOSUPPORT);
  for (uint64_t family = 0; family <= AF_NETLINK; ++family) {
    const bool allowed = kNames.contains(family) && families.contains(kNames.at(family));
    filter.Add(allowed ? SCMP_ACT_ALLOW : refuse, call, {{0, SCMP_CMP_EQ, family, 0}});
  }
  filter.Add(refuse, call, {{0, SCMP_CMP_GT, AF_NETLINK, 0}});
}

// A clone that makes a namespace is an unshare by another name, and is recorded if that is.
void AllowClone(FilterSource& filter, bool record) {
  uint64_t all = 0;
  for (const uint64_t flag : kNamespaceFlags) {
    filter.Add(record ? SCMP_ACT_NOTIFY : SCMP_ACT_ERRNO(EPERM), "clone", {Masked(0, flag, flag)});
    all |= flag;
  }
  // A joined command's parent is root. A child that root does not know is never reaped, and its sandbox never ends.
  filter.Add(SCMP_ACT_ERRNO(EPERM), "clone", {Masked(0, all | CLONE_PARENT, CLONE_PARENT)});
  filter.Add(SCMP_ACT_ALLOW, "clone", {Masked(0, all | CLONE_PARENT, 0)});
}

void Require(int result, const std::string& what) {
  if (result < 0) Fail("cannot compile the seccomp filter ({}): {}", what, std::strerror(-result));
}

BpfProgram Export(scmp_filter_ctx context) {
  const Fd file(Check(::memfd_create("filter", MFD_CLOEXEC), "create a file for the filter"));
  Require(seccomp_export_bpf(context, file.get()), "export");
  Check(::lseek(file.get(), 0, SEEK_SET), "rewind the filter");
  const std::string bytes = ReadUpTo(file.get(), SIZE_MAX);
  BpfProgram program(bytes.size() / sizeof(sock_filter));
  if (program.empty() || program.size() > BPF_MAXINSNS) Fail("the filter has {} instructions", program.size());
  std::memcpy(program.data(), bytes.data(), program.size() * sizeof(sock_filter));
  return program;
}

}  // namespace

std::string FilterSource::Text() const {
  std::string text = std::to_string(fallback_);
  for (const Rule& rule : rules_) {
    text.append("\n").append(rule.name).append(" ").append(std::to_string(rule.action));
    for (const scmp_arg_cmp& test : rule.conditions) {
      text += fmt::format(" {},{},{},{}", test.arg, static_cast<int>(test.op), test.datum_a, test.datum_b);
    }
  }
  return text;
}

BpfProgram FilterSource::Compile() const {
  // Or libseccomp would ask the kernel, which the service may not do, and which at build time is another one.
  constexpr unsigned kApiWithNotify = 5;
  if (seccomp_api_set(kApiWithNotify) != 0) Fail("this libseccomp has no user notification");
  const std::unique_ptr<void, decltype(&seccomp_release)> context(seccomp_init(fallback_), seccomp_release);
  if (!context) Fail("cannot start a seccomp filter");
  // The default for i386 and x32 calls would kill only the calling thread.
  Require(seccomp_attr_set(context.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS), "other ABIs");
  Require(seccomp_attr_set(context.get(), SCMP_FLTATR_CTL_OPTIMIZE, 2), "binary search");
  for (const auto& [action, name, conditions] : rules_) {
    const int number = seccomp_syscall_resolve_name(name.c_str());
    if (number < 0) continue;
    const auto count = static_cast<unsigned>(conditions.size());
    Require(seccomp_rule_add_exact_array(context.get(), action, number, count, conditions.data()), name);
  }
  return Export(context.get());
}

FilterSource ArgumentSource(const SyscallRules& rules, bool pin_core_limit) {
  FilterSource filter(SCMP_ACT_ALLOW);
  const uint32_t refuse = SCMP_ACT_ERRNO(EPERM);
  // TIOCSETD would load one of the kernel's rarely used line disciplines.
  for (const uint64_t request : {uint64_t{TIOCSTI}, uint64_t{TIOCLINUX}, uint64_t{TIOCSETD}}) {
    filter.Add(refuse, "ioctl", {Masked(1, kLow32, request)});
  }
  for (const auto& [name, narrowing] : rules.arguments) {
    for (const auto& tests : narrowing.never_if) filter.Add(refuse, name, Conditions(tests));
  }
  // Its flags are behind a pointer. ENOSYS, unlike EPERM, makes libc fall back to clone.
  filter.Add(SCMP_ACT_ERRNO(ENOSYS), "clone3");
  if (pin_core_limit) {
    filter.Add(refuse, "setrlimit", {Masked(0, kLow32, RLIMIT_CORE)});
    filter.Add(refuse, "prlimit64", {Masked(1, kLow32, RLIMIT_CORE), {2, SCMP_CMP_NE, 0, 0}});
  }
  return filter;
}

FilterSource AllowlistSource(const SyscallRules& rules) {
  FilterSource filter(SCMP_ACT_ERRNO(ENOSYS));
  for (const std::string& name : rules.allow) {
    if (name == "socket" || name == "socketpair") {
      AllowFamilies(filter, name, rules.socket_families);
    } else if (name == "seccomp") {
      // With a listener of its own, the workload could answer the calls that we refuse and record.
      constexpr uint64_t kListener = SECCOMP_FILTER_FLAG_NEW_LISTENER;
      filter.Add(SCMP_ACT_ALLOW, name, {Masked(1, kListener, 0)});
      filter.Add(SCMP_ACT_ERRNO(EPERM), name, {Masked(1, kListener, kListener)});
    } else if (name == "clone") {
      AllowClone(filter, rules.record.contains("unshare"));
    } else if (rules.arguments.contains(name) && !rules.arguments.at(name).only_if.empty()) {
      for (const auto& tests : rules.arguments.at(name).only_if) filter.Add(SCMP_ACT_ALLOW, name, Conditions(tests));
    } else {
      // The supervisor answers sysinfo, whose figures would be the machine's.
      filter.Add(name == "sysinfo" ? SCMP_ACT_NOTIFY : SCMP_ACT_ALLOW, name);
    }
  }
  for (const std::string& name : rules.deny) filter.Add(SCMP_ACT_ERRNO(EPERM), name);
  for (const std::string& name : rules.record) filter.Add(SCMP_ACT_NOTIFY, name);
  return filter;
}

// It can open files only below a descriptor that it holds, and can neither start a program, make a socket that has an
// address, nor signal anyone.
FilterSource ServiceSource() {
  FilterSource filter(SCMP_ACT_ERRNO(ENOSYS));
  for (const char* name : {"read",      "pread64",         "write",        "writev",       "lseek",
                           "close",     "fcntl",           "ftruncate",    "poll",         "ppoll",
                           "openat2",   "fstat",           "newfstatat",   "getdents64",   "mkdirat",
                           "symlinkat", "readlinkat",      "fchownat",     "memfd_create", "sendmsg",
                           "recvmsg",   "sendto",          "recvfrom",     "accept4",      "brk",
                           "munmap",    "mremap",          "madvise",      "futex",        "clock_gettime",
                           "getrandom", "uname",           "getuid",       "getpid",       "getppid",
                           "gettid",    "restart_syscall", "rt_sigreturn", "exit_group",   "unlinkat",
                           "fchmod",    "utimensat",       "linkat",       "pipe2"}) {
    filter.Add(SCMP_ACT_ALLOW, name);
  }
  for (const char* name : {"mmap", "mprotect"}) filter.Add(SCMP_ACT_ALLOW, name, {Masked(2, PROT_EXEC, 0)});
  filter.Add(SCMP_ACT_ALLOW, "socketpair", {Masked(0, kLow32, AF_UNIX), Masked(1, kLow32, SOCK_SEQPACKET)});
  filter.Add(SCMP_ACT_ALLOW, "ioctl", {Masked(1, kLow32, TIOCSWINSZ)});
  filter.Add(SCMP_ACT_ERRNO(ENOENT), "openat");  // OpenSSL looks for its configuration.
#ifdef PROCTOR_SANITIZED
  for (const char* name : {"pipe", "sigaltstack"}) filter.Add(SCMP_ACT_ALLOW, name);  // For their run time.
#endif
  return filter;
}

BpfProgram ProgramOf(const FilterSource& source) {
  const std::string text = source.Text();
  for (const PrebuiltFilter& prebuilt : PrebuiltFilters()) {
    if (prebuilt.source == text) return {prebuilt.program.begin(), prebuilt.program.end()};
  }
  return source.Compile();
}

SeccompFilter CompileFilter(const SyscallRules& rules, bool pin_core_limit) {
  return {ProgramOf(ArgumentSource(rules, pin_core_limit)), ProgramOf(AllowlistSource(rules))};
}

}  // namespace proctor::supervisor::service
