#include "controller/run/mode_agents.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/run/mode_models.h"

namespace proctor {
namespace {

constexpr size_t kMaxModes = 16;
constexpr size_t kMaxLabelBytes = 32;

// A label becomes a folder's name, also where capitals do not count.
std::vector<Mode> ReadModes(const std::vector<std::string>& words) {
  if (words.size() > kMaxModes) Reject("--mode: a run can have {} modes", kMaxModes);
  std::vector<Mode> modes;
  std::set<std::string> seen;
  for (const std::string& word : words) {
    const std::string label = word.substr(0, word.find('='));
    const std::string folded = LowerCase(label);
    if (label == word || label.empty() || label.size() > kMaxLabelBytes || label[0] == '-' ||
        folded.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") != std::string::npos) {
      Reject("--mode '{}': expected LABEL=AGENT, with a label of up to {} ASCII letters, digits, '_' and '-'",
             Printable(word, 100), kMaxLabelBytes);
    }
    if (!seen.insert(folded).second) Reject("--mode: the label '{}' is used twice", label);
    modes.push_back({label, NamedAgent(word.substr(label.size() + 1))});
  }
  return modes;
}

bool RunsACommand(const Mode& mode) { return mode.agent.name.starts_with("cmd:"); }

void SetAgentVersion(const RunOptions& options, std::vector<Mode>& modes) {
  const std::vector<std::string> words = options.modes.empty() ? std::vector{options.agent} : options.modes;
  std::set<std::string> names;
  for (size_t i = 0; i < modes.size(); ++i) {
    Agent& agent = modes[i].agent;
    if (!agent.recipe || words[i].find('@') != std::string::npos) continue;
    if (names.insert(agent.name); names.size() > 1)
      Reject("--agent-version cannot tell which agent is meant; write --mode {}={}@VERSION", modes[i].label,
             agent.name);
    agent.recipe->SetVersion(options.agent_version);
  }
  if (names.empty())
    Reject("--agent-version needs one of the agents {}, without @VERSION", Join(AgentRecipeNames(), ", "));
}

void SetModeDir(const std::string& word, std::vector<Mode>& modes) {
  const std::string label = word.substr(0, word.find('='));
  if (word.size() < label.size() + 2) Reject("--mode-agent-dir '{}': expected LABEL=DIR", Printable(word, 100));
  const auto mode = std::ranges::find(modes, label, &Mode::label);
  if (mode == modes.end()) {
    std::vector<std::string> labels;
    std::ranges::transform(modes, std::back_inserter(labels), &Mode::label);
    Reject("--mode-agent-dir: no mode has the label '{}'{}", Printable(label, 100), Suggest(label, labels));
  }
  if (!RunsACommand(*mode)) Reject("--mode-agent-dir {}: the agent '{}' takes no folder", label, mode->agent.name);
  if (!mode->dir.empty()) Reject("--mode-agent-dir: the label '{}' is used twice", label);
  mode->dir = word.substr(label.size() + 1);
}

}  // namespace

std::vector<Mode> ChooseModes(const RunOptions& options) {
  std::vector<Mode> modes =
      options.modes.empty() ? std::vector<Mode>{{"a", NamedAgent(options.agent)}} : ReadModes(options.modes);
  if (!options.agent_version.empty()) SetAgentVersion(options, modes);
  for (const std::string& word : options.mode_agent_dirs) SetModeDir(word, modes);
  for (const Mode& mode : modes) {
    const Agent& agent = mode.agent;
    if ((agent.built_in || agent.recipe) && !options.model.wanted()) Reject("the agent '{}' needs --model", agent.name);
  }
  const auto takes_it = [](const Mode& mode) { return RunsACommand(mode) && mode.dir.empty(); };
  if (!options.agent_dir.empty() && std::ranges::none_of(modes, takes_it))
    Reject("--agent-dir needs --agent-cmd, or a cmd: mode with no folder of its own");
  return modes;
}

void RequireUsableModels(const RunOptions& options, const Plan& plan, const ModelAccess* access) {
  const ModeModels models = AssignModels(options.model, plan);
  for (const Mode& mode : plan.modes) {
    if (!mode.agent.recipe) continue;
    mode.agent.recipe->RequireProviderOf(
        access != nullptr ? access->modes().at(mode.label).at("model").get<Model>().FullName() : models.at(mode.label));
  }
}

StagedFolders StageAgents(const RunOptions& options, Plan& plan, const Backend& backend) {
  std::optional<StagedFolder> shared;
  if (!options.agent_dir.empty()) shared = StageAgentFolder(options.agent_dir, "--agent-dir", Secrets(options, plan));
  StagedFolders folders;
  for (Mode& mode : plan.modes) {
    Agent& agent = mode.agent;
    if (agent.recipe) {
      Fetched fetched = agent.recipe->FetchFor(backend.platform());
      agent.folder = std::move(fetched.folder);
      agent.fetched = std::move(fetched.installed.packages);
    } else if (!mode.dir.empty()) {
      agent.folder = StageAgentFolder(mode.dir, "--mode-agent-dir", Secrets(options, plan));
    } else if (RunsACommand(mode)) {
      agent.folder = shared;
    }
    if (agent.folder) folders.insert(agent.folder->copy);
  }
  return folders;
}

void MakeRoomForAgents(const Plan& plan, Task& task) {
  int64_t memory_mb = 0;
  int64_t processes = 0;
  for (const Mode& mode : plan.modes) {
    const Agent& agent = mode.agent;
    if (agent.folder) task.folders.insert(agent.folder->copy);
    if (!agent.recipe) continue;
    memory_mb = std::max(memory_mb, agent.recipe->memory_mb);
    processes = std::max(processes, agent.recipe->processes);
    task.packages.insert(agent.recipe->packages.begin(), agent.recipe->packages.end());
  }
  task.agent_policy.limits.memory_mb += memory_mb;
  task.agent_policy.limits.processes += processes;
}

Json RecipeRecord(const Agent& agent) {
  if (!agent.recipe) return Json::object();
  return {{"agent_version", agent.recipe->version},
          {"agent_recipe", {{"sha256", agent.recipe->sha256}, {"packages", agent.fetched}}}};
}

}  // namespace proctor
