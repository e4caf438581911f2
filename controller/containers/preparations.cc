#include "controller/containers/preparations.h"

#include "backends/image/cache.h"
#include "common/base/error.h"
#include "common/host/durable.h"
#include "common/text/encoding.h"
#include "common/text/text.h"
#include "controller/containers/download_store.h"

namespace proctor::containers {
namespace {

namespace fs = std::filesystem;

constexpr int kPreparedFormat = 1;
constexpr size_t kMaxPreparedBytes = size_t{256} << 20;

fs::path PreparedDir() { return CacheDir() / "prepared"; }

std::vector<fs::path> FilesIn(const fs::path& dir) {
  std::vector<fs::path> files;
  if (fs::exists(dir)) files.assign(fs::directory_iterator(dir), fs::directory_iterator());
  std::erase_if(files, [](const fs::path& file) { return file.filename().native().starts_with('.'); });
  std::ranges::sort(files);
  return files;
}

Prepared ReadPreparation(const fs::path& file) try {
  const std::string text = ReadRegular(file, kMaxPreparedBytes);
  const Json record = ParseJsonObject(text);
  if (record.at("format") != kPreparedFormat) Fail("it is from a newer release");
  auto prepared = record.get<Prepared>();
  prepared.sha256 = Sha256Hex(text);
  return prepared;
} catch (const std::exception& error) {
  Reject("{}: {}; remove it, and prepare its task again", file.native(), error.what());
}

int64_t IdleDays(const fs::path& file) {
  return std::chrono::duration_cast<std::chrono::days>(fs::file_time_type::clock::now() - fs::last_write_time(file))
      .count();
}

}  // namespace

std::optional<Prepared> FindPreparation(const Task& task) {
  const fs::path file = PreparedDir() / (task.Sha256() + ".json");
  if (!fs::exists(file)) return std::nullopt;
  Prepared prepared = ReadPreparation(file);
  const auto is_there = [](const Download& download) { return fs::exists(DownloadsDir() / download.sha256); };
  if (!std::ranges::all_of(prepared.images, [](const auto& image) { return IsWhole(image.second); }) ||
      !std::ranges::all_of(prepared.downloads, is_there)) {
    return std::nullopt;
  }
  MarkUsed(file);
  return prepared;
}

void SavePreparation(const Task& task, const Prepared& prepared) {
  for (const Download& download : prepared.downloads) Flush(DownloadsDir() / download.sha256);
  Json record = prepared;
  record["format"] = kPreparedFormat;
  fs::create_directories(PreparedDir());
  ReplaceFile(PreparedDir() / (task.Sha256() + ".json"), DumpJson(record));
}

void UsePreparation(Task& task) {
  if (task.image_sources.empty()) return;
  std::optional<Prepared> prepared = FindPreparation(task);
  if (!prepared)
    Reject("{}: it is not prepared, or has changed since. Run: proctor prepare {}", task.dir.native(),
           ShellWord(task.dir));
  task.prepared = std::make_shared<const Prepared>(std::move(*prepared));
}

std::vector<CachedImage> ListCachedImages() {
  std::vector<CachedImage> images;
  for (const fs::path& file : FilesIn(RootImagesDir())) images.push_back({file.filename(), fs::file_size(file)});
  for (const fs::path& file : FilesIn(PreparedDir())) {
    const Prepared prepared = ReadPreparation(file);
    for (const auto& item : prepared.images) {
      const auto image = std::ranges::lower_bound(images, item.second.sha256, {}, &CachedImage::sha256);
      if (image == images.end() || image->sha256 != item.second.sha256) continue;
      image->idle_days = image->tasks.empty() ? IdleDays(file) : std::min(image->idle_days, IdleDays(file));
      image->tasks.insert(prepared.task);
    }
  }
  return images;
}

uintmax_t PruneCache(int64_t days) {
  const Fd lock = LockCache();
  std::set<std::string> needed;
  for (const fs::path& file : FilesIn(PreparedDir())) {
    if (IdleDays(file) >= days) {
      fs::remove(file);
      continue;
    }
    const Prepared prepared = ReadPreparation(file);
    for (const auto& image : prepared.images) needed.insert(image.second.sha256);
    for (const Download& download : prepared.downloads) needed.insert(download.sha256);
  }
  uintmax_t freed = 0;
  for (const fs::path& dir : {RootImagesDir(), DownloadsDir()}) {
    for (const fs::path& file : FilesIn(dir)) {
      if (needed.contains(file.filename())) continue;
      freed += fs::file_size(file);
      fs::remove(file);
      fs::remove(dir / fmt::format(".{}.sha256", file.filename().native()));  // HashOfFile()'s note.
    }
  }
  fs::remove_all(CacheDir() / "built");
  ForgetBaseImages();
  return freed;
}

}  // namespace proctor::containers
