#include "controller/cli/options.h"

#include <algorithm>

#include "common/host/toml_config.h"
#include "common/text/text.h"
#include "controller/model/prices.h"
#include "controller/tasks/task.h"

namespace proctor {
namespace {

// The file may have come with somebody's tasks, so it can neither name a server for the key nor run a command.
void ReadModelOptions(const Node& root, ModelOptions& options, std::vector<std::string>& known) {
  for (const auto& [key, text] : {std::pair{"model", &options.model}, std::pair{"prices", &options.prices_file},
                                  std::pair{"key_file", &options.relay.key_file}}) {
    known.emplace_back(key);
    if (const Node* node = root.Find(key)) *text = node->String();
    if (const char* home = std::getenv("HOME"); home != nullptr && text->starts_with("~/")) text->replace(0, 1, home);
  }
  options.key_file_provider = Split(CanonicalModelName(options.model), '/').at(0);
  for (const auto& [prefix, caps] : {std::pair{"", &options.run_caps}, std::pair{"trial_", &options.trial_caps}}) {
    for (size_t i = 0; i < caps->size(); ++i) {
      std::string& key = known.emplace_back(prefix + std::string(kCapNames.at(i)));
      std::ranges::replace(key, '-', '_');
      const Node* node = root.Find(key);
      if (node != nullptr) caps->at(i) = i == kMoney ? ReadMillionths(*node, kMaxAmount) : node->Integer(0, kMaxAmount);
    }
  }
}

}  // namespace

Options DefaultOptions() {
  constexpr const char* kFile = "proctor.toml";
  Options options;
  if (!std::filesystem::exists(kFile)) return options;
  const Node root = ParseTomlConfig(ReadConfigFile(kFile), kFile);
  root.CheckFormat();
  std::vector<std::string> known = {"format",   "backend", "accel",      "reuse_vm", "saved_state", "data_port",
                                    "packages", "repeat",  "time_scale", "split_vm", "pool"};
  ReadModelOptions(root, options.model, known);
  ReadSweepOptions(root, options, known);
  root.AllowKeys(known);
  if (const Node* node = root.Find("backend")) options.backend.name = node->OneOf({"qemu", "local", "proxmox"});
  if (const Node* node = root.Find("accel")) options.backend.accel = node->OneOf({"auto", "kvm", "tcg"});
  if (const Node* node = root.Find("reuse_vm")) options.backend.reuse = node->Bool();
  if (const Node* node = root.Find("split_vm")) options.split_vm = node->Bool();
  if (const Node* node = root.Find("pool")) options.pool = node->Bool();
  if (const Node* node = root.Find("saved_state")) options.backend.saved_state = node->Bool();
  if (const Node* node = root.Find("data_port")) options.backend.data_port = node->Bool();
  if (const Node* node = root.Find("packages")) options.backend.packages = ReadPackages(*node);
  if (const Node* node = root.Find("repeat")) options.repeat = node->Integer(1, kMaxRepeats);
  if (const Node* node = root.Find("time_scale")) options.time_scale = node->Number(kMinTimeScale, kMaxTimeScale);
  return options;
}

}  // namespace proctor
