#include <algorithm>

#include "common/base/error.h"
#include "common/host/durable.h"
#include "common/host/real_path.h"
#include "common/host/yaml_config.h"
#include "common/text/text.h"
#include "controller/tasks/compose_text.h"
#include "controller/tasks/container_files.h"

namespace proctor::containers {
namespace {

namespace fs = std::filesystem;

bool IsYamlList(const Node& node) { return std::holds_alternative<Node::List>(node.value); }
bool IsYamlText(const Node& node) { return std::holds_alternative<std::string>(node.value); }

template <typename Parse>
auto ParseAt(const Node& node, Parse parse) try {
  return parse(node.String());
} catch (const std::invalid_argument& error) {
  node.Reject(error.what());
}

void FillIn(Node& node, const Variables& values) {
  if (IsYamlText(node)) node.value = ParseAt(node, [&](const std::string& text) { return Interpolate(text, values); });
  for (Node& child : node.children) FillIn(child, values);
}

const std::string& CheckHostName(const Node& node, const std::string& name) {
  if (name.empty() || name.size() > 63 ||
      LowerCase(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") != std::string::npos) {
    node.Reject(fmt::format("'{}' is not a host's name", Printable(name, 100)));
  }
  return name;
}

Words ReadCommand(const Node& node) { return IsYamlList(node) ? node.Strings() : ParseAt(node, SplitWords); }

// A table, or a list of NAME=VALUE. A name alone takes its value from --env, and never from the host.
Variables ReadPairs(const Node& node, const Variables& values) {
  Variables pairs;
  for (const Node& item : IsYamlList(node) ? node.Items() : node.Members()) {
    const std::string line = IsYamlList(node) ? item.String()
                             : item.IsNull()  ? item.key
                                              : item.key + "=" + item.String();
    const std::string name = line.substr(0, line.find('='));
    if (name.empty()) item.Reject("a variable needs a name");
    if (name != line || values.contains(name))
      pairs[name] = name != line ? line.substr(name.size() + 1) : values.at(name);
  }
  return pairs;
}

HealthCheck ReadComposeHealth(const Node& table) {
  HonourKeys(table, {"test", "interval", "timeout", "retries", "start_period", "start_interval", "disable"});
  HealthCheck check{.interval_sec = 30};
  if (const Node* off = table.Find("disable"); off != nullptr && off->String() == "true") return check;
  const Node& test = table.Get("test");
  const Words words = IsYamlList(test) ? test.Strings() : Words{"CMD-SHELL", test.String()};
  if (words != Words{"NONE"}) {
    if (words.size() < 2 || (words[0] != "CMD" && words[0] != "CMD-SHELL"))
      test.Reject("'test' must start with CMD or CMD-SHELL");
    check.argv = words[0] == "CMD" ? Words(words.begin() + 1, words.end()) : Words{"/bin/sh", "-c", words[1]};
  }
  for (const auto& [key, seconds] : {std::pair{"interval", &check.interval_sec},
                                     {"timeout", &check.timeout_sec},
                                     {"start_period", &check.start_period_sec},
                                     {"start_interval", &check.start_interval_sec}}) {
    if (const Node* node = table.Find(key)) *seconds = std::min(ParseAt(*node, ParseDuration), kMaxSeconds);
  }
  if (const Node* retries = table.Find("retries")) check.retries = std::llround(ReadYamlNumber(*retries, 0, 1e6));
  return check;
}

class ComposeReader {
 public:
  // Nothing outside `within` may be named.
  ComposeReader(fs::path dir, const fs::path& within, const Variables& values, Task& task)
      : dir_(std::move(dir)), within_(RealPath(within)), values_(values), task_(task) {}

  void ReadService(const Node& service, Host& host) {
    // Those in the last two lines make no difference to a container that nothing outside can reach.
    HonourKeys(service, {"build",          "image",       "command",  "entrypoint",
                         "environment",    "working_dir", "user",     "healthcheck",
                         "depends_on",     "volumes",     "networks", "hostname",
                         "container_name", "extra_hosts", "platform", "expose",
                         "ports",          "labels",      "tty",      "stdin_open",
                         "init",           "pull_policy", "logging",  "stop_grace_period",
                         "stop_signal"});
    ReadImage(service, task_.image_sources[host.name]);
    if (const Node* node = service.Find("command")) host.command = ReadCommand(*node);
    if (const Node* node = service.Find("entrypoint")) host.entrypoint = ReadCommand(*node);
    if (const Node* node = service.Find("environment")) host.variables = ReadPairs(*node, values_);
    if (const Node* node = service.Find("working_dir")) host.directory = ReadContainerPath(*node, node->String());
    if (const Node* node = service.Find("user")) host.user = node->String();
    if (const Node* node = service.Find("healthcheck")) host.health = ReadComposeHealth(*node);
    if (const Node* node = service.Find("depends_on")) ReadDependencies(*node, host);
    if (const Node* node = service.Find("volumes")) ReadVolumes(*node, host);
    if (const Node* node = service.Find("platform"); node != nullptr && node->String() != "linux/amd64")
      node->Reject(fmt::format("the platform '{}' cannot be honoured", Printable(node->String(), 100)));
    ReadNames(service, host);
  }

 private:
  fs::path WithinTask(const Node& node, const fs::path& path) const {
    if (!fs::exists(path)) node.Reject(fmt::format("{} does not exist", Printable(path.lexically_normal().native())));
    if (!IsWithin(RealPath(path).native(), within_.native()))
      node.Reject(fmt::format("{} lies outside the task's folder", Printable(path.native())));
    return RealPath(path);
  }

  void ReadImage(const Node& service, ImageSource& source) const {
    const Node* build = service.Find("build");
    if (build == nullptr) {
      if (const Node* image = service.Find("image")) source = {.reference = image->String()};
      if (source.reference.empty() && source.dockerfile.empty()) service.Reject("a service needs 'build' or 'image'");
      return;
    }
    const auto text = [&](const char* key, const char* usual) -> std::string {
      const Node* node = IsYamlText(*build) ? nullptr : build->Find(key);
      return node != nullptr ? node->String() : usual;
    };
    if (!IsYamlText(*build)) HonourKeys(*build, {"context", "dockerfile", "args", "target"});
    source.context = WithinTask(*build, dir_ / (IsYamlText(*build) ? build->String() : text("context", ".")));
    source.dockerfile = WithinTask(*build, source.context / text("dockerfile", "Dockerfile"));
    source.target = text("target", "");
    if (const Node* args = IsYamlText(*build) ? nullptr : build->Find("args"))
      source.arguments = ReadPairs(*args, values_);
  }

  static void ReadDependencies(const Node& node, Host& host) {
    if (IsYamlList(node)) {
      for (const std::string& name : node.Strings()) host.depends_on[name] = "service_started";
      return;
    }
    for (const Node& other : node.Members()) {
      HonourKeys(other, {"condition"});
      host.depends_on[other.key] =
          other.Get("condition").OneOf({"service_started", "service_healthy", "service_completed_successfully"});
    }
  }

  // A volume that only one container writes and reads is no more than a folder in it.
  void ReadVolumes(const Node& list, Host& host) {
    for (const Node& item : list.Items()) {
      if (!IsYamlText(item)) item.Reject("the long form of 'volumes' cannot be honoured");
      const Words parts = Split(item.String(), ':');
      if (parts.size() == 1 || parts[0] == kHarnessLogs) continue;
      const auto refuse = [&](const char* why) {
        item.Reject(fmt::format("'volumes' cannot be honoured for '{}', which {}", Printable(parts[0], 200), why));
      };
      if (parts[0].starts_with('/') || parts[0].starts_with('~')) refuse("is a path on the host");
      const std::string source = parts[0].starts_with('.') ? WithinTask(item, dir_ / parts[0]).native() : parts[0];
      if (!volumes_.insert(source).second) refuse("is mounted twice");
      if (source == within_) refuse("holds the tests and the solution");
      if (parts[0].starts_with('.')) AddMount(source, ReadContainerPath(item, parts[1]), host);
    }
  }

  static void AddMount(const fs::path& source, const fs::path& target, Host& host) {
    if (fs::is_directory(source)) return host.mounts[target].merge(LoadPart(source).value());
    const bool executable = (fs::status(source).permissions() & fs::perms::owner_exec) != fs::perms::none;
    host.mounts[target.parent_path()][target.filename()] = {executable ? EntryKind::kExecutable : EntryKind::kFile,
                                                            ReadRegular(source, kMaxTreeBytes)};
  }

  void ReadNames(const Node& service, Host& host) {
    host.aliases.push_back(CheckHostName(service, service.key));
    for (const char* key : {"hostname", "container_name"}) {
      if (const Node* node = service.Find(key)) host.aliases.push_back(CheckHostName(*node, node->String()));
    }
    if (const Node* list = service.Find("extra_hosts")) {
      for (const Node& item : list->Items()) {
        const Words parts = Split(item.String(), item.String().find('=') != std::string::npos ? '=' : ':');
        if (parts.size() != 2 || parts[1].find_first_not_of("0123456789.") != std::string::npos)
          item.Reject("'extra_hosts' can be honoured only as NAME:IPV4_ADDRESS");
        host.addresses[CheckHostName(item, parts[0])] = parts[1];
      }
    }
    const Node* networks = service.Find("networks");
    if (networks == nullptr) return UseNetwork(service, "default");
    for (const Node& network : networks->children) {
      UseNetwork(network, IsYamlList(*networks) ? network.String() : network.key);
      if (IsYamlList(*networks) || network.IsNull()) continue;
      HonourKeys(network, {"aliases"});
      for (const Node& alias : network.Get("aliases").Items())
        host.aliases.push_back(CheckHostName(alias, alias.String()));
    }
  }

  void UseNetwork(const Node& node, const std::string& name) {
    if (network_.value_or(name) != name) node.Reject("'networks' cannot be honoured for more than one network");
    network_ = name;
  }

  fs::path dir_;
  fs::path within_;
  const Variables& values_;
  Task& task_;
  std::set<std::string> volumes_;
  std::optional<std::string> network_;
};

// Also gives each dependency the name that its host has with us.
void CheckDependencies(const Node& services, const std::string& main, std::vector<Host>& hosts) {
  for (Host& host : hosts) {
    if (auto entry = host.depends_on.extract(main)) host.depends_on[kMainImage] = entry.mapped();
  }
  std::set<std::string> ready;
  for (size_t round = 0; round < hosts.size(); ++round) {
    for (const Host& host : hosts) {
      if (std::ranges::all_of(host.depends_on, [&](const auto& other) { return ready.contains(other.first); }))
        ready.insert(host.name);
    }
  }
  if (ready.size() != hosts.size()) services.Reject("'depends_on' forms a cycle, or names no service");
}

Node ParseCompose(const fs::path& file, const Variables& values) {
  Node root = ParseYamlConfig(ReadConfigFile(file), file);
  FillIn(root, values);
  HonourKeys(root, {"services", "version", "name", "volumes", "networks"});
  for (const char* key : {"volumes", "networks"}) {
    const Node* table = root.Find(key);
    for (const Node& item : table != nullptr ? table->children : std::vector<Node>()) {
      if (!item.IsNull()) HonourKeys(item, {"driver", "name", "internal", "labels"});
    }
  }
  return root;
}

void ReadServices(const Node& services, const std::string& main, ComposeReader reader, std::vector<Host>& hosts) {
  for (const Node& service : services.Members()) {
    if (service.key == kMainImage && main != kMainImage) service.Reject("only the agent's service can be named 'main'");
    reader.ReadService(service, service.key == main ? hosts.front() : hosts.emplace_back(Host{service.key}));
  }
  CheckDependencies(services, main, hosts);
}

std::string DefaultService(const Node& services) {
  for (const Node& service : services.Members()) {
    if (const Node* mark = service.Find("x-default"); mark != nullptr && LowerCase(mark->String()) == "true")
      return service.key;
  }
  if (services.Members().size() == 1) return services.Members()[0].key;
  if (services.Find("default") == nullptr && services.Find(kMainImage) == nullptr)
    services.Reject("one service must be named 'default', or have 'x-default: true'");
  return services.Find("default") != nullptr ? "default" : kMainImage;
}

// Takes their keys out of `service`.
Limits TakeLimits(Node& service, Limits limits) {
  const auto read = [&](const Node* cpus, const Node* memory) {
    if (cpus != nullptr) limits.cpus = ReadYamlNumber(*cpus, 0.01, 256);
    if (memory != nullptr) limits.memory_mb = ReadSize(*memory);
  };
  read(service.Find("cpus"), service.Find("mem_limit"));
  if (const Node* deploy = service.Find("deploy")) {
    HonourKeys(*deploy, {"resources"});
    const Node& resources = deploy->Get("resources");
    HonourKeys(resources, {"limits", "reservations"});
    for (const Node& table : resources.Members()) HonourKeys(table, {"cpus", "memory"});
    if (const Node* most = resources.Find("limits")) read(most->Find("cpus"), most->Find("memory"));
  }
  std::erase_if(service.children,
                [](const Node& node) { return node.key == "cpus" || node.key == "mem_limit" || node.key == "deploy"; });
  return limits;
}

}  // namespace

void ReadCompose(const fs::path& file, const std::string& main, const Variables& values, Task& task) {
  ReadServices(ParseCompose(file, values).Get("services"), main, {file.parent_path(), task.dir, values, task},
               task.container.value().hosts);
}

void ReadOwnCompose(const fs::path& file, const Variables& values, Task& task) {
  Node services = ParseCompose(file, values).Get("services");
  const std::string main = DefaultService(services);
  Definition& definition = task.container.value();
  definition.hosts.front().command.reset();  // That is Harbor's.
  Limits& limits = task.agent_policy.limits;
  const Limits usual = limits;
  limits.cpus = 0;
  limits.memory_mb = 0;
  for (Node& service : services.children) {
    std::erase_if(service.children, [](const Node& node) { return node.IsNull(); });
    const Limits own = TakeLimits(service, usual);  // All hosts have the same.
    limits.cpus = std::max(limits.cpus, own.cpus);
    limits.memory_mb = std::max(limits.memory_mb, own.memory_mb);
    if (const Node* mode = service.Find("network_mode"); mode != nullptr && mode->String() != "bridge") {
      if (mode->String() != "none" || services.children.size() > 1)
        mode->Reject("'network_mode' can be honoured only as 'none' for a service that is alone, or as 'bridge'");
      definition.offline = true;
    }
    std::erase_if(service.children, [](const Node& node) { return node.key == "network_mode"; });
  }
  ReadServices(services, main, {fs::absolute(file).parent_path(), "/", values, task}, definition.hosts);
}

}  // namespace proctor::containers
