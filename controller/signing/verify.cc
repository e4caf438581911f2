#include "controller/signing/verify.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/base/error.h"
#include "common/host/durable.h"
#include "common/text/encoding.h"
#include "common/text/text.h"
#include "controller/signing/contents.h"
#include "controller/signing/ledger.h"
#include "controller/signing/stamp.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

class Verifier {
 public:
  Verifier(fs::path dir, const PublicKey& key, const VerifyOptions& options)
      : dir_(std::move(dir)), key_(key), options_(options) {}

  Verification Run() {
    const bool one_repeat = !fs::exists(fs::symlink_status(dir_ / kLedgerFile)) && fs::exists(dir_ / kManifestFile);
    if (one_repeat ? CheckOneRepeat() : CheckRun()) FindStrangers("");
    if (result_.problems.empty()) StateScope(one_repeat);
    return std::move(result_);
  }

 private:
  void Blame(const std::string& place, std::string cause) { result_.problems.push_back({place, std::move(cause)}); }

  // False if it threw.
  bool Try(const std::string& place, const std::function<void()>& check) try {
    for (fs::path known = place; !known.empty(); known = known.parent_path()) expected_.insert(known);
    check();
    return true;
  } catch (const std::exception& error) {
    Blame(place, error.what());
    return false;
  }

  void CheckFiles(const fs::path& folder, const Json& listing) {
    for (const auto& item : listing.items()) {
      if (!IsPlainRelativePath(item.key())) Fail("it lists a path outside its folder");
      const fs::path place = folder / item.key();
      ++result_.files;
      Try(place, [&] {
        const Fd file = OpenRegular(dir_ / place);
        const auto size = fs::file_size(dir_ / place);
        if (size != item.value().at("bytes"))
          Fail("it was changed: it has {} bytes, not {}", size, item.value()["bytes"].dump());
        if (Sha256HexOfFile(file.get()) != item.value().at("sha256"))
          Fail("it was changed: its SHA-256 is not the signed one");
      });
    }
  }

  // `accept` gets the manifest's hash and, if the key signed it, its content. It throws if they are not the right ones.
  void CheckFolder(const fs::path& folder, const std::function<void(const std::string&, const Json&)>& accept) {
    std::string text;
    std::string signature;
    const bool has_text =
        Try(folder / kManifestFile, [&] { text = ReadRegular(dir_ / folder / kManifestFile, kMaxSignedBytes); });
    const bool has_signature = Try(folder / kManifestSignatureFile, [&] {
      signature = ReadRegular(dir_ / folder / kManifestSignatureFile, kSignatureBytes);
    });
    const bool is_signed = key_.Verifies(text, signature);
    const bool accepted = has_text && Try(folder / kManifestFile, [&] {
                            accept(Sha256Hex(text), is_signed ? ParseJsonObject(text) : Json());
                            const Json manifest = ParseJsonObject(text);
                            result_.trials += manifest.at("modes").size();
                            CheckFiles(folder, manifest.at("files"));
                          });
    if (!accepted) unchecked_.insert(folder);
    if (accepted && has_signature && !is_signed)
      Blame(folder / kManifestSignatureFile, "it was changed: it is not the manifest's signature");
  }

  bool CheckOneRepeat() {
    if (!options_.head.empty() || !options_.tsa_ca.empty())
      Blame(kLedgerFile, "it is missing: this is one repeat, not a run");
    CheckFolder("", [](const std::string& /*hash*/, const Json& manifest) {
      if (manifest.is_null()) Fail("it or its signature was changed, or it was signed with another key");
    });
    result_.notes.emplace_back("this is one repeat; only the run folder can show that no other was dropped");
    return unchecked_.empty();
  }

  bool ReadLedger() {
    size_t pinned = 0;
    Chain chain(key_, [&](const Json& entry, const std::string& hash) {
      contents_.Add(entry, hash);
      if (hash == options_.head) pinned = entry.at("seq");
    });
    size_t torn = 0;
    Fd file;
    if (!Try(kLedgerFile, [&] { file = OpenRegular(dir_ / kLedgerFile); })) return false;
    try {
      torn = chain.AcceptFile(file.get());
    } catch (const BrokenChain& broken) {
      Blame(fmt::format("{}:{}", kLedgerFile, broken.line), broken.what());
      return false;
    }
    entries_ = chain.size();
    const std::string next_line = fmt::format("{}:{}", kLedgerFile, entries_ + 1);
    if (torn != 0 && !options_.allow_unfinished) Blame(next_line, "the line is cut short");
    if (torn != 0 && options_.allow_unfinished)
      result_.notes.push_back(next_line + " is cut short, and is not checked");
    if (entries_ == 0) {
      Blame(kLedgerFile, "it has no entry, so nothing here is signed");
      return false;
    }
    result_.head = chain.head();
    if (!options_.head.empty() && options_.head != chain.head()) {
      Blame(kLedgerFile, pinned == 0 ? "the pinned head is not in it: it was cut, or made anew"
                                     : fmt::format("{} entries were added after the pinned head", entries_ - pinned));
    }
    return true;
  }

