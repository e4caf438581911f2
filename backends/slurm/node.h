#pragma once

#include "backends/provider.h"

// What a Slurm job does, and what it and the controller say to each other. Each message has a "type".
//
//   node        hello        NodeHello
//   controller  welcome
//   controller  start        NodeOrder
//   node        started      "session_options", "description"
//   either      frame        "text"
//   controller  fingerprint
//   node        fingerprint  "value"
//   controller  again        "address", "credential": connect once more, and carry a second machine there
//   node        alive        "cpu_wait_sec" since the last; several times a second
//   node        failed       "cause"; its last
//
// The job ends when the connection does.
namespace proctor {

struct NodeHello {
  std::string version;
  std::string node;
  int64_t restarts = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NodeHello, version, node, restarts)

struct NodeOrder {
  std::string backend;
  std::string accel;
  bool saved_state = true;
  std::set<std::string> run_packages;
  std::set<std::string> task_packages;
  int64_t memory_mb = 0;
  int64_t cpus = 0;
  std::string cache;
  std::vector<std::string> folders;
  std::set<std::string> writable;
  std::vector<std::string> images;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NodeOrder, backend, accel, saved_state, run_packages, task_packages, memory_mb, cpus,
                                   cache, folders, writable, images)

inline std::filesystem::path SecretFile(const std::filesystem::path& folder, const std::string& name) {
  return folder / (name + ".secret");
}

// Claims the secret in `file`, connects, and carries one trial's machines until the controller hangs up.
void ServeAsNode(const std::filesystem::path& file, const NodeHello& hello);

}  // namespace proctor
