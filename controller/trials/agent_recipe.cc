#include "controller/trials/agent_recipe.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/host/toml_config.h"
#include "common/model/api.h"
#include "common/text/encoding.h"
#include "common/text/text.h"
#include "controller/tasks/environment.h"
#include "controller/tasks/pins.h"

namespace proctor {
namespace {

std::filesystem::path AgentRecipesDir() { return InstallPrefix() / "share/proctor/agents"; }

std::string ProblemOfPin(Registry registry, const std::string& pin) {
  return registry == Registry::kPip ? PipPinProblem(pin) : NpmPinProblem(pin);
}

void ReadRecipePackage(const Node& root, AgentRecipe& recipe) {
  const Node* pip = root.Find("pip");
  if ((pip == nullptr) == (root.Find("npm") == nullptr)) root.Reject("a recipe needs either 'pip' or 'npm'");
  recipe.registry = pip != nullptr ? Registry::kPip : Registry::kNpm;
  recipe.package = (pip != nullptr ? *pip : root.Get("npm")).String();
  recipe.SetVersion(root.Get("version").String());
  const Node* with = root.Find("with");
  if (with == nullptr) return;
  for (const Node& pin : with->Items()) {
    if (const std::string problem = ProblemOfPin(recipe.registry, pin.String()); !problem.empty()) pin.Reject(problem);
    recipe.with.push_back(pin.String());
  }
}

}  // namespace

std::string AgentRecipe::Pin() const { return package + (registry == Registry::kPip ? "==" : "@") + version; }

void AgentRecipe::SetVersion(const std::string& wanted) {
  const std::string usual = std::exchange(version, wanted);
  if (ProblemOfPin(registry, Pin()).empty()) return;
  Reject("the agent '{}': '{}' is not an exact version{}", name, Printable(wanted, 100),
         usual.empty() ? "" : ", as " + usual + " is");
}

void AgentRecipe::RequireProviderOf(const std::string& model) const {
  const std::string provider = model.substr(0, model.find('/'));
  // A replay speaks every API, and a provider that does not exist has a message of its own.
  if (FindProvider(provider) == nullptr || std::ranges::count(providers, provider) != 0) return;
  Reject("the agent '{}' cannot use {}: it speaks only the API of {}", name, Printable(model, 100),
         Join(providers, " and "));
}

Fetched AgentRecipe::FetchFor(const Platform& platform) const {
  if (platform.node < node) {
    Reject(
        "the agent '{}' needs Node {} or later in /usr/bin, and the machine has {}; the guest of --backend qemu has "
        "Node {}",
        name, node, platform.node == 0 ? "none" : std::to_string(platform.node), kGuestPlatform.node);
  }
  FetchRequest request{registry, with, {}};
  request.pins.insert(request.pins.begin(), Pin());
  for (const std::string& pin : request.pins) request.places[pin] = fmt::format("the agent '{}'", name);
  return Fetch(request, platform);
}

std::vector<std::string> AgentRecipeNames() {
  std::vector<std::string> names;
  if (!std::filesystem::exists(AgentRecipesDir())) return names;  // As in a guest.
  for (const std::filesystem::directory_entry& item : std::filesystem::directory_iterator(AgentRecipesDir())) {
    if (item.path().extension() == ".toml") names.push_back(item.path().stem());
  }
  std::ranges::sort(names);
  return names;
}

AgentRecipe LoadAgentRecipe(const std::string& name) {
  const std::filesystem::path file = AgentRecipesDir() / (name + ".toml");
  const std::string text = ReadConfigFile(file);
  const Node root = ParseTomlConfig(text, file);
  root.CheckFormat();
  root.AllowKeys({"format", "pip", "npm", "version", "with", "providers", "packages", "node", "memory_mb", "processes",
                  "command", "variables"});
  AgentRecipe recipe;
  recipe.name = name;
  recipe.sha256 = Sha256Hex(text);
  ReadRecipePackage(root, recipe);
  std::vector<std::string> known;
  known.reserve(kProviders.size());
  for (const Provider& provider : kProviders) known.emplace_back(provider.name);
  for (const Node& provider : root.Get("providers").Items()) recipe.providers.push_back(provider.OneOf(known));
  if (const Node* packages = root.Find("packages")) recipe.packages = ReadPackages(*packages);
  if (const Node* node = root.Find("node")) {
    recipe.node = node->Integer(1, 1000);
    recipe.packages.insert("nodejs");
  }
  recipe.memory_mb = root.Get("memory_mb").Integer(0, 65536);
  recipe.processes = root.Get("processes").Integer(0, 4096);
  recipe.command = root.Get("command").String();
  if (const Node* variables = root.Find("variables")) recipe.variables = ReadVariableTable(*variables);
  return recipe;
}

}  // namespace proctor
