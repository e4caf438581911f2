#include "supervisor/service/policy/compiled_policy.h"

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/base/packet.h"
#include "common/base/record.h"
#include "common/base/shared_clock.h"
#include "common/base/strings.h"
#include "common/wire/protocol.h"
#include "common/wire/scorer_control.h"
#include "supervisor/service/policy/system_facts.h"

namespace proctor::supervisor::service {
namespace {

constexpr size_t kMaxCommandRecordBytes = kMaxRecordBytes / 2;

std::string BytesOf(const BpfProgram& program) {
  return {reinterpret_cast<const char*>(program.data()), program.size() * sizeof(sock_filter)};
}

bool UsesLandlock(const Policy& policy, bool joinable, const MachineInfo& machine) {
  if (policy.landlock == LandlockUse::kRequired && joinable)
    throw RequestError(kInvalidCode,
                       "the policy requires Landlock, which a joinable sandbox cannot have, nor one with an image");
  if (policy.landlock == LandlockUse::kRequired && machine.landlock_abi == 0)
    Fail("the policy requires Landlock, and this kernel has none with ABI 2 or later");
  return policy.landlock != LandlockUse::kOff && !joinable && machine.landlock_abi != 0;
}

MountSpec DescribeMount(const MountRule& rule, const Limits& limits) {
  using enum MountSpec::Type;
  if (rule.type == MountRule::Type::kBind) return {kBind, rule.path, rule.source, rule.writable, rule.optional};
  if (rule.type == MountRule::Type::kSymlink) return {kSymlink, rule.path, rule.source};
  const int64_t megabytes = rule.size_mb != 0 ? std::min(rule.size_mb, limits.storage_mb) : limits.storage_mb;
  return {.type = kTmpfs, .path = rule.path, .bytes = megabytes << 20};
}

std::vector<MountSpec> DescribeMounts(const Policy& policy, const Limits& limits, const SandboxSetup& setup,
                                      std::map<std::string, std::string> system_files) {
  using enum MountSpec::Type;
  std::vector<MountSpec> mounts;
  for (const auto& [path, content] : setup.files) system_files[path] = content;
  // An image has an /etc of its own, in which the service has written those that it needs.
  if (setup.root != 0) {
    std::erase_if(system_files,
                  [&](const auto& file) { return IsWithin(file.first, "/etc") || setup.files.contains(file.first); });
  }
  mounts.reserve(system_files.size() + policy.mounts.size() + setup.binds.size());
  for (auto& [path, content] : system_files) mounts.push_back({kFile, path, std::move(content)});
  if (setup.landlock_canary) mounts.push_back({kCanary, kLandlockCanary});
  for (const MountRule& rule : policy.mounts) mounts.push_back(DescribeMount(rule, limits));
  mounts.insert(mounts.end(), setup.binds.begin(), setup.binds.end());
  for (const auto& [path, decoy] : policy.decoys) mounts.push_back({kDecoy, path, decoy.content});
  return mounts;
}

}  // namespace

MountSpec Bind(std::string source, std::string path) { return {.path = std::move(path), .source = std::move(source)}; }

SandboxSetup AsRunner(SandboxSetup setup) {
  setup.binds.push_back(Bind(HelpersDir() / "runner", kSandboxHelpersDir + std::string("/runner")));
  setup.binds.push_back(Bind(kClockFile, kSandboxClockFile));
  setup.fixed_addresses = true;
  setup.stack_share = 0.875;
  return setup;
}

SandboxSetup OnStandby(SandboxSetup setup, const Policy& policy) {
  const std::string program = kSandboxHelpersDir + std::string("/proctor-standby");
  Variables environment = setup.environment;
  environment.insert(policy.environment.begin(), policy.environment.end());
  std::vector<std::string> words = DescribeCommand(setup.argv, environment, setup.directory).candidates;
  words.insert(words.begin(), program);
  words.emplace_back();
  setup.argv.insert(setup.argv.begin(), words.begin(), words.end());
  setup.binds.push_back(Bind(HelpersDir() / "proctor-standby", program));
  return setup;
}

CommandSpec DescribeCommand(const std::vector<std::string>& argv, const Variables& environment,
                            const std::string& directory) {
  CommandSpec command{argv, {}, {argv.at(0)}, directory};
  for (const auto& [name, value] : environment) command.environment.push_back(fmt::format("{}={}", name, value));
  const bool searches = argv[0].find('/') == std::string::npos;
  if (searches) command.candidates = Split(environment.contains("PATH") ? environment.at("PATH") : "/usr/bin", ':');
  // A record that is too large for root would end the session.
  if (EncodeRecord(command).size() + command.candidates.size() * (argv[0].size() + 1) > kMaxCommandRecordBytes)
    throw RequestError(kLimitCode, "the command, with its environment and each place in PATH, is too large");
  for (std::string& path : command.candidates) path += searches ? "/" + argv[0] : "";
  return command;
}

SandboxSpec DescribeSandbox(const CompiledPolicy& compiled, const Limits& limits, const SandboxSetup& setup,
                            const MachineInfo& machine, uid_t uid) {
  const Policy& policy = compiled.policy;
  const bool joinable = setup.argv.empty();
  const int64_t memory_bytes = MemoryBytes(limits, machine);
  SandboxSpec spec;
  spec.limits = limits;
  spec.mounts = DescribeMounts(policy, limits, setup, SystemFiles(policy, limits, machine, uid));
  spec.devices.assign(policy.devices.begin(), policy.devices.end());
  spec.argument_filter = BytesOf(compiled.filter.arguments);
  spec.allowlist_filter = BytesOf(compiled.filter.allowlist);
  spec.on_violation = policy.on_violation;
  spec.landlock = UsesLandlock(policy, joinable || setup.root != 0, machine);
  spec.root = setup.root;
  spec.network_of = setup.network_of;
  spec.loopback = policy.loopback;
  spec.honeynet = policy.honeynet != HoneynetUse::kOff;
  spec.end_on_oom = setup.end_on_oom && !joinable;  // One command's greed should not end the others.
  spec.fixed_addresses = setup.fixed_addresses;
  spec.port = setup.port;
  spec.cpu_count = setup.pinned ? CpuCount(limits, machine) : 0;
  // glibc reserves as much for each thread, and the kernel refuses to reserve more at once than the machine has.
  spec.stack_bytes = static_cast<int64_t>(static_cast<double>(memory_bytes >> 20) * setup.stack_share) << 20;
  spec.sysinfo_bytes = policy.syscalls.allow.contains("sysinfo") ? memory_bytes : 0;
  if (joinable) return spec;
  Variables environment = setup.environment;
  environment.insert(policy.environment.begin(), policy.environment.end());
  spec.command = DescribeCommand(setup.argv, environment, setup.directory);
  return spec;
}

}  // namespace proctor::supervisor::service
