#include "controller/report/stored.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/host/durable.h"
#include "common/host/real_path.h"
#include "common/text/text.h"
#include "common/values/large_json.h"
#include "controller/evidence/run_record.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxRecordDepth = 160;  // A model's request lies some levels down.

Json ReadRecord(const fs::path& file) try {
  Json record = ReadLargeJsonObject(OpenRegular(file).get(), {.depth = kMaxRecordDepth});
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

// A repeat's folder has a summary too, of all its modes, and it alone has a manifest.
void AddTrialsBelow(const fs::path& dir, int depth, std::vector<StoredTrial>& trials) {
  if (fs::exists(dir / "run-summary.json") && !fs::exists(dir / "manifest.json")) {
    trials.push_back({dir, ReadRecord(dir / "run-summary.json")});
  } else if (depth > 0) {
    for (const fs::path& folder : FoldersIn(dir)) AddTrialsBelow(folder, depth - 1, trials);
  }
}

}  // namespace

std::vector<StoredTrial> ReadTrialsBelow(const fs::path& dir) try {
  std::vector<StoredTrial> trials;
  AddTrialsBelow(dir, 3, trials);
  if (trials.empty()) Reject("{}: no trial here; name a run folder, or RUN/TASK/REPEAT", dir.native());
  return trials;
} catch (const fs::filesystem_error& error) {
  Reject("{}: {}", error.path1().native(), error.code().message());
}

Json StoredTrial::Read(const char* name) const { return ReadRecord(dir / name); }

void StoredTrial::Interpret(const std::function<void()>& work) const try {
  work();
} catch (const Json::exception& error) {
  Reject("{}: its records are malformed: {}", dir.native(), error.what());
}

StoredTrial ReadTrial(const fs::path& dir) {
  if (!fs::exists(dir / "run-summary.json")) Reject("{}: no trial here; name RUN/TASK/REPEAT", dir.native());
  if (!fs::exists(dir / "manifest.json")) return {dir, ReadRecord(dir / "run-summary.json")};
  const std::vector<fs::path> modes = FoldersIn(dir);
  if (modes.size() != 1) Reject("{}: it has {} modes; name the folder of one", dir.native(), modes.size());
  return {modes[0], ReadRecord(modes[0] / "run-summary.json")};
}

std::vector<std::string> RunNames(const std::vector<fs::path>& dirs) {
  std::vector<std::string> paths(dirs.size());
  std::ranges::transform(dirs, paths.begin(), [](const fs::path& dir) { return RealPath(dir).native(); });
  std::vector<std::string> names;
  for (const std::string& path : paths) {
    size_t slash = path.rfind('/');
    const auto is_alike = [&](const std::string& other) {
      return other != path && other.ends_with(path.substr(slash));
    };
    while (slash != 0 && std::ranges::any_of(paths, is_alike)) slash = path.rfind('/', slash - 1);
    names.push_back(path.substr(slash + 1));
  }
  return names;
}

std::vector<StoredRun> ReadRuns(const std::vector<fs::path>& dirs) {
  const std::vector<std::string> names = RunNames(dirs);
  std::vector<StoredRun> runs;
  runs.reserve(dirs.size());
  for (size_t i = 0; i < dirs.size(); ++i) runs.push_back({dirs[i], names[i], FindTrials(dirs[i])});
  return runs;
}

std::string SignatureLine(const std::vector<StoredRun>& runs, const StoredRun& run) {
  return (runs.size() == 1 ? "" : run.name + ": ") + run.verification;
}

}  // namespace proctor
