#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "backends/image/staged_folder.h"

// An ISO 9660 file of data for a guest. It never holds a hidden test or a solution. docs/images.md has its layout.
namespace proctor {

struct DataIsoRequest {
  std::set<std::string> packages = {};
  const Tree* workspace = nullptr;
  StagedFolders folders = {};                   // The guest copies them into kDataIsoAgentDir.
  std::set<std::filesystem::path> images = {};  // Of RootImage::File().
  bool bootstrap = false;                       // For cloud-init in a stock image.
  bool refresh = false;                         // Ask the mirror for newer packages.
};

struct DataIso {
  std::filesystem::path iso;
  std::string sha256;
  // For the SessionOptions of the machine that has it in its drive.
  std::string manifest_sha256;
  DataIsoFiles files;
};

// The same request and package cache give the same bytes.
DataIso WriteDataIso(const DataIsoRequest& request, const std::filesystem::path& out);
// The same, in the cache, for a trial: of the workspace it takes only the files that fit, since the rest can go by the
// channel. Any thread may call it.
DataIso EnsureDataIso(const DataIsoRequest& request);

}  // namespace proctor
