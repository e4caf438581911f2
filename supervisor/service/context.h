#pragma once

#include <memory>

#include "supervisor/service/event_loop.h"
#include "supervisor/service/policy/compiled_policy.h"

namespace proctor::supervisor::service {

// What every part of the service shares.
struct Context {
  RootClient root;
  std::optional<Policy> honeynet_policy;
  std::vector<Fd> statuses;  // The /proc status of both halves.
  Fd data_iso;
  EventLoop loop{root};  // Last, because its jobs use the rest.

  std::shared_ptr<const CompiledPolicy> Compile(Policy policy) const {
    return std::make_shared<CompiledPolicy>(std::move(policy), root.machine());
  }
};

}  // namespace proctor::supervisor::service
