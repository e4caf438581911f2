#include <algorithm>

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/tasks/compose_text.h"
#include "controller/tasks/container_files.h"

namespace proctor::containers {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxSteps = 100;

bool HoldsText(const Node& node) { return std::holds_alternative<std::string>(node.value); }

std::string ReadUser(const Node& node) {
  return HoldsText(node) ? node.String() : std::to_string(node.Integer(0, 65535));
}

// Harbor fills in a value only if it is one variable and nothing else.
void ReadEnv(const Node& table, const Variables& values, Variables& variables) {
  const Node* env = table.Find("env");
  for (const Node& item : env != nullptr ? env->Members() : std::vector<Node>()) {
    if (item.key.empty() || item.key.find_first_of(std::string_view("=\0", 2)) != std::string::npos)
      item.Reject(fmt::format("'{}' is not a variable name", Printable(item.key, 100)));
    const std::string& text = item.String();
    try {
      variables[item.key] =
          text.starts_with("${") && text.find('}') == text.size() - 1 ? Interpolate(text, values) : text;
    } catch (const std::invalid_argument& error) {
      item.Reject(error.what());
    }
  }
}

void ReadNetwork(const Node& table, bool& offline) {
  if (const Node* allowed = table.Find("allow_internet")) offline = !allowed->Bool();
  if (const Node* hosts = table.Find("allowed_hosts"); hosts != nullptr && !hosts->Items().empty())
    hosts->Reject("'allowed_hosts' cannot be honoured: a trial has no network");
  if (const Node* mode = table.Find("network_mode"))
    offline = mode->OneOf({"public", "no-network", "allowlist"}) != "public";
}

void ReadPhase(const Node& table, Phase& phase) {
  if (const Node* timeout = table.Find("timeout_sec")) phase.timeout_sec = timeout->Number(0.01, kMaxSeconds);
  if (const Node* user = table.Find("user")) phase.user = ReadUser(*user);
  ReadNetwork(table, phase.offline);
}

HealthCheck ReadHarborHealth(const Node& table) {
  HonourKeys(table, {"command", "interval_sec", "timeout_sec", "start_period_sec", "start_interval_sec", "retries"});
  HealthCheck check{{"bash", "-c", table.Get("command").String()}};
  for (const auto& [key, seconds] : {std::pair{"interval_sec", &check.interval_sec},
                                     {"timeout_sec", &check.timeout_sec},
                                     {"start_period_sec", &check.start_period_sec},
                                     {"start_interval_sec", &check.start_interval_sec}}) {
    if (const Node* node = table.Find(key)) *seconds = node->Number(0, kMaxSeconds);
  }
  if (const Node* retries = table.Find("retries")) check.retries = retries->Integer(0, 1'000'000);
  return check;
}

// From KEY_mb, or else from the older KEY, as in "2G".
std::optional<int64_t> ReadMegabytes(const Node& table, const std::string& key) {
  if (const Node* node = table.Find(key + "_mb")) return node->Integer(16, 1 << 20);
  const Node* node = table.Find(key);
  return node != nullptr ? std::optional(ReadSize(*node)) : std::nullopt;
}

// The agents that we run read neither from a file of Harbor's, so they are told in the instruction.
std::string DescribeTools(const Node& table) {
  std::string text;
  if (const Node* folder = table.Find("skills_dir"))
    text +=
        fmt::format("\n\nSkills are in {}: each folder there has a SKILL.md that describes one.\n", folder->String());
  const Node* servers = table.Find("mcp_servers");
  for (const Node& server : servers != nullptr ? servers->Items() : std::vector<Node>()) {
    HonourKeys(server, {"name", "transport", "url", "command", "args"});
    const Node* transport = server.Find("transport");
    Words place = {server.Get(server.Find("command") != nullptr ? "command" : "url").String()};
    if (const Node* args = server.Find("args")) std::ranges::copy(args->Strings(), std::back_inserter(place));
    text += fmt::format("\n\nThe MCP server '{}' is available, by {}: {}\n", server.Get("name").String(),
                        transport != nullptr ? transport->String() : "sse", Join(place, " "));
  }
  return text;
}

// What the task's and a verifier's [environment] have in common.
void ReadContainer(const Node& table, const fs::path& context, Host& host, ImageSource& source) {
  HonourKeys(table, {"docker_image", "build_timeout_sec", "os", "cpus", "memory_mb", "memory", "storage_mb", "storage",
                     "gpus", "gpu_types", "workdir", "env", "skills_dir", "network_mode", "allowed_hosts",
                     "allow_internet", "healthcheck", "mcp_servers"});
  if (const Node* gpus = table.Find("gpus"); gpus != nullptr && gpus->Integer(0, INT32_MAX) != 0)
    gpus->Reject("'gpus' cannot be honoured: a trial has no GPU");
  if (const Node* os = table.Find("os"); os != nullptr && LowerCase(os->String()) != "linux")
    os->Reject("'os' cannot be honoured: every sandbox is Linux");
  if (fs::exists(context / "Dockerfile")) source = {.dockerfile = context / "Dockerfile", .context = context};
  if (const Node* image = table.Find("docker_image")) source.reference = image->String();
  const Node* timeout = table.Find("build_timeout_sec");
  source.timeout_sec = timeout != nullptr ? timeout->Number(1, kMaxSeconds) : 600;
  if (const Node* folder = table.Find("workdir")) host.directory = ReadContainerPath(*folder, folder->String());
}

class HarborReader {
 public:
  HarborReader(const Variables& values, Task& task)
      : values_(values),
        task_(task),
        definition_(task.container.value()),
        most_storage_mb_(task.agent_policy.limits.storage_mb) {}

