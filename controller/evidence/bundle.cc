#include "controller/evidence/bundle.h"

#include <fcntl.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/text/encoding.h"
#include "common/text/text.h"
#include "common/values/large_json.h"
#include "controller/evidence/bytes.h"
#include "controller/evidence/diff.h"

namespace proctor {
namespace {

constexpr size_t kMaxDiffedLines = 100'000;

Json AtPath(const std::string& path, Json object = Json::object()) {
  PutBytes(object, "path", path);
  return object;
}

// Without a file's content.
Json Change(const std::string& path, const TreeEntry& entry) {
  if (entry.kind == EntryKind::kDirectory) return AtPath(path, {{"type", "directory"}});
  Json change = AtPath(path, {{"type", entry.IsFile() ? "file" : "link"}});
  if (!entry.IsFile()) PutBytes(change, "target", entry.data());
  if (entry.IsFile())
    change.update({{"executable", entry.kind == EntryKind::kExecutable}, {"sha256", Sha256Hex(entry.data())}});
  return change;
}

// For a reader, who lacks the starting workspace. Their number is bounded, because an agent chooses it.
class Differ {
 public:
  void Add(Json& change, const TreeEntry& before, const std::string& after) {
    lines_ += static_cast<size_t>(std::ranges::count(before.data(), '\n') + std::ranges::count(after, '\n'));
    if (!before.IsFile() || lines_ > kMaxDiffedLines) return;
    if (const auto hunks = UnifiedDiff(before.data(), after)) change["diff"] = *hunks;
  }

 private:
  size_t lines_ = 0;
};

// Its errors are the cause alone.
std::string PathOf(const Json& item) {
  std::string path = GetBytes(item, "path").value_or("");
  if (!IsPlainRelativePath(path) || path.size() > kMaxPathBytes ||
      static_cast<size_t>(std::ranges::count(path, '/')) >= kMaxTreeDepth) {
    Fail("'{}' is not a path within a workspace", Printable(path, 200));
  }
  return path;
}

TreeEntry EntryOf(const Json& change) {
  const std::string type = change.at("type");
  if (type == "directory") return {};
  std::optional<std::string> data = GetBytes(change, type == "file" ? "text" : "target");
  if (type == "file" && data)
    return {change.at("executable") ? EntryKind::kExecutable : EntryKind::kFile, std::move(*data)};
  if (type != "link" || !data || data->empty() || data->size() > kMaxPathBytes ||
      data->find('\0') != std::string::npos) {
    Fail("it is neither a folder, nor a file or link with its content");
  }
  return {EntryKind::kLink, *data};
}

Tree Unbundle(const Json& bundle, const Task& task, std::string& place) {
  if (bundle.value("format", Json()) != 1 || !bundle.contains("workspace_sha256"))
    Fail("it is not a bundle of format 1");
  if (bundle.at("submission_sha256").is_null()) Fail("its trial ended before there was a submission");
  if (bundle["workspace_sha256"] != Digest(task.workspace))
    Fail("it was made from another workspace than that of {}", task.dir.native());
  Tree files = task.workspace;
  for (const std::string list : {"deleted", "changed"}) {
    for (size_t i = 0; i < bundle.at(list).size(); ++i) {
      place = fmt::format(": {}[{}]", list, i);
      const Json& item = bundle[list].at(i);
      if (list == "deleted") files.erase(PathOf(item));
      if (list == "changed") Put(files, PathOf(item), EntryOf(item));
    }
  }
  place = "";
  if (bundle["submission_sha256"] != Digest(files)) Fail("it was changed: its files do not give its submission_sha256");
  const Folder size = Measure(files, "");
  if (size.bytes > 2 * kMaxTreeBytes || size.entries > kMaxTreeEntries + kMaxAddedEntries)
    Fail("it is larger than a submission can be");
  return files;
}

}  // namespace

Json Bundle(const Task& task, const Trial& trial) {
  Json bundle = {{"source", "agent"},
                 {"task_sha256", trial.task_sha256},
                 {"workspace_sha256", Digest(task.workspace)},
                 {"submission_sha256", nullptr},
                 {"changed", nullptr},
                 {"deleted", Json::array()},
                 {"dropped", Json::array()}};
  if (!trial.submission) return bundle;
  const Tree& files = trial.submission->files;
  bundle["submission_sha256"] = Digest(files);
  for (const auto& item : task.workspace) {
    if (!files.contains(item.first)) bundle["deleted"].push_back(AtPath(item.first));
  }
  for (const Dropped& item : trial.submission->dropped) {
    bundle["dropped"].push_back(AtPath(item.path, {{"reason", item.reason}}));
  }
  return bundle;
}

void WriteChanges(const Task& task, const Trial& trial, const TextSink& out) {
  const Tree none;
  Differ differ;
  const char* separator = "\n  ";
  out("[");
  for (const auto& [path, entry] : trial.submission ? trial.submission->files : none) {
    const auto original = task.workspace.find(path);
    const bool added = original == task.workspace.end();
    if (!added && original->second == entry) continue;
    Json change = Change(path, entry);
    if (!added) change["replaces"] = true;
    if (!added && entry.IsFile()) differ.Add(change, original->second, entry.data());
    const std::string text = Join(Split(DumpJson(change, 1), '\n'), "\n  ");
    constexpr std::string_view kClosing = "\n  }";
    out(std::exchange(separator, ",\n  ") + text.substr(0, text.size() - kClosing.size()));
    if (entry.IsFile()) {
      out(",\n   ");
      WriteBytes("text", entry.data(), out);
    }
    out(kClosing);
  }
  out("\n ]");
}

std::string BundledFile(const std::filesystem::path& bundle, const std::string& path) {
  const Json record = ReadLargeJsonObject(Open(bundle, O_RDONLY).get(), {.values = 1'000'000});
  for (const Json& change : record.at("changed")) {
    if (PathOf(change) == path) return EntryOf(change).data();
  }
  return "";
}

Agent BundleAgent(const std::filesystem::path& file, const Task& task) {
  std::string place;
  try {
    const Json bundle = ReadLargeJsonObject(Open(file, O_RDONLY).get(), {.values = 1'000'000});
    Agent agent{.name = "bundle", .whole = Unbundle(bundle, task, place)};
    if (bundle.value("task_sha256", task.Sha256()) != task.Sha256()) {
      fmt::print(stderr, "proctor: warning: {} has changed since this bundle was graded\n",
                 Printable(task.dir.native()));
    }
    return agent;
  } catch (const std::exception& error) {
    Reject("{}{}: {}", file.native(), place, error.what());
  }
}

}  // namespace proctor
