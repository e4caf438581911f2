#include "controller/evidence/run_record.h"

#include "common/base/encoding.h"
#include "common/base/error.h"
#include "common/base/install.h"
#include "controller/evidence/comparison.h"
#include "controller/evidence/folder.h"
#include "controller/evidence/records.h"
#include "controller/seal/durable.h"
#include "controller/seal/stamp.h"
#include "controller/seal/verify.h"

namespace proctor {

namespace fs = std::filesystem;

RunRecord::RunRecord(fs::path run, SigningKey key, const Json& plan)
    : run_(std::move(run)), key_(std::move(key)), ledger_(run_, key_), id_(RandomHex(8)) {
  ledger_.Append(Entry("begin", {{"plan", plan}, {"key_sha256", key_.Fingerprint()}, {"proctor_version", kVersion}}));
}

void RunRecord::Attempt(const Task& task, const Trial& trial) {
  attempt_ = ledger_.Append(Entry("attempt", {{"task", task.name}, {"repeat", trial.repeat}, {"mode", trial.mode}}));
}

fs::path RunRecord::Commit(const Task& task, const std::vector<Trial>& trials) {
  const Trial& trial = trials.back();
  fs::path dir = EvidenceDir(run_, task, trial.repeat);
  Json entry = Outline(task, trial);
  entry["manifest_sha256"] = CommitEvidence(dir, task, trials, {{"run", id_}, {"attempt", attempt_}}, key_);
  ledger_.Append(Entry("trial", std::move(entry)));
  return dir;
}

std::string RunRecord::End(const RunEnding& ending) {
  std::string failure;
  ledger_.Exclusively([&] {
    std::vector<Json> trials = ledger_.chain().entries;
    std::erase_if(trials, [](const Json& entry) { return entry.at("kind") != "trial"; });
    ReplaceFile(run_ / kSummaryFile, DumpJson(Compare(trials), 1) + "\n");
    Json end = Entry("end", {{"outcome", ending.outcome}, {"stamped", !ending.tsa.empty()}});
    end["files"][kSummaryFile] = Listing(run_ / kSummaryFile);
    for (const fs::path& file : ending.files) {
      Flush(file);
      end["files"][file.filename()] = Listing(file);
    }
    // The entry promises a stamp of itself, so that one cannot be removed unseen. So the stamp is stored first.
    std::string stamp;
    try {
      if (!ending.tsa.empty()) stamp = RequestStamp(ending.tsa, Sha256Hex(ledger_.chain().Draft(end, key_)));
    } catch (const std::exception& error) {
      failure = error.what();
      end["stamped"] = false;
    }
    if (!stamp.empty()) {
      ReplaceFile(run_ / StampFile(ledger_.chain().entries.size() + 1), stamp);
      ReplaceFile(run_ / StampSignatureFile(ledger_.chain().entries.size() + 1), key_.Sign(stamp));
    }
    ledger_.Append(end);
  });
  return failure;
}

Json RunRecord::Entry(const char* kind, Json more) const {
  more.update({{"source", "host"}, {"kind", kind}, {"run", id_}, {"at", UtcNow("%FT%TZ")}});
  return more;
}

fs::path EvidenceDir(const fs::path& run, const Task& task, int64_t repeat) {
  return run / task.name / std::to_string(repeat);
}

bool IsReservedName(const std::string& name) {
  return name == kLedgerFile || name == kSummaryFile || name == kPassAtKFile || name == kManifestFile ||
         name == ".holds" || name.starts_with(kDraftPrefix) ||
         (name.starts_with("stamp-") && (name.ends_with(".tsr") || name.ends_with(".sig")));
}

}  // namespace proctor
