#pragma once

#include "controller/containers/hosts.h"

namespace proctor::session {

struct ContainerOptions {
  const Task& task;  // Prepared. Unless it has containers, none are started.
  StoreUse store_use;
  double time_scale;
};

// The containers that a session starts with. Their sandboxes become the client's. Their services' commands, and their
// connections to the download store, stay ours.
class Containers {
 public:
  // Returns once all are healthy.
  Containers(Session& guest, const ContainerOptions& options);

  // For "ready", with the default host first.
  Json Describe() const;
  containers::Driver& driver() { return driver_; }

 private:
  Operator nobody_;
  EventRecords early_events_;  // Only the sandboxes' outcomes tell of these.
  EventHandler handler_;
  Grader grader_;
  containers::DownloadStore store_;
  containers::Driver driver_;
  containers::Hosts hosts_;
};

}  // namespace proctor::session
