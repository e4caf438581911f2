// proctor image build, and proctor image iso
#include "backends/image/image.h"

#include <fcntl.h>

#include <cstring>

#include "backends/image/data_iso.h"
#include "backends/image/file_hash.h"
#include "common/base/error.h"
#include "common/host/durable.h"
#include "common/host/table.h"
#include "controller/cli/commands.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

// A file that appears whole or not at all. Making one shows at once whether it can be written.
class OutputFile {
 public:
  explicit OutputFile(const fs::path& path) : path_(path), draft_(DraftFor(path)) {
    std::error_code unreadable;
    if (!path.has_filename() || (fs::exists(path, unreadable) && !fs::is_regular_file(path, unreadable))) {
      Reject("--out {}: expected the name of a file", path.native());
    }
    if (!Fd(::open(draft_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666))) {
      Reject("{}: {}", path.native(), std::strerror(errno));
    }
  }
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() { ::unlink(draft_.c_str()); }

  const fs::path& draft() const { return draft_; }
  void Commit() const { fs::rename(draft_, path_); }

  void CommitCopyOf(const fs::path& source) const {
    fs::copy_file(source, draft_, fs::copy_options::overwrite_existing);
    Commit();
  }

 private:
  fs::path path_;
  fs::path draft_;
};

void PrintFacts(const std::vector<Row>& facts, bool json) {
  Json object;
  for (const Row& fact : facts) object[fact[0]] = fact[1];
  PrintResult(json ? DumpJson(object) + "\n" : FormatTable(facts));
}

}  // namespace

int ImageBuildCommand(const Options& options) {
  std::optional<OutputFile> disk;
  if (!options.out.empty()) disk.emplace(options.out);
  const Image image = EnsureImage({.packages = options.backend.packages, .refresh = options.refresh});
  std::vector<Row> facts = {{"base", image.base}, {"layer", image.layer}};
  if (disk) {
    const fs::path cached = EnsureDisk({.packages = options.backend.packages});
    const std::string list = options.out + ".packages.tsv";
    OutputFile(list).CommitCopyOf(cached.parent_path() / "packages.tsv");
    disk->CommitCopyOf(cached);
    facts.insert(facts.end(), {{"disk", options.out}, {"sha256", HashOfFile(cached)}, {"packages", list}});
  } else if (!options.backend.packages.empty()) {
    fmt::print(stderr, "proctor: trials use this image when --packages or proctor.toml names the same packages\n");
  }
  PrintFacts(facts, options.json);
  return 0;
}

int ImageIsoCommand(const Options& options) {
  DataIsoRequest request{
      .packages = options.backend.packages, .bootstrap = options.bootstrap, .refresh = options.refresh};
  Tree workspace;
  if (!options.tasks.empty()) {
    const std::vector<fs::path> tasks = FindTasks(options.tasks);
    if (tasks.size() != 1) Reject("{}: an ISO is for one task, and this holds {}", options.tasks[0], tasks.size());
    const Task task = LoadTask(tasks[0], RunPolicies("", "", /*trust=*/true));  // No policy is applied.
    request.packages.insert(task.packages.begin(), task.packages.end());
    workspace = StartingWorkspace(task);
    request.workspace = &workspace;
  } else if (request.packages.empty() && !request.bootstrap) {
    Reject("image iso needs a task, --packages or --bootstrap");
  }
  const OutputFile out(options.out);
  const DataIso data_iso = WriteDataIso(request, out.draft());
  out.Commit();
  PrintFacts({{"iso", options.out}, {"sha256", data_iso.sha256}, {"manifest_sha256", data_iso.manifest_sha256}},
             options.json);
  return 0;
}

}  // namespace proctor
