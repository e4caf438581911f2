#include "common/base/error.h"
#include "controller/cli/commands.h"
#include "controller/model/prices.h"
#include "host-shim/relay_client.h"

namespace proctor {

// It becomes the relay, so that a service manager or `kill` reaches the process that holds the key.
int RelayCommand(const Options& options) {
  if (options.model.model.empty()) Reject("relay needs --model");
  RelaySettings settings = ResolveSettings(options.model);
  if (settings.listen.empty()) settings.listen = "127.0.0.1:8402";
  for (size_t i = 0; i < kDimensions.size(); ++i) {
    settings.caps.*kDimensions.at(i).member = options.model.run_caps.at(i).value_or(kMaxAmount);
  }
  const std::string program = RelayProgram();
  return Check(::execl(program.c_str(), program.c_str(), DumpJson(settings).c_str(), nullptr), "run", program);
}

}  // namespace proctor