  bool CheckRun() {
    if (!ReadLedger()) return false;
    if (!contents_.unfinished.empty()) {
      constexpr const char* kCause = "a run has no last entry: it is still going, or was killed, or the ledger was cut";
      if (options_.allow_unfinished) result_.notes.emplace_back(kCause);
      if (!options_.allow_unfinished) Blame(kLedgerFile, fmt::format("{} (--allow-unfinished accepts that)", kCause));
    }
    for (const auto& [run, outcome] : contents_.early_ends)
      result_.notes.push_back(fmt::format("a run ended early: {}", outcome));
    if (contents_.broken_invocations != 0)
      result_.notes.emplace_back("a run was resumed after it was killed, or its ledger was cut");
    CheckTrials();
    NoteAttempts();
    if (!contents_.unfinished.empty() && !contents_.ends_with_end) contents_.files.erase("summary.json");
    Try(kLedgerFile, [&] { CheckFiles("", contents_.files); });
    for (const auto& [seq, hash] : contents_.stamped) CheckStampOf(seq, hash);
    if (!options_.tsa_ca.empty() && !contents_.stamped.contains(entries_))
      Blame(kLedgerFile, "its head has no time stamp");
    return true;
  }

  // A run can die between storing a trial and saying so. Such a manifest names the attempt, which is still open.
  void CheckTrials() {
    std::set<std::string> folders;
    for (const auto& entry : contents_.manifests) folders.insert(entry.first);
    for (const auto& [hash, attempt] : contents_.open_attempts) {
      const fs::path folder = attempt.folder;
      expected_.insert(folder.parent_path());
      if (fs::exists(dir_ / folder)) folders.insert(folder);
    }
    for (const std::string& folder : folders) {
      if (!IsPlainRelativePath(folder) || !fs::exists(dir_ / folder)) {
        expected_.insert(fs::path(folder).parent_path());
        Blame(folder, "it is missing: the ledger has a trial here");
        continue;
      }
      CheckFolder(folder, [&](const std::string& hash, const Json& manifest) {
        if (!manifest.is_null()) CheckTaskAgainstPlan(folder, manifest);
        if (contents_.manifests[folder] == hash) return;
        if (manifest.is_null()) Fail("it was changed: it is neither signed nor the one in the ledger");
        if (FolderOf(manifest) != folder) Fail("it was swapped: it belongs to {}", FolderOf(manifest));
        const auto attempt = contents_.open_attempts.find(manifest.at("attempt"));
        if (attempt == contents_.open_attempts.end() || attempt->second.folder != folder) {
          Fail("it was swapped: the ledger has another for this trial");
        }
        // The key's holder could have made it at any time since.
        if (!options_.head.empty() || !options_.tsa_ca.empty())
          Fail("it never entered the ledger, so the head does not cover it");
        if (!options_.allow_unfinished) Fail("it never entered the ledger (--allow-unfinished accepts that)");
        result_.notes.push_back(folder + " is signed, but never entered the ledger");
        contents_.open_attempts.erase(attempt);
      });
    }
  }

  void CheckTaskAgainstPlan(const std::string& folder, const Json& manifest) {
    const auto plan = contents_.planned_tasks.find(manifest.at("run"));
    if (plan == contents_.planned_tasks.end()) {
      all_planned_ = false;
      return;
    }
    const Json planned = plan->second.value(manifest.at("task").get<std::string>(), Json());
    for (const auto& [mode, provenance] : manifest.at("modes").items()) {
      if (provenance.at("task_sha256") != planned)
        Blame(folder, fmt::format("mode {} was graded on another task than the one in the signed plan", mode));
    }
  }

