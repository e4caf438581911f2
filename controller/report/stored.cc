#include "controller/report/stored.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"
#include "controller/evidence/run_record.h"
#include "controller/seal/durable.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxRecordBytes = size_t{1} << 30;
constexpr size_t kMaxRecordDepth = 160;  // A model's request lies some levels down.

Json ReadRecord(const fs::path& file) try {
  Json record = ParseJsonObject(ReadRegular(file, kMaxRecordBytes), {.depth = kMaxRecordDepth});
  if (record.value("format", Json()) != 1) Fail("it is not of format 1, which this Proctor reads");
  return record;
} catch (const std::exception& error) {
  Reject("{}: {}", file.native(), error.what());
}

std::vector<fs::path> FoldersIn(const fs::path& dir) {
  std::vector<fs::path> folders;
  for (const fs::directory_entry& item : fs::directory_iterator(dir)) {
    if (item.is_directory() && !item.is_symlink() && !IsReservedName(item.path().filename())) folders.push_back(item);
  }
  std::ranges::sort(folders, {}, NaturalKey);
  return folders;
}

std::vector<std::string> ModeOrder(const fs::path& run) {
  std::vector<std::string> order;
  try {
    const Json summary = ReadRecord(run / kSummaryFile);
    for (const Json& mode : summary.at("modes")) order.push_back(mode.at("mode"));
  } catch (const std::exception&) {
    // A killed run has no summary. The labels' own order will do.
  }
  return order;
}

}  // namespace

Json StoredTrial::Read(const char* name) const { return ReadRecord(dir / name); }

std::vector<StoredTrial> FindTrials(const fs::path& run) try {
  const std::vector<std::string> order = ModeOrder(run);
  std::vector<StoredTrial> trials;
  for (const fs::path& task : FoldersIn(run)) {
    for (const fs::path& repeat : FoldersIn(task)) {
      std::vector<fs::path> modes = FoldersIn(repeat);
      std::ranges::stable_sort(modes, {}, [&](const fs::path& mode) {
        return std::ranges::find(order, mode.filename().native()) - order.begin();
      });
      for (const fs::path& mode : modes) {
        if (fs::exists(mode / "run-summary.json")) trials.push_back({mode, ReadRecord(mode / "run-summary.json")});
      }
    }
  }
  if (trials.empty()) Reject("{}: no trials here; a run folder holds <task>/<repeat>/<mode>/", run.native());
  return trials;
} catch (const fs::filesystem_error& error) {
  Reject("{}: {}", error.path1().native(), error.code().message());
}

}  // namespace proctor
