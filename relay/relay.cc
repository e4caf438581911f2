#include "relay/relay.h"

#include "common/text/text.h"
#include "relay/refusal.h"
#include "relay/replay.h"

namespace proctor {

ServedModel::ServedModel(const ModelSettings& settings, FoundKey found)
    : model(settings.model),
      is_side(settings.is_side),
      key(std::move(found.text)),
      key_source(std::move(found.source)),
      upstream(model.provider == kReplay ? ReplayUpstream(model.name) : ProviderUpstream(settings, key)) {}

const ServedModel& Relay::Find(const std::string& full_name) const {
  for (const ServedModel& served : models) {
    if (full_name.empty() || served.model.FullName() == full_name) return served;
  }
  throw Refusal(400, "model", fmt::format("this relay does not serve {}", Printable(full_name, 200)));
}

}  // namespace proctor
