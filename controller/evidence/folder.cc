#include "controller/evidence/folder.h"

#include <fcntl.h>

#include "common/base/encoding.h"
#include "common/base/error.h"
#include "common/base/fd.h"
#include "controller/evidence/bundle.h"
#include "controller/evidence/provenance.h"
#include "controller/evidence/records.h"
#include "controller/seal/durable.h"
#include "controller/seal/verify.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

void WriteCases(const Task& task, const Trial& trial, const std::function<void(std::string_view)>& write) {
  std::string pending = R"("cases": [)";
  const char* separator = "\n";
  VisitCases(task, trial, [&](const Json& item) {
    pending += std::exchange(separator, ",\n") + DumpJson(item);
    if (pending.size() > 65536) write(std::exchange(pending, ""));
  });
  write(pending + "\n]");
}

class Draft {
 public:
  explicit Draft(const fs::path& dir) : dir_(dir), path_(DraftFor(dir)) {
    fs::remove_all(path_);
    fs::create_directories(path_);
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  // `trials` are those that the record is about, in its order.
  void Add(const std::string& name, Json record, const Task& task, const std::vector<const Trial*>& trials = {}) {
    record["format"] = kEvidenceFormat;
    fs::create_directory((path_ / name).parent_path());
    const Fd file = Open(path_ / name, O_WRONLY | O_CREAT | O_EXCL, 0666);
    const auto write = [&](std::string_view bytes) { WriteAll(file.get(), bytes, (dir_ / name).native()); };
    const std::string text = DumpJson(record, 1) + "\n";
    std::string_view rest = text;
    for (size_t i = 0; i < trials.size() && name.ends_with("independent-tests.json"); ++i) {
      constexpr std::string_view kGap = R"("cases": null)";  // No string can hold these quotes unescaped.
      write(rest.substr(0, rest.find(kGap)));
      rest.remove_prefix(rest.find(kGap) + kGap.size());
      WriteCases(task, *trials[i], write);
    }
    write(rest);
    Check(::fsync(file.get()), "flush", (dir_ / name).native());
    listing_[name] = Listing(path_ / name);
  }

  std::string Commit(Json manifest, const SigningKey& key, bool replaces) {
    manifest.update({{"format", kEvidenceFormat}, {"files", listing_}, {"key_sha256", key.Fingerprint()}});
    const std::string text = DumpJson(manifest, 1) + "\n";
    for (const auto& [name, bytes] :
         {std::pair{kManifestFile, text}, std::pair{kManifestSignatureFile, key.Sign(text)}}) {
      WriteAll(Open(path_ / name, O_WRONLY | O_CREAT | O_EXCL, 0666).get(), bytes, (dir_ / name).native());
      Flush(path_ / name);
    }
    for (const fs::directory_entry& item : fs::directory_iterator(path_)) {
      if (item.is_directory()) Flush(item);
    }
    Flush(path_);
    replaces ? SwapFolders(path_, dir_) : fs::rename(path_, dir_);  // That fails if another run got there first.
    Flush(dir_.parent_path());
    Flush(dir_.parent_path().parent_path());
    return Sha256Hex(text);
  }

 private:
  fs::path dir_;
  fs::path path_;
  Json listing_;
};

}  // namespace

Json Listing(const fs::path& file) {
  return {{"sha256", Sha256HexOfFile(Open(file, O_RDONLY).get())}, {"bytes", fs::file_size(file)}};
}

std::string CommitEvidence(const fs::path& dir, const Task& task, const std::vector<Trial>& trials, Json manifest,
                           const SigningKey& key) try {
  Draft draft(dir);
  const Json heading = {{"source", "host"}, {"task", task.name}, {"repeat", trials.at(0).repeat}};
  std::map<std::string, Json> artifacts;
  std::vector<const Trial*> by_label;
  for (const Trial& trial : trials) {
    by_label.push_back(&trial);
    for (auto& [name, record] : TrialRecords(task, trial)) {
      draft.Add(trial.mode + "/" + name, record, task, {&trial});
      artifacts.try_emplace(name, heading).first->second["modes"][trial.mode] = std::move(record);
    }
    manifest["modes"][trial.mode] = Provenance(task, trial);
    const Json bundle = Bundle(task, trial);
    draft.Add(trial.mode + "/bundle.json", bundle, task);
    draft.Add(fmt::format("mode-{}-bundle.json", trial.mode), bundle, task);
  }
  std::ranges::sort(by_label, {}, &Trial::mode);
  for (auto& [name, artifact] : artifacts) draft.Add(name, std::move(artifact), task, by_label);
  manifest.update(heading);
  return draft.Commit(std::move(manifest), key, /*replaces=*/trials.size() > 1);
} catch (const std::system_error& error) {
  Fail("{}: cannot store the evidence of mode {}: {}. Earlier trials are kept", dir.native(), trials.back().mode,
       error.code().message());
}

}  // namespace proctor
