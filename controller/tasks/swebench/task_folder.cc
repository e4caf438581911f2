#include "common/base/error.h"
#include "common/text/text.h"
#include "common/values/cases.h"
#include "controller/tasks/container_files.h"
#include "controller/tasks/environment.h"
#include "controller/tasks/swebench/log_parsers.h"

namespace proctor::containers {
namespace {

constexpr double kEvalTimeoutSec = 1800;  // The harness's.

std::string HiddenText(const Tree& tests, const char* name, const Task& task) {
  const std::string file = task.dir / "tests" / name;
  if (!tests.contains(name) || !tests.at(name).IsFile()) Reject("{}: there is no such file", file);
  RequireUtf8(tests.at(name).data(), file);
  return std::string(StripBom(tests.at(name).data()));
}

void ReadHiddenTests(Task& task, swebench::Instance& instance) {
  const Tree tests = LoadPart(task.dir / "tests").value_or(Tree());
  try {
    instance.script = swebench::ReadEvalScript(HiddenText(tests, swebench::kScriptFile, task));
  } catch (const std::invalid_argument& error) {
    Reject("{}: {}", (task.dir / "tests" / swebench::kScriptFile).native(), error.what());
  }
  const Node lists =
      ParseJsonConfig(HiddenText(tests, swebench::kListsFile, task), task.dir / "tests" / swebench::kListsFile);
  lists.AllowKeys({"FAIL_TO_PASS", "PASS_TO_PASS"});
  TaskCheck& check = task.checks.at(0) = {.plan = {.kind = "command"}, .cases = {"all tests"}};
  check.tests.as_one = true;
  Words& names = check.tests.names = lists.Get("FAIL_TO_PASS").Strings();
  instance.fail_to_pass = names.size();
  std::ranges::move(lists.Get("PASS_TO_PASS").Strings(), std::back_inserter(names));
  if (names.empty() || names.size() > kMaxCases) lists.Reject(fmt::format("it must name 1 to {} tests", kMaxCases));
}

}  // namespace

void ReadSweBenchTask(const Node& config, Task& task) {
  config.CheckFormat();
  config.AllowKeys({"format", "metadata", "agent", "environment", "swebench"});
  BeginContainerTask(task);
  Definition& definition = task.container.value();
  Limits& limits = task.agent_policy.limits;
  Host& host = definition.hosts.front();
  host.directory = swebench::kRepositoryDir;
  host.entrypoint = Words();  // Nothing of the image's has to run.

  const Node& environment = config.Get("environment");
  environment.AllowKeys({"image", "memory_mb", "cpus", "processes"});
  task.image_sources[kMainImage].reference = environment.Get("image").String();
  ReadLimits(environment, limits);
  if (const Node* agent = config.Find("agent")) {
    agent->AllowKeys({"timeout_sec", "variables"});
    if (const Node* timeout = agent->Find("timeout_sec")) limits.wall_sec = timeout->Number(0.01, kMaxSeconds);
    if (const Node* variables = agent->Find("variables")) definition.variables = ReadVariableTable(*variables);
  }

  const Node& table = config.Get("swebench");
  table.AllowKeys({"log_parser", "timeout_sec"});
  swebench::Instance& instance = definition.swebench.emplace();
  instance.log_parser = table.Get("log_parser").OneOf(swebench::LogParserNames());
  ReadHiddenTests(task, instance);

  Step& step = definition.steps.emplace_back();
  step.instruction = ReadConfigFile(task.dir / "instruction.md");
  step.agent.timeout_sec = limits.wall_sec;
  const Node* timeout = table.Find("timeout_sec");
  step.verifier.timeout_sec = timeout != nullptr ? timeout->Number(0.01, kMaxSeconds) : kEvalTimeoutSec;
  step.separate = host;
  step.artifacts = {{.path = swebench::kRepositoryDir, .exclude = {".git", "__pycache__", ".pytest_cache"}}};
  step.solution = LoadPart(task.dir / "solution");
  if (step.solution && !step.solution->contains(swebench::kPatchFile))
    Reject("{}: there is no {}", (task.dir / "solution").native(), swebench::kPatchFile);
  FinishContainerTask(task);
}

}  // namespace proctor::containers
