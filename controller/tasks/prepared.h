#pragma once

#include <array>

#include "backends/image/root_image.h"
#include "common/wire/store.h"

namespace proctor::containers {

// Where a verifier runs, from the strongest to the weakest.
inline constexpr const char* kNetworkView = "network";
inline constexpr const char* kCleanView = "clean";
inline constexpr const char* kCopyView = "copy";
inline constexpr const char* kSharedView = "shared";
inline constexpr std::array kViews = {kNetworkView, kCleanView, kCopyView, kSharedView};
// As in Harbor, with nothing put back. No score comes from it.
inline constexpr const char* kUnguardedView = "unguarded";

// What the solution and the verifier do to the image. Paths are relative to the root.
struct KnownChanges {
  std::map<std::string, std::string> paths;  // What each must be, or nothing if an agent is free there.
  std::set<std::string> folders;             // New ones of the solution's, in which an agent is free.
  std::set<std::string> made;                // By the verifier alone.
  std::set<std::string> modules;             // That Python can import.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KnownChanges, paths, folders, made, modules)

// What `proctor prepare` found out about a task.
struct Prepared {
  std::string task;
  std::vector<StandIn> stand_ins;
  std::map<std::string, RootImage> images;
  std::string view;
  std::string problem;  // Why the task is unsound.
  KnownChanges known;
  Upstreams hosts;  // Those that the operator named.
  std::vector<Download> downloads;
  std::set<std::string> canary_places;  // Of a SWE-bench task: where a canary is run, and does no harm.

  std::string sha256 = {};  // Of the record.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Prepared, task, stand_ins, images, view, problem, known, hosts, downloads,
                                   canary_places)

}  // namespace proctor::containers
