#include "controller/evidence/folder.h"

#include <fcntl.h>

#include "common/base/encoding.h"
#include "common/base/error.h"
#include "common/base/fd.h"
#include "controller/evidence/records.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

void Flush(const fs::path& dir) { Check(::fsync(Open(dir, O_RDONLY).get()), "flush", dir.native()); }

class Draft {
 public:
  explicit Draft(const fs::path& dir) : dir_(dir), path_(dir.parent_path() / fmt::format(".partial-{}", ::getpid())) {
    fs::remove_all(path_);
    fs::create_directories(path_);
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  void Add(const std::string& name, Json record) {
    record["format"] = kEvidenceFormat;
    const std::string text = DumpJson(record, 1) + "\n";
    fs::create_directory((path_ / name).parent_path());
    const Fd file = Open(path_ / name, O_WRONLY | O_CREAT | O_EXCL, 0666);
    WriteAll(file.get(), text, (dir_ / name).native());
    Check(::fsync(file.get()), "flush", (dir_ / name).native());
    listing_[name] = {{"sha256", Sha256Hex(text)}, {"bytes", text.size()}};
  }

  void Commit(Json manifest) {
    manifest["files"] = listing_;
    Add("manifest.json", std::move(manifest));
    for (const fs::directory_entry& item : fs::directory_iterator(path_)) {
      if (item.is_directory()) Flush(item);
    }
    Flush(path_);
    fs::rename(path_, dir_);  // Fails if another run got there first.
    Flush(dir_.parent_path());
  }

 private:
  fs::path dir_;
  fs::path path_;
  Json listing_;
};

}  // namespace

void CommitEvidence(const fs::path& dir, const Task& task, const std::vector<Trial>& trials) {
  Draft draft(dir);
  const Json heading = {{"source", "host"}, {"task", task.name}, {"repeat", trials.at(0).repeat}};
  std::map<std::string, Json> artifacts;
  for (const Trial& trial : trials) {
    for (auto& [name, record] : TrialRecords(task, trial)) {
      draft.Add(trial.mode + "/" + name, record);
      artifacts.try_emplace(name, heading).first->second["modes"][trial.mode] = std::move(record);
    }
    const Json bundle = Bundle(task, trial);
    draft.Add(trial.mode + "/bundle.json", bundle);
    draft.Add(fmt::format("mode-{}-bundle.json", trial.mode), bundle);
  }
  for (auto& [name, artifact] : artifacts) draft.Add(name, std::move(artifact));
  draft.Commit(heading);
}

}  // namespace proctor