  // What a run that has no problem is known to be, and what it is not.
  void StateScope(bool one_repeat) {
    const auto state = [&](bool checked, std::string claim, const char* otherwise) {
      (checked ? result_.checked : result_.not_checked).push_back(checked ? std::move(claim) : claim + otherwise);
    };
    state(true, "that each listed file is as the key's holder signed it", "");
    state(!has_leftovers_, "that no file was added", "; an unfinished run leaves files that nothing has signed");
    state(!one_repeat, "that the ledger's entries are signed and in order, and that each trial in it is here",
          "; that takes the run folder");
    state(!one_repeat && all_planned_, "that each trial's task is the one in the signed plan",
          one_repeat ? "; that takes the run folder" : "; an earlier release recorded no such hashes");
    state(!options_.head.empty(), "that no later run or sitting was cut off, and that the ledger was not made anew",
          "; only --head, with the hash that the run printed, can show that");
    state(result_.stamped_at.has_value(), "when the run was made", "; that takes a time stamp and --tsa-ca");
    state(false, "that the signer ran an unmodified Proctor, and made no other run",
          "; nothing in a run can show that");
  }

  void NoteAttempts() {
    const auto note = [&](const Contents::Attempt& attempt, const char* fate) {
      result_.notes.push_back(fmt::format("{}, mode {}, {}", attempt.folder, attempt.mode, fate));
    };
    for (const auto& [hash, attempt] : contents_.open_attempts) note(attempt, "was started and has no evidence");
    for (const Contents::Attempt& attempt : contents_.repeated) note(attempt, "was cut short and attempted again");
    for (const Contents::Attempt& attempt : contents_.retried) note(attempt, "ended in an error and was tried again");
    for (const Contents::Attempt& attempt : contents_.recovered) note(attempt, "entered the ledger in a later sitting");
  }

  void CheckStampOf(size_t seq, const std::string& hash) {
    std::string reply;
    if (!Try(StampFile(seq), [&] { reply = ReadRegular(dir_ / StampFile(seq), kMaxSignedBytes); })) {
      expected_.insert(StampSignatureFile(seq));
      return;
    }
    Try(StampSignatureFile(seq), [&] {
      if (!key_.Verifies(reply, ReadRegular(dir_ / StampSignatureFile(seq), kSignatureBytes)))
        Fail("it or {} was changed", StampFile(seq));
    });
    const bool of_head = seq == entries_;
    Try(StampFile(seq), [&] {
      const std::string time = CheckStamp(reply, hash, of_head ? options_.tsa_ca : "");
      if (of_head && !options_.tsa_ca.empty()) result_.stamped_at = time;
      if (of_head && options_.tsa_ca.empty())
        result_.notes.push_back(fmt::format("a time stamp claims {}; --tsa-ca checks its authority", time));
    });
  }

  // What a run leaves when it is killed, or has not ended yet.
  bool IsLeftover(const fs::path& place) const {
    const std::string name = place.filename();
    const bool on_top =
        !place.has_parent_path() && (name == ".holds" || name == "summary.json" || name == "pass-at-k.json" ||
                                     name.starts_with("stamp-") || IsBudgetFile(name));
    const auto writes = [&](const auto& run) { return run.second.contains(place); };
    return !contents_.unfinished.empty() &&
           (on_top || name.starts_with(kDraftPrefix) || std::ranges::any_of(contents_.unfinished, writes));
  }

  void FindStrangers(const fs::path& folder) {
    std::error_code error;
    const std::set<fs::directory_entry> items(fs::directory_iterator(dir_ / folder, error), fs::directory_iterator());
    if (error) Blame(folder.empty() ? "." : folder, error.message());
    for (const fs::directory_entry& item : items) {
      const fs::path place = folder / item.path().filename();
      if (expected_.contains(place)) {
        if (item.is_symlink() && item.is_directory(error)) Blame(place, "it is a link, not a folder");
        if (!item.is_symlink() && item.is_directory() && !unchecked_.contains(place)) FindStrangers(place);
      } else if (IsLeftover(place)) {
        has_leftovers_ = true;
        result_.notes.push_back(fmt::format("{} is an unfinished run's, and is not checked", place.native()));
      } else {
        Blame(place, kWasAdded);
      }
    }
  }

  fs::path dir_;
  const PublicKey& key_;
  const VerifyOptions& options_;
  Verification result_;
  std::set<fs::path> expected_;
  std::set<fs::path> unchecked_;  // Folders whose manifest says nothing that can be trusted.
  Contents contents_;
  size_t entries_ = 0;
  bool all_planned_ = true;
  bool has_leftovers_ = false;
};

}  // namespace

Verification Verify(const fs::path& dir, const PublicKey& key, const VerifyOptions& options) {
  return Verifier(dir, key, options).Run();
}

}  // namespace proctor
