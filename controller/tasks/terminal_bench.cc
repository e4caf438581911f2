#include "common/base/error.h"
#include "common/host/durable.h"
#include "common/host/yaml_config.h"
#include "common/text/text.h"
#include "controller/tasks/container_files.h"

namespace proctor::containers {
namespace {

TreeEntry ReadScript(const std::filesystem::path& file) try {
  return {EntryKind::kExecutable, ReadRegular(file, kMaxTreeBytes)};
} catch (const std::runtime_error& error) {
  Reject("{}: {}", file.native(), error.what());
}

// Those that its harness sets for a compose file.
Variables WithHarnessVariables(Variables values) {
  values.insert({{"T_BENCH_TASK_DOCKER_CLIENT_IMAGE_NAME", "client"},
                 {"T_BENCH_TASK_DOCKER_CLIENT_CONTAINER_NAME", "client"},
                 {"T_BENCH_TASK_DOCKER_NAME_PREFIX", "task"},
                 {"T_BENCH_TASK_LOGS_PATH", kHarnessLogs},
                 {"T_BENCH_TASK_AGENT_LOGS_PATH", kHarnessLogs},
                 {"T_BENCH_CONTAINER_LOGS_PATH", "/logs"},
                 {"T_BENCH_CONTAINER_AGENT_LOGS_PATH", "/agent-logs"},
                 {"T_BENCH_TEST_DIR", "/tests"}});
  return values;
}

}  // namespace

void ReadTerminalBenchTask(const Variables& values, Task& task) {
  task.config = ReadConfigFile(task.dir / "task.yaml");
  const Node root = ParseYamlConfig(task.config, task.dir / "task.yaml");
  // Like its harness, this takes any other key for a remark.
  if (const Node* parser = root.Find("parser_name"); parser != nullptr && parser->String() != "pytest")
    parser->Reject(fmt::format("the 'parser_name' {} cannot be honoured", Printable(parser->String(), 100)));
  if (const Node* same = root.Find("run_tests_in_same_shell"); same != nullptr && LowerCase(same->String()) != "false")
    same->Reject("'run_tests_in_same_shell' cannot be honoured: an agent has no shell that outlives it");
  const auto seconds = [&](const char* key, double usual) {
    const Node* node = root.Find(key);
    return node != nullptr ? ReadYamlNumber(*node, 0.01, kMaxSeconds) : usual;
  };
  BeginContainerTask(task);
  Definition& definition = task.container.value();
  definition.is_terminal_bench = true;
  Step& step = definition.steps.emplace_back();
  step.instruction = root.Get("instruction").String();
  step.agent.timeout_sec = task.agent_policy.limits.wall_sec = seconds("max_agent_timeout_sec", 360);
  step.verifier = {.timeout_sec = seconds("max_test_timeout_sec", 60), .variables = {{"TEST_DIR", "/tests"}}};
  step.tests = LoadPart(task.dir / "tests").value_or(Tree());
  step.tests["run-tests.sh"] = ReadScript(task.dir / "run-tests.sh");
  if (std::filesystem::exists(task.dir / "solution.sh"))
    step.solution = {{"solution.sh", ReadScript(task.dir / "solution.sh")}};
  const std::filesystem::path compose = task.dir / "docker-compose.yaml";
  ReadCompose(compose, "client", WithHarnessVariables(values), task);
  if (!task.image_sources.contains(kMainImage)) Reject("{}: there is no service 'client'", compose.native());
  FinishContainerTask(task);
}

}  // namespace proctor::containers