  void ReadEnvironment(const Node& table) {
    const fs::path dir = task_.dir / "environment";
    Host own{kMainImage};
    ReadContainer(table, dir, own, task_.image_sources[kMainImage]);
    const bool has_compose = fs::exists(dir / "docker-compose.yaml");
    if (has_compose) ReadCompose(dir / "docker-compose.yaml", kMainImage, values_, task_);
    if (!own.directory.empty()) definition_.hosts.front().directory = own.directory;
    const ImageSource& source = task_.image_sources[kMainImage];
    if (source.dockerfile.empty() && source.reference.empty())
      table.Reject("there is no environment/Dockerfile, and no 'docker_image'");
    if (source.dockerfile.empty() && !has_compose) definition_.files = LoadPart(dir).value_or(Tree());
    Limits& limits = task_.agent_policy.limits;
    if (const Node* cpus = table.Find("cpus")) limits.cpus = cpus->Number(0.01, 256);
    limits.memory_mb = ReadMegabytes(table, "memory").value_or(limits.memory_mb);
    limits.storage_mb = std::min(limits.storage_mb, ReadMegabytes(table, "storage").value_or(limits.storage_mb));
    ReadEnv(table, values_, definition_.variables);
    if (const Node* health = table.Find("healthcheck")) definition_.health = ReadHarborHealth(*health);
    ReadNetwork(table, offline_);
    tools_ = DescribeTools(table);
  }

  // Each of `tables` may have `agent`, `verifier` and `artifacts`, and a later one wins.
  void ReadStep(const fs::path& dir, const std::vector<const Node*>& tables, Step& step) {
    step.agent = {.timeout_sec = task_.agent_policy.limits.wall_sec, .offline = offline_};
    step.verifier = {.timeout_sec = 600, .offline = offline_};
    step.instruction = ReadConfigFile(dir / "instruction.md") + tools_;
    if (fs::exists(dir / "trajectory.json"))
      Reject("{}: earlier context cannot be honoured", (dir / "trajectory.json").native());
    step.tests = LoadPart(task_.dir / "tests").value_or(Tree());
    if (dir != task_.dir) {
      for (const auto& [path, entry] : LoadPart(dir / "tests").value_or(Tree())) Put(step.tests, path, entry);
      step.files = LoadPart(dir / "workdir").value_or(Tree());
    }
    if (fs::exists(dir / "solution/solve.sh")) step.solution = LoadPart(dir / "solution");
    if (step.solution) MakeExecutable(*step.solution, "solve.sh");
    MakeExecutable(step.tests, "test.sh");
    for (const Node* table : tables) {
      if (const Node* agent = table->Find("agent")) {
        HonourKeys(*agent, {"timeout_sec", "user", "network_mode", "allowed_hosts"});
        ReadPhase(*agent, step.agent);
      }
      if (const Node* verifier = table->Find("verifier"))
        ReadVerifier(*verifier, table == tables[0] ? task_.dir : dir, step);
      if (const Node* artifacts = table->Find("artifacts")) ReadArtifacts(*artifacts, step);
    }
    if (!step.tests_are_in_image && !step.tests.contains("test.sh"))
      Reject("{}: there is no tests/test.sh", dir.native());
  }

