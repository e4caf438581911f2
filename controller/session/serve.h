#pragma once

#include "backends/backend.h"
#include "controller/session/containers.h"

// `proctor session`: the session protocol's public form, which docs/session.md describes.
namespace proctor::session {

// Serves the client on standard input and output until it has gone, and then destroys the machine. No sandbox gets a
// policy that a task could not have under `policies`. After a fault it tells the client, and throws.
void Serve(const BackendOptions& options, const MachineSpec& spec, const RunPolicies& policies,
           const ContainerOptions& containers);

}  // namespace proctor::session
