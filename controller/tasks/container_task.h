#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/host/tree.h"
#include "controller/tasks/swebench/instance.h"

// A Harbor, Terminal-Bench or SWE-bench task, in Harbor's terms. docs/containers.md describes them.
namespace proctor::containers {

using Variables = std::map<std::string, std::string>;
using Words = std::vector<std::string>;

inline constexpr const char* kMainImage = "main";  // Also of a native task.
inline constexpr const char* kVerifierKind = "verifier";

struct HealthCheck {
  Words argv = {};  // Empty if it is turned off.
  double interval_sec = 5;
  double timeout_sec = 30;
  double start_period_sec = 0;
  double start_interval_sec = 5;
  int64_t retries = 3;
};

// One container. What is not set here is as its image has it.
struct Host {
  std::string name;  // Its image's too, among the task's.
  Words aliases = {};
  std::optional<Words> entrypoint = {};
  std::optional<Words> command = {};
  Variables variables = {};
  std::string directory = {};
  std::string user = {};
  std::optional<HealthCheck> health = {};
  std::map<std::string, std::string> depends_on = {};  // Compose's condition, by host.
  std::map<std::string, std::string> addresses = {};   // Further names for /etc/hosts.
  std::map<std::string, Tree> mounts = {};  // Copies of the task's files, by the folder that they are laid over.
};

struct Artifact {
  std::string path;
  std::string host = {};  // Empty for the agent's.
  Words exclude = {};
};

// An agent's turn, or a verifier's.
struct Phase {
  double timeout_sec = 0;
  std::string user = {};
  Variables variables = {};
  bool offline = false;  // Then the download store is closed too.
};

// A command between the agent and the verifier.
struct Collector {
  std::string host;  // Empty for the agent's.
  std::string line;
  Phase phase;
};

struct Step {
  std::string name = {};
  std::string instruction = {};
  Tree files = {};  // For the working folder.
  Tree tests = {};
  std::optional<Tree> solution = {};
  Phase agent = {};
  Phase verifier = {};
  std::optional<HealthCheck> health = {};
  std::vector<Collector> collectors = {};
  std::vector<Artifact> artifacts = {};
  std::map<std::string, double> min_reward = {};  // The key "" is for the reward as a whole.
  std::optional<Host> separate = {};              // A verifier that gets only the artifacts.
  bool tests_are_in_image = false;
};

struct Definition {
  bool is_terminal_bench = false;
  std::optional<swebench::Instance> swebench = {};
  std::string sha256 = {};       // Of the whole folder.
  std::vector<Host> hosts = {};  // The agent's is first.
  std::vector<Step> steps = {};  // None, if it is only a session's containers.
  Tree files = {};               // For the working folder.
  std::optional<HealthCheck> health = {};
  Variables variables = {};  // For each command in the agent's container.
  Variables solution_variables = {};
  bool last_reward_counts = false;  // And not the mean of all steps'.
  bool offline = false;             // In a session. A step has its own.
};

}  // namespace proctor::containers