 private:
  static void MakeExecutable(Tree& tree, const std::string& name) {
    if (tree.contains(name) && tree[name].IsFile()) tree[name].kind = EntryKind::kExecutable;
  }

  std::string ReadHost(const Node& table) const {
    const Node* service = table.Find("service");
    if (service == nullptr || service->String() == kMainImage) return "";
    if (std::ranges::count(definition_.hosts, service->String(), &Host::name) == 0)
      service->Reject("there is no such service");
    return service->String();
  }

  void ReadArtifacts(const Node& list, Step& step) const {
    for (const Node& item : list.Items()) {
      const Node& source = HoldsText(item) ? item : item.Get("source");
      Artifact& artifact = step.artifacts.emplace_back(Artifact{ReadContainerPath(source, source.String())});
      if (artifact.path == "/") source.Reject("an artifact cannot be the whole root");
      if (HoldsText(item)) continue;
      HonourKeys(item, {"source", "destination", "exclude", "service"});
      artifact.host = ReadHost(item);
      if (const Node* exclude = item.Find("exclude")) artifact.exclude = exclude->Strings();
    }
  }

  void ReadVerifier(const Node& table, const fs::path& dir, Step& step) {
    HonourKeys(table, {"timeout_sec", "env", "user", "network_mode", "allowed_hosts", "environment_mode", "environment",
                       "collect"});
    const Node* mode = table.Find("environment_mode");
    const Node* own = table.Find("environment");
    const bool shared = mode != nullptr && mode->OneOf({"shared", "separate"}) == "shared";
    if (shared && own != nullptr) mode->Reject("a shared verifier cannot have an environment of its own");
    if (shared) step.separate.reset();
    if (shared) step.tests_are_in_image = false;
    if (!shared && (mode != nullptr || own != nullptr)) ReadSeparate(own, dir, step);
    ReadPhase(table, step.verifier);
    ReadEnv(table, values_, step.verifier.variables);
    const Node* collect = table.Find("collect");
    for (const Node& item : collect != nullptr ? collect->Items() : std::vector<Node>()) {
      HonourKeys(item, {"command", "service", "timeout_sec", "user"});
      step.collectors.push_back({ReadHost(item), item.Get("command").String(), {.timeout_sec = 60}});
      ReadPhase(item, step.collectors.back().phase);
    }
  }

