#include "controller/evidence/run_record.h"

#include <fcntl.h>
#include <sys/file.h>

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/host/durable.h"
#include "common/text/encoding.h"
#include "controller/evidence/records.h"
#include "controller/signing/stamp.h"
#include "controller/signing/verify.h"

namespace proctor {

namespace fs = std::filesystem;

RunRecord::RunRecord(fs::path run, SigningKey key, std::string id, Json begin)
    : run_(std::move(run)),
      key_(std::move(key)),
      id_(std::move(id)),
      ledger_(run_, key_, [this](const Json& entry, const std::string& /*hash*/) { Hear(entry); }) {
  begin.update({{"key_sha256", key_.Fingerprint()}, {"proctor_version", kVersion}});
  if (begin.value("witnessed", true)) checkpoint_.emplace(id_);
  Append(Entry("begin", std::move(begin)), /*durable=*/true);
  begun_ = true;
}

// On a network file system, the hold on the folder does not show on other hosts. The ledger does.
void RunRecord::Hear(const Json& entry) {
  if (entry.at("kind") == "trial") comparison_.Add(entry);
  displaced_ = displaced_ || (begun_ && entry["kind"] == "begin" && entry.at("run") == id_);
}

std::string RunRecord::Append(const Json& entry, bool durable) {
  std::string hash;
  Exclusively([&] { hash = AppendWhileExclusive(entry, durable); });
  return hash;
}

std::string RunRecord::AppendWhileExclusive(const Json& entry, bool durable) {
  std::string hash = ledger_.Append(entry, durable);
  if (checkpoint_) checkpoint_->Note(hash);
  return hash;
}

void RunRecord::Exclusively(const std::function<void()>& work) {
  const std::scoped_lock lock(mutex_);
  ledger_.Exclusively([&] {
    if (displaced_) Fail("{}: this run was resumed elsewhere", run_.native());
    work();
  });
}

std::string RunRecord::Attempt(const Task& task, const Trial& trial) {
  Json entry = Entry("attempt", {{"task", task.name}, {"repeat", trial.repeat}, {"mode", trial.mode}});
  if (!trial.executor.is_null()) entry["executor"] = trial.executor;
  return Append(entry, /*durable=*/true);
}

// The entry need not wait for the disk. The folder is there, and names its attempt; the next entry flushes both.
void RunRecord::Commit(RepeatFolder& folder, const Task& task, const Trial& trial, const Json& result,
                       const std::string& attempt) {
  Json entry = Entry("trial", Outline(result));
  entry["manifest_sha256"] = folder.Add(task, trial, result, {{"run", id_}, {"attempt", attempt}}, key_);
  Append(entry, /*durable=*/false);
}

void RunRecord::Recover(const Json& result, const std::string& manifest_sha256) {
  Json entry = Entry("trial", Outline(result));
  entry.update({{"manifest_sha256", manifest_sha256}, {"recovered", true}});
  Append(entry, /*durable=*/false);
}

std::string RunRecord::End(const RunEnding& ending) {
  std::string failure;
  Exclusively([&] {
    ReplaceFile(run_ / kSummaryFile, DumpJson(comparison_.Result(), 1) + "\n");
    Json end = Entry("end", {{"outcome", ending.outcome}, {"stamped", !ending.tsa.empty()}});
    if (ending.spent) end["spent"] = *ending.spent;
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
      ReplaceFile(run_ / StampFile(ledger_.chain().size() + 1), stamp);
      ReplaceFile(run_ / StampSignatureFile(ledger_.chain().size() + 1), key_.Sign(stamp));
    }
    AppendWhileExclusive(end, /*durable=*/true);
  });
  return failure;
}

Json RunRecord::Entry(const char* kind, Json more) const {
  more.update({{"source", "host"}, {"kind", kind}, {"run", id_}, {"at", UtcNow("%FT%TZ")}});
  return more;
}

Fd HoldRunFolder(const fs::path& run, bool alone) {
  Fd folder = Open(run, O_RDONLY | O_DIRECTORY);
  if (::flock(folder.get(), (alone ? LOCK_EX : LOCK_SH) | LOCK_NB) == 0) return folder;
  if (errno == EWOULDBLOCK) Reject("{}: a run is still going there", run.native());
  if (alone) Check(-1, "lock", run.native());
  return folder;
}

fs::path EvidenceDir(const fs::path& run, const std::string& task, int64_t repeat) {
  return run / task / std::to_string(repeat);
}

bool IsReservedName(const std::string& name) {
  return name == kLedgerFile || name == kSummaryFile || name == kPassAtKFile || name == kManifestFile ||
         name == ".holds" || name.starts_with(kDraftPrefix) ||
         (name.starts_with("stamp-") && (name.ends_with(".tsr") || name.ends_with(".sig")));
}

}  // namespace proctor
