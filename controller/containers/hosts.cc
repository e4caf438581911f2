#include "controller/containers/hosts.h"

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/text/text.h"

namespace proctor::containers {
namespace {

constexpr double kCompletionSec = 600;  // Of a service that others wait for.

// Indexes are replayed long after the dates in them.
constexpr const char* kAptSettings = "Acquire::Check-Valid-Until \"false\";\nAcquire::Check-Date \"false\";\n";

// Docker has its times in nanoseconds, and 0 for the default.
HealthCheck HealthCheckOf(const RootImage& image) {
  const Json settings = image.config.value("Healthcheck", Json());
  const Words test = settings.is_object() ? settings.value("Test", Words()) : Words();
  if (test.size() < 2) return {};
  const auto seconds = [&](const char* key, double usual) {
    return settings.value(key, 0.0) > 0 ? std::min(settings[key].get<double>() / 1e9, kMaxSeconds) : usual;
  };
  return {test[0] == "CMD" ? Words(test.begin() + 1, test.end()) : Words{"/bin/sh", "-c", test[1]},
          seconds("Interval", 30),
          seconds("Timeout", 30),
          seconds("StartPeriod", 0),
          seconds("StartInterval", 5),
          settings.value("Retries", 0) > 0 ? settings["Retries"].get<int64_t>() : 3};
}

}  // namespace

std::string Hosts::SandboxOf(const std::string& host) const {
  const auto index = std::ranges::find(definition_.hosts, host, &Host::name) - definition_.hosts.begin();
  return host.empty() || index == 0 ? kAgentSandbox : fmt::format("host-{}", index);
}

std::string Hosts::DirectoryOf(const Host& host) const {
  const std::filesystem::path named = host.directory.empty() ? ImageOf(host).Text("WorkingDir") : host.directory;
  return ("/" / named / "").lexically_normal().parent_path();
}

Variables Hosts::VariablesOf(const Host& host) const {
  Variables variables = &host == &main() ? definition_.variables : Variables();
  variables.insert(host.variables.begin(), host.variables.end());
  variables.merge(ImageOf(host).Variables());
  return variables;
}

std::string Hosts::HostsFile(const Host& host) const {
  std::string text = "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n127.0.0.1 sandbox\n";
  for (const auto& [name, address] : host.addresses) text += fmt::format("{} {}\n", address, name);
  const bool alone = definition_.hosts.size() == 1;
  int number = kHubNumber;
  for (const Host& other : definition_.hosts)
    text +=
        fmt::format("{} {} {}\n", alone ? "127.0.0.1" : HostAddress(number++), other.name, Join(other.aliases, " "));
  for (const std::string& name : store_.HostNames()) text += fmt::format("{} {}\n", kSteeredAddress, name);
  return text;
}

void Hosts::CreateVolume(const std::string& volume, const Host& host, Json more) {
  const Limits& limits = task_.agent_policy.limits;
  more.update({{"volume", volume},
               {"image", driver_.ImageName(ImageOf(host))},
               {"bytes", limits.storage_mb << 20},
               {"files", limits.files}});
  driver_.Call("volume.create", std::move(more));
  for (const auto& [folder, files] : host.mounts) driver_.Place(volume, folder, files);
}

void Hosts::CreateSandbox(const std::string& sandbox, const Host& host, const Json& more) {
  const bool is_agent = sandbox == kAgentSandbox;
  const Policy& policy = is_agent ? task_.agent_policy : task_.runner_policy;
  Json limits = policy.limits;
  limits["wall_sec"] = kMaxSeconds;  // Each command has a limit of its own.
  if (policy.limits.cpu_sec == 0) limits.erase("cpu_sec");

  Variables variables = VariablesOf(host);
  for (const char* name : kAuthorityVariables) variables[name] = kAuthorityFile;
  variables.insert({{"UV_PYTHON_DOWNLOADS", "never"}, {"HOSTNAME", "sandbox"}});
  const std::string certificate = DownloadStore::Certificate();
  Json arguments = {{"policy", policy.text},
                    {"limits", limits},
                    {"phase", is_agent ? "agent" : "runner"},
                    {"root", sandbox},
                    {"user", host.user.empty() ? ImageOf(host).Text("User") : host.user},
                    {"directory", DirectoryOf(host)},
                    {"environment", variables},
                    {"files",
                     {{"/etc/hosts", HostsFile(host)},
                      {kAuthorityFile, certificate},
                      // So that it outlasts update-ca-certificates.
                      {"/usr/local/share/ca-certificates/proctor.crt", certificate},
                      {"/etc/apt/apt.conf.d/99proctor", kAptSettings}}}};
  arguments.update(more);
  driver_.Place(sandbox, DirectoryOf(host));
  driver_.CreateSandbox(sandbox, std::move(arguments));
  if (!more.contains("network_of"))
    driver_.Call("sandbox.listen", {{"sandbox", sandbox}, {"port", kStorePort}, {"steered", true}});
}

void Hosts::Start(const Json& more) {
  int number = kHubNumber;
  for (const Host& host : definition_.hosts) {
    const std::string sandbox = SandboxOf(host.name);
    CreateVolume(sandbox, host);
    if (sandbox == kAgentSandbox) {
      for (const char* folder : {"/logs/agent", "/logs/verifier", "/logs/artifacts"})
        driver_.Place(sandbox, folder, {}, /*fresh=*/true);
      if (!definition_.files.empty()) driver_.Place(sandbox, DirectoryOf(host), definition_.files);
      CreateSandbox(sandbox, host, more);
    } else {
      CreateSandbox(sandbox, host);
      driver_.Call("sandbox.connect", {{"sandbox", sandbox}, {"hub", kAgentSandbox}, {"number", ++number}});
    }
  }
  for (const Host& host : definition_.hosts) StartCommand(host);
  for (const Host& host : definition_.hosts) AwaitCondition(host, "service_healthy");
  const std::string illness = definition_.health ? AwaitHealth(kAgentSandbox, *definition_.health) : "";
  if (!illness.empty()) Fail("the environment's health check {}", illness);
}

void Hosts::StartCommand(const Host& host) {
  if (commands_.contains(host.name)) return;
  for (const auto& [name, condition] : host.depends_on) {
    const Host& other = *std::ranges::find(definition_.hosts, name, &Host::name);
    StartCommand(other);
    AwaitCondition(other, condition);
  }
  // As for Docker, another entry point does away with the image's command too.
  const RootImage& image = ImageOf(host);
  Words argv = host.entrypoint.value_or(image.Words("Entrypoint"));
  std::ranges::copy(host.command.value_or(host.entrypoint ? Words() : image.Words("Cmd")), std::back_inserter(argv));
  const bool only_sleeps =
      argv.empty() || argv == Words{"sleep", "infinity"} || argv == Words{"sh", "-c", "sleep infinity"};
  commands_[host.name] = only_sleeps ? nullptr : driver_.Start(SandboxOf(host.name), argv, {});
}

void Hosts::AwaitCondition(const Host& host, const std::string& condition) {
  const CommandPointer& command = commands_.at(host.name);
  if (condition == "service_completed_successfully" && command) {
    driver_.AwaitEnd(*command, "a service that others wait for", kCompletionSec);
    if (!command->Succeeded()) Fail("the service {} {}", host.name, command->DescribeEnd());
  }
  if (condition != "service_healthy" || !healthy_.insert(host.name).second) return;
  const std::string illness = AwaitHealth(SandboxOf(host.name), host.health.value_or(HealthCheckOf(ImageOf(host))));
  if (illness.empty()) return;
  Fail("the health check of {} {}{}", host.name, illness,
       command && command->outcome ? "; the service " + command->DescribeEnd() : "");
}

// It fails only once the check's own schedule is used up, but may try more often, so as to go on sooner.
std::string Hosts::AwaitHealth(const std::string& sandbox, const HealthCheck& check) {
  if (check.argv.empty()) return "";
  const double allowed_sec = check.start_period_sec + static_cast<double>(check.retries) * check.interval_sec;
  const double deadline = Now() + allowed_sec * driver_.time_scale();
  double pause_sec = 0.05;
  for (int64_t failures = 1;; ++failures) {
    const CommandPointer probe = driver_.Start(sandbox, check.argv, {.timeout_sec = std::max(check.timeout_sec, 0.01)});
    driver_.AwaitEnd(*probe, "a health check", check.timeout_sec);
    if (probe->Succeeded()) return "";
    if (driver_.EndOf(sandbox) != nullptr || (failures >= check.retries && Now() >= deadline))
      return probe->DescribeEnd();
    driver_.Sleep(std::min({pause_sec *= 2, check.interval_sec, check.start_interval_sec}));
  }
}

Outcome Hosts::Stop(std::vector<Outcome>& others) {
  for (const Host& host : definition_.hosts) {
    if (&host != &main()) others.push_back(driver_.DestroySandbox(SandboxOf(host.name)));
  }
  return driver_.DestroySandbox(kAgentSandbox);
}

}  // namespace proctor::containers