  void ReadSeparate(const Node* table, const fs::path& dir, Step& step) {
    Host host{dir == task_.dir ? "[verifier]" : fmt::format("[verifier of {}]", step.name)};
    ImageSource source;
    if (fs::exists(dir / "tests/Dockerfile"))
      source = {.dockerfile = dir / "tests/Dockerfile", .context = dir / "tests"};
    if (table != nullptr) {
      ReadContainer(*table, dir / "tests", host, source);
      for (const char* key : {"healthcheck", "mcp_servers", "skills_dir"}) {
        if (const Node* node = table->Find(key))
          node->Reject(fmt::format("'{}' cannot be honoured for a verifier", key));
      }
      if (const Node* cpus = table->Find("cpus"))
        task_.agent_policy.limits.cpus = std::max(task_.agent_policy.limits.cpus, cpus->Number(0.01, 256));
      task_.agent_policy.limits.memory_mb =
          std::max(task_.agent_policy.limits.memory_mb, ReadMegabytes(*table, "memory").value_or(0));
      int64_t& storage_mb = task_.agent_policy.limits.storage_mb;
      storage_mb = std::clamp(ReadMegabytes(*table, "storage").value_or(0), storage_mb, most_storage_mb_);
      ReadEnv(*table, values_, host.variables);
      ReadNetwork(*table, step.verifier.offline);
    }
    if (fs::exists(dir / "tests/docker-compose.yaml"))
      Reject("{}: a verifier's own services cannot be honoured", (dir / "tests/docker-compose.yaml").native());
    step.tests_are_in_image = !source.dockerfile.empty() || !source.reference.empty();
    if (step.tests_are_in_image) {
      task_.image_sources[host.name] = source;
    } else {
      host.name = kMainImage;
      if (host.directory.empty()) host.directory = definition_.hosts.front().directory;
      host.variables.insert(definition_.variables.begin(), definition_.variables.end());
    }
    step.separate = std::move(host);
  }

  const Variables& values_;
  Task& task_;
  Definition& definition_;
  int64_t most_storage_mb_;  // The policy's.
  bool offline_ = false;
  std::string tools_;
};

void ReadSteps(const Node& list, const Node& config, HarborReader& reader, Task& task) {
  if (list.Items().size() > kMaxSteps) list.Reject(fmt::format("more than {} steps", kMaxSteps));
  for (const Node& table : list.Items()) {
    HonourKeys(table, {"name", "min_reward", "artifacts", "agent", "verifier", "healthcheck"});
    Step step{table.Get("name").String()};
    if (!IsPlainRelativePath(step.name) || step.name.find('/') != std::string::npos)
      table.Get("name").Reject("a step's name must be a folder's");
    reader.ReadStep(task.dir / "steps" / step.name, {&config, &table}, step);
    if (const Node* health = table.Find("healthcheck")) step.health = ReadHarborHealth(*health);
    if (const Node* least = table.Find("min_reward")) {
      if (least->children.empty()) step.min_reward[""] = least->Number(-1e300, 1e300);
      for (const Node& item : least->children) step.min_reward[item.key] = item.Number(-1e300, 1e300);
    }
    task.container.value().steps.push_back(std::move(step));
  }
}

}  // namespace

bool IsHarborTask(const fs::path& dir, const Node& config) {
  return config.Find("check") == nullptr && config.Find("format") == nullptr &&
         (fs::exists(dir / "environment") || fs::exists(dir / "tests/test.sh") || config.Find("steps") != nullptr);
}

void ReadHarborTask(const Node& config, const Variables& values, Task& task) {
  HonourKeys(config, {"schema_version", "version", "source", "metadata", "task", "artifacts",
                      "multi_step_reward_strategy", "agent", "verifier", "solution", "environment", "steps"});
  BeginContainerTask(task);
  Definition& definition = task.container.value();
  HarborReader reader(values, task);
  const Node* environment = config.Find("environment");
  reader.ReadEnvironment(environment != nullptr ? *environment : Node{Node::Table(), {}, "environment", config.file});
  if (const Node* solution = config.Find("solution")) {
    HonourKeys(*solution, {"env"});
    ReadEnv(*solution, values, definition.solution_variables);
  }
  if (const Node* strategy = config.Find("multi_step_reward_strategy"))
    definition.last_reward_counts = strategy->OneOf({"mean", "final"}) == "final";
  if (const Node* steps = config.Find("steps")) ReadSteps(*steps, config, reader, task);
  if (definition.steps.empty()) reader.ReadStep(task.dir, {&config}, definition.steps.emplace_back());
  definition.offline = definition.steps.front().agent.offline;
  task.agent_policy.limits.wall_sec = 0;
  for (const Step& step : definition.steps) task.agent_policy.limits.wall_sec += step.agent.timeout_sec;
  task.agent_policy.limits.wall_sec = std::min(task.agent_policy.limits.wall_sec, kMaxSeconds);
  FinishContainerTask(task);
}

}  // namespace proctor::containers
