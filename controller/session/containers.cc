#include "controller/session/containers.h"

#include "common/base/error.h"

namespace proctor::session {

Containers::Containers(Session& guest, const ContainerOptions& options)
    : handler_(guest, nobody_, /*hold_sec=*/0, early_events_),
      grader_{guest, handler_, options.task, options.time_scale},
      store_(*options.task.prepared, options.store_use),
      driver_(grader_, store_),
      hosts_(driver_, options.task, store_) {
  const containers::Definition& definition = options.task.container.value();
  driver_.store_is_open = !definition.offline;
  hosts_.Start(Json::object());
  for (const containers::Host& host : definition.hosts) {
    if (const Outcome* end = driver_.EndOf(hosts_.SandboxOf(host.name)))
      Fail("the host {} ended as it started: {}", host.name, end->end);
  }
}

Json Containers::Describe() const {
  Json list = Json::array();
  for (const containers::Host& host : grader_.task.container.value().hosts) {
    list.push_back({{"name", host.aliases.empty() ? containers::kMainImage : host.aliases.front()},
                    {"sandbox", hosts_.SandboxOf(host.name)},
                    {"directory", hosts_.DirectoryOf(host)}});
  }
  return list;
}

}  // namespace proctor::session
