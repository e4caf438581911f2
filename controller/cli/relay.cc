#include "common/base/error.h"
#include "controller/cli/commands.h"
#include "controller/model/prices.h"
#include "controller/model/servers.h"
#include "relay/client/control.h"

namespace proctor {

// It becomes the relay, so that a service manager or `kill` reaches the process that holds the key.
int RelayCommand(const Options& options) {
  std::vector<std::string> names = options.model.served_models;
  if (names.empty()) names.push_back(options.model.model);  // From proctor.toml.
  if (names.front().empty()) Reject("relay needs --model");
  for (std::string& name : names) name = CanonicalModelName(name);
  RelaySettings settings = options.model.listener;
  settings.models = ResolveModels(options.model, names);
  if (settings.listen.empty()) settings.listen = "127.0.0.1:8402";
  for (size_t i = 0; i < kDimensions.size(); ++i) {
    settings.caps.*kDimensions.at(i).member = options.model.run_caps.at(i).value_or(kMaxAmount);
  }
  const std::string program = RelayProgram();
  return Check(::execl(program.c_str(), program.c_str(), DumpJson(settings).c_str(), nullptr), "run", program);
}

}  // namespace proctor
