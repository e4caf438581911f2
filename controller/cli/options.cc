#include "controller/cli/options.h"

#include "controller/tasks/toml_config.h"

namespace proctor {

Options DefaultOptions() {
  constexpr const char* kFile = "proctor.toml";
  Options options;
  if (!std::filesystem::exists(kFile)) return options;
  const Node root = ParseTomlConfig(ReadConfigFile(kFile), kFile);
  root.CheckFormat();
  root.AllowKeys({"format", "backend", "accel", "reuse_vm", "packages", "repeat", "time_scale"});
  if (const Node* node = root.Find("backend")) options.backend.name = node->OneOf({"qemu", "local"});
  if (const Node* node = root.Find("accel")) options.backend.accel = node->OneOf({"auto", "kvm", "tcg"});
  if (const Node* node = root.Find("reuse_vm")) options.backend.reuse = node->Bool();
  if (const Node* node = root.Find("packages")) options.backend.packages = ReadPackages(*node);
  if (const Node* node = root.Find("repeat")) options.repeat = node->Integer(1, kMaxRepeats);
  if (const Node* node = root.Find("time_scale")) options.time_scale = node->Number(kMinTimeScale, kMaxTimeScale);
  return options;
}

}  // namespace proctor
