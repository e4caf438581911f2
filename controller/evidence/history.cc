#include "controller/evidence/history.h"

#include <fcntl.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/host/durable.h"
#include "common/text/encoding.h"
#include "controller/signing/verify.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

void AddTrial(PastRun& past, const Json& trial) {
  const PastResult result(trial);
  past.results.insert_or_assign(fmt::format("{}/{}", FolderOf(trial), trial.at("mode").get<std::string>()), result);
  if (!result.is_error && !trial.contains("recovered")) past.confirmed = past.confirmed + result.used;
}

std::vector<fs::path> EntriesOf(const fs::path& dir) {
  if (!fs::is_directory(fs::symlink_status(dir))) return {};
  return {fs::directory_iterator(dir), fs::directory_iterator()};
}

bool IsDraft(const fs::path& path) { return path.filename().native().starts_with(kDraftPrefix); }

// Empty if there is none.
std::string ManifestIn(const fs::path& dir) {
  return fs::is_regular_file(dir / kManifestFile) ? ReadRegular(dir / kManifestFile, kMaxSignedBytes) : "";
}

}  // namespace

PastResult::PastResult(const Json& trial)
    : is_error(trial.at("status") == "error"), ran(trial.at("figures").at("counted") == true) {
  const Json& figures = trial["figures"];
  used = {figures.at("turns"), figures.at("input_tokens"), figures.at("output_tokens"), figures.at("micro_usd")};
}

Amounts PastRun::Billed() const {
  Amounts billed;
  for (const auto& item : results) billed = billed + item.second.used;
  return billed;
}

History::History(fs::path run, const PublicKey& key) : run_(std::move(run)) {
  if (!fs::exists(run_ / kLedgerFile)) return;
  Chain chain(key, [this](const Json& entry, const std::string& hash) { Hear(entry, hash); });
  try {
    chain.AcceptFile(Open(run_ / kLedgerFile, O_RDONLY).get());
  } catch (const BrokenChain& broken) {
    Reject("cannot resume: {}:{}: {}", (run_ / kLedgerFile).native(), broken.line, broken.what());
  }
  if (runs_.empty()) return;
  for (const PastRun& past : runs_) {
    if (past.checkpoint.empty()) continue;
    Reject(
        "cannot resume: {} was cut: it lacks the last entry that you signed. If a power failure lost that, remove {}",
        (run_ / kLedgerFile).native(), HeadCheckpoint::File(past.id).native());
  }
  head_ = chain.head();
  FinishSwaps();
  for (const Verification::Problem& problem : Verify(run_, key, {.allow_unfinished = true}).problems) {
    if (problem.cause != kWasAdded) Reject("cannot resume: {}: {}", (run_ / problem.place).native(), problem.cause);
  }
}

void History::Hear(const Json& entry, const std::string& hash) {
  contents_.Add(entry, hash);
  const std::string id = entry.at("run");
  auto past = std::ranges::find(runs_, id, &PastRun::id);
  if (past == runs_.end())
    past = runs_.insert(runs_.begin(), {.id = id, .begin = entry, .checkpoint = HeadCheckpoint::Latest(id)});
  if (past->checkpoint == hash) past->checkpoint.clear();
  const std::string kind = entry.at("kind");
  if (kind == "begin") past->begin = entry;
  if (kind == "attempt") past->modes_attempted.insert(entry.at("mode").get<std::string>());
  if (kind == "attempt" || kind == "trial") owners_[FolderOf(entry)] = id;
  if (kind == "trial") AddTrial(*past, entry);
  if (entry.contains("tallied")) past->confirmed = entry["tallied"].get<Amounts>();
  past->finished = kind == "end" && entry.at("outcome") == "finished";
  past->stamped = kind == "end" && entry.at("stamped") == true;
}

// Where folders cannot be swapped in one step, a kill can leave both versions of a repeat under passing names. The
// newer one is whole by then.
void History::FinishSwaps() const {
  for (const auto& [hash, attempt] : contents_.open_attempts) {
    const fs::path dir = run_ / attempt.folder;
    if (!contents_.manifests.contains(attempt.folder) || fs::exists(dir)) continue;
    for (const fs::path& draft : EntriesOf(dir.parent_path())) {
      if (IsDraft(draft) && ManifestIn(draft).find(hash) != std::string::npos) fs::rename(draft, dir);
    }
  }
}

void History::RefuseOthers(const std::string& run_id, const std::string& task, int64_t repeats) const {
  for (int64_t repeat = 1; repeat <= repeats; ++repeat) {
    const std::string folder = EvidenceDir("", task, repeat);
    const auto owner = owners_.find(folder);
    if ((owner == owners_.end() || owner->second != run_id) && fs::exists(run_ / folder))
      Reject("cannot resume: {} is not this run's", (run_ / folder).native());
  }
}

RepeatFolder History::Folder(const std::string& task, int64_t repeat) const {
  const fs::path dir = EvidenceDir(run_, task, repeat);
  const auto manifest = contents_.manifests.find(EvidenceDir("", task, repeat));
  return manifest == contents_.manifests.end() ? RepeatFolder(dir) : RepeatFolder(dir, manifest->second);
}

void History::ClearLeftovers() const {
  std::set<std::string> promised;
  for (const auto& stamp : contents_.stamped)
    promised.insert({StampFile(stamp.first), StampSignatureFile(stamp.first)});
  for (const fs::path& item : EntriesOf(run_)) {
    const std::string name = item.filename();
    const bool void_stamp = name.starts_with("stamp-") && IsReservedName(name) && !promised.contains(name);
    // A relay starts before its run's first entry, and spends nothing until after it.
    const bool unused_budget = runs_.empty() && IsBudgetFile(name);
    if (IsDraft(item) || name == ".holds" || void_stamp || unused_budget) fs::remove_all(item);
  }
  std::set<fs::path> tasks;
  for (const auto& attempt : contents_.open_attempts) tasks.insert((run_ / attempt.second.folder).parent_path());
  for (const fs::path& task : tasks) {
    for (const fs::path& item : EntriesOf(task)) {
      if (IsDraft(item)) fs::remove_all(item);
    }
  }
}

void History::Recover(PastRun& past, RunRecord& record, const PublicKey& key) {
  for (const auto& [hash, attempt] : contents_.open_attempts) {
    const fs::path dir = run_ / attempt.folder;
    const std::string text = attempt.run == past.id ? ManifestIn(dir) : "";
    if (text.find(hash) == std::string::npos) continue;
    if (!key.Verifies(text, ReadRegular(dir / kManifestSignatureFile, kSignatureBytes)))
      Reject("cannot resume: {} is not signed", dir.native());
    const std::string manifest_sha256 = Sha256Hex(text);
    const Json summary = RepeatFolder(dir, manifest_sha256).Summary(attempt.mode);
    Flush(dir.parent_path());
    Flush(run_);
    record.Recover(summary, manifest_sha256);
    AddTrial(past, summary);
    contents_.manifests[attempt.folder] = manifest_sha256;
  }
}

}  // namespace proctor
