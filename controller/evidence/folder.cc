#include "controller/evidence/folder.h"

#include <fcntl.h>

#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/host/durable.h"
#include "common/text/encoding.h"
#include "common/text/text.h"
#include "controller/evidence/bundle.h"
#include "controller/evidence/provenance.h"
#include "controller/evidence/records.h"
#include "controller/signing/verify.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

// How each record starts. It comes first so that a gathered record can do without it.
constexpr std::string_view kFormatLine = "{\n \"format\": 1,";
static_assert(kEvidenceFormat == 1);

// Records are written in pieces, since a list of cases can be larger than all else that we hold.
using TextSource = RepeatFolder::Source;

// All of `record` after its opening brace. `fill` writes the value of `key`, for which it has a null.
void WriteMembers(const Json& record, const char* key, const TextSource& fill, const TextSink& out) {
  const std::string whole = DumpJson(record, 1);
  const std::string_view text = std::string_view(whole).substr(1);
  if (!record.contains(key)) return out(text);
  const std::string name = fmt::format(R"("{}": )", key);  // No string can hold these quotes unescaped.
  const size_t gap = text.find(name + "null") + name.size();
  out(text.substr(0, gap));
  fill(out);
  out(text.substr(gap + 4));
}

// The records of an attempt that ended in an error make way for the next one's, and stay below them.
std::string KeptName(const std::string& name, const Trial& trial) {
  const fs::path path = name;
  if (path.parent_path() != trial.mode) return name;
  return fmt::format("{}/attempt-{}/{}", trial.mode, trial.earlier_errors, path.filename().native());
}

// Nothing is flushed until all is written, so that the file system can do it in one commit of its journal.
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

  // Each of the `names` gets a copy.
  void AddRecord(const std::vector<std::string>& names, const TextSource& members) {
    Sha256 hash;
    size_t size = 0;
    std::string pending(kFormatLine);
    const auto write = [&] {
      for (const std::string& name : names) Write(name, pending);
      hash.Add(pending);
      size += std::exchange(pending, {}).size();
    };
    members([&](std::string_view piece) {
      pending += piece;
      if (pending.size() > kChunkBytes) write();
    });
    pending += '\n';
    write();
    const Json listing = {{"sha256", hash.Hex()}, {"bytes", size}};
    for (const std::string& name : names) listing_[name] = listing;
  }

  // Takes over the file `from` of the folder that this one will replace, with the listing that was signed for it.
  void Keep(const std::string& from, const std::string& name, const Json& listing) {
    listing_[name] = listing;
    const fs::path place = Place(name);
    if (::link((dir_ / from).c_str(), place.c_str()) == 0) return;
    fs::copy_file(dir_ / from, place);  // Some file systems have no hard links.
    written_[name] = Open(place, O_RDONLY);
  }

  std::string Commit(Json& manifest, const SigningKey& key, bool replaces) {
    manifest.update({{"format", kEvidenceFormat}, {"files", listing_}, {"key_sha256", key.Fingerprint()}});
    const std::string text = DumpJson(manifest, 1) + "\n";
    Write(kManifestFile, text);
    Write(kManifestSignatureFile, key.Sign(text));
    for (const auto& [name, file] : written_) Check(::fsync(file.get()), "flush", (dir_ / name).native());
    written_.clear();
    for (const fs::path& folder : folders_) Flush(folder);
    replaces ? SwapFolders(path_, dir_) : fs::rename(path_, dir_);  // That fails if another run got there first.
    Flush(dir_.parent_path());
    if (!replaces) Flush(dir_.parent_path().parent_path());
    return Sha256Hex(text);
  }

 private:
  fs::path Place(const std::string& name) {
    fs::path place = path_ / name;
    if (folders_.insert(place.parent_path()).second) fs::create_directories(place.parent_path());
    return place;
  }

  void Write(const std::string& name, std::string_view bytes) {
    Fd& file = written_[name];
    if (!file) file = Open(Place(name), O_WRONLY | O_CREAT | O_EXCL, 0666);
    WriteAll(file.get(), bytes, (dir_ / name).native());
#ifdef __linux__
    ::sync_file_range(file.get(), 0, 0, SYNC_FILE_RANGE_WRITE);  // Only a head start for fsync.
#endif
  }

  fs::path dir_;
  fs::path path_;
  std::set<fs::path> folders_;
  std::map<std::string, Fd> written_;
  Json listing_;
};

}  // namespace

