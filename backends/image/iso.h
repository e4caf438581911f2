#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "common/wire/tree_stream.h"

namespace proctor {

struct IsoEntry {
  EntryKind kind = EntryKind::kDirectory;
  std::string_view data = {};       // A file's bytes or a link's target.
  std::filesystem::path file = {};  // In place of a file's bytes.
};

// Writes ISO 9660 with Rock Ridge to `out`. It holds no time, owner or mode of this machine's, so the same entries give
// the same bytes. Missing parents are added. Returns its SHA-256.
std::string WriteIso(const std::map<std::string, IsoEntry>& entries, const char* label, int out);

}  // namespace proctor
