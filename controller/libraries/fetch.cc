#include "controller/libraries/fetch.h"

#include <fcntl.h>

#include <algorithm>
#include <mutex>

#include "backends/image/cache.h"
#include "backends/image/recipe.h"
#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/host/process.h"
#include "common/text/text.h"
#include "controller/libraries/managers.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr const char* kResolvedFile = "resolved.json";
constexpr size_t kMaxResolvedBytes = size_t{16} << 20;
constexpr double kProgressSec = 2;

// It says which folder these pins led to, so that their dependencies stay as they first were.
fs::path PinsEntry(const FetchRequest& request, const Platform& platform) {
  std::vector<std::string> key = request.pins;
  std::ranges::sort(key);
  if (request.registry == Registry::kPip)
    key.push_back(fmt::format("{} {} {}", platform.python, platform.glibc, platform.is_host));
  return CacheEntry("pins", {}, Join(key, "\n"));
}

std::optional<Fetched> FindFetched(const fs::path& entry) {
  if (!fs::exists(entry / kResolvedFile)) return std::nullopt;
  const Json resolved = ParseJsonObject(ReadUpTo(Open(entry / kResolvedFile, O_RDONLY).get(), kMaxResolvedBytes));
  const std::optional<StagedFolder> folder = FindFetchedFolder(resolved.at("sha256"));
  if (!folder) return std::nullopt;
  MarkUsed(entry);
  return Fetched{*folder, {resolved.at("packages"), resolved.at("with_scripts")}};
}

// The caller holds the cache's lock.
Fetched DownloadPins(const FetchRequest& request, const Platform& platform, const fs::path& entry) {
  const bool pip = request.registry == Registry::kPip;
  fmt::print(stderr, "proctor: fetching {} with {}, once\n", Printable(Join(request.pins, ", "), 200),
             pip ? "pip" : "npm");
  const fs::path draft = NewDraft();
  try {
    const fs::path out = draft / "files";
    fs::create_directory(out);
    Installed installed = pip ? InstallWithPip(request, platform, out) : InstallWithNpm(request, out);
    Fetched fetched{StageFetchedFolder(out), std::move(installed)};
    fs::remove_all(out);
    Json resolved = fetched.Record();
    resolved["with_scripts"] = fetched.installed.with_scripts;
    WriteAll(Open(draft / kResolvedFile, O_WRONLY | O_CREAT, 0666).get(), DumpJson(resolved, 1), kResolvedFile);
    CommitDraft(draft, entry);
    return fetched;
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(draft, ignored);
    throw;
  }
}

}  // namespace

const std::string& FetchRequest::PlaceOf(const std::string& cause) const {
  const std::string words = " " + LowerCase(cause);
  const auto is_named = [&](const std::string& pin) {
    return std::ranges::any_of(std::array{" ", "'"}, [&](const char* before) {
      return words.find(before + LowerCase(pin)) != std::string::npos;
    });
  };
  const auto named = std::ranges::find_if(pins, is_named);
  return places.at(named != pins.end() ? *named : pins.at(0));
}

ManagerRun RunManager(const std::vector<std::string>& argv, std::string (*progress_in)(const std::string&)) {
  const double started = Now();
  double shown_at = started;
  ManagerRun run{.lines = {""}};
  Process process(argv, {.inherit_environment = true});
  run.status = process.Wait([&](const std::string& text) {
    for (const char c : text) {
      if (c != '\n') {
        run.lines.back() += c;
        continue;
      }
      if (const std::string step = progress_in(run.lines.back()); !step.empty() && Now() > shown_at + kProgressSec) {
        shown_at = Now();
        fmt::print(stderr, "  [{:3.0f} s] {}\n", shown_at - started, Printable(step, 100));
      }
      run.lines.emplace_back();
    }
  });
  std::erase(run.lines, "");
  return run;
}

Fetched Fetch(const FetchRequest& request, const Platform& platform) {
  // Many tasks have the same pins, and checking a folder means reading it all.
  static std::mutex mutex;
  static std::map<fs::path, Fetched> known;
  const std::scoped_lock one_thread(mutex);
  const fs::path entry = PinsEntry(request, platform);
  if (known.contains(entry)) return known.at(entry);
  std::optional<Fetched> found = FindFetched(entry);
  if (!found) {
    const Fd lock = LockCache();
    found = FindFetched(entry);
    if (!found) found = DownloadPins(request, platform, entry);
  }
  return known[entry] = *found;
}

}  // namespace proctor