Json Listing(const fs::path& file) {
  return {{"sha256", Sha256HexOfFile(Open(file, O_RDONLY).get())}, {"bytes", fs::file_size(file)}};
}

RepeatFolder::RepeatFolder(fs::path dir, const std::string& manifest_sha256) : dir_(std::move(dir)) {
  const std::string text = ReadUpTo(Open(dir_ / kManifestFile, O_RDONLY).get(), kMaxSignedBytes);
  if (Sha256Hex(text) != manifest_sha256) Fail("{}: it was changed", (dir_ / kManifestFile).native());
  manifest_ = ParseJsonObject(text);
}

// What we read goes into records that we sign.
std::string RepeatFolder::Read(const std::string& name) const {
  const Json& listing = manifest_.at("files").at(name);
  std::string text = ReadUpTo(Open(dir_ / name, O_RDONLY).get(), listing.at("bytes").get<size_t>() + 1);
  if (listing.at("sha256") != Sha256Hex(text)) Fail("{}: it was changed", (dir_ / name).native());
  return text;
}

Json RepeatFolder::Summary(const std::string& mode) const { return ParseJsonObject(Read(mode + "/run-summary.json")); }

// It is put together as text, which takes a tenth of the room and needs no earlier trial in memory.
void RepeatFolder::Gather(const std::string& name, const std::string& mode, const Source& members,
                          const Sink& out) const {
  std::set<std::string> labels = {mode};
  const Json earlier = manifest_.value("modes", Json::object());
  for (const auto& item : earlier.items()) labels.insert(item.key());
  const Sink indented = [&](std::string_view piece) { out(Join(Split(piece, '\n'), "\n  ")); };
  const char* separator = "{";
  for (const std::string& label : labels) {
    out(fmt::format("{}\n  {}: {{", std::exchange(separator, ","), DumpJson(label)));
    if (label == mode) {
      members(indented);
    } else {
      const std::string record = Read(fmt::format("{}/{}", label, name));
      indented(TrimRight(std::string_view(record).substr(kFormatLine.size())));
    }
  }
  out("\n }");
}

std::string RepeatFolder::Add(const Task& task, const Trial& trial, const Json& result, const Json& heading,
                              const SigningKey& key) try {
  Draft draft(dir_);
  const Json subject = {{"source", "host"}, {"task", task.name}, {"repeat", trial.repeat}};
  const std::map<std::string, Json> records = TrialRecords(task, trial, result);
  const std::string bundle_name = fmt::format("mode-{}-bundle.json", trial.mode);
  const Json earlier = manifest_.value("files", Json::object());
  for (const auto& item : earlier.items()) {
    if (!records.contains(item.key()) && item.key() != bundle_name)
      draft.Keep(item.key(), KeptName(item.key(), trial), item.value());
  }
  Json gathered = subject;
  gathered["modes"] = nullptr;
  const Source cases = [&](const Sink& out) { WriteCases(task, trial, out); };
  for (const auto& record : records) {
    const Source members = [&](const Sink& out) { WriteMembers(record.second, "cases", cases, out); };
    const Source modes = [&](const Sink& out) { Gather(record.first, trial.mode, members, out); };
    draft.AddRecord({trial.mode + "/" + record.first}, members);
    draft.AddRecord({record.first}, [&](const Sink& out) { WriteMembers(gathered, "modes", modes, out); });
  }
  const Source changes = [&](const Sink& out) { WriteChanges(task, trial, out); };
  draft.AddRecord({trial.mode + "/bundle.json", bundle_name},
                  [&](const Sink& out) { WriteMembers(Bundle(task, trial), "changed", changes, out); });
  Json manifest = manifest_;
  manifest["modes"][trial.mode] = Provenance(task, trial);
  manifest.update(subject);
  manifest.update(heading);
  std::string hash = draft.Commit(manifest, key, /*replaces=*/!earlier.empty());
  manifest_ = std::move(manifest);
  return hash;
} catch (const std::system_error& error) {
  Fail("{}: cannot store the evidence of mode {}: {}. Earlier trials are kept", dir_.native(), trial.mode,
       error.code().message());
}

}  // namespace proctor
