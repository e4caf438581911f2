#include "controller/signing/contents.h"

#include "common/base/error.h"

namespace proctor {

std::string FolderOf(const Json& record) {
  return fmt::format("{}/{}", record.at("task").get<std::string>(), record.at("repeat").dump());
}

void Contents::Add(const Json& entry, const std::string& hash) {
  const std::string run = entry.at("run");
  const std::string kind = entry.at("kind");
  ends_with_end = kind == "end";
  if (kind == "begin") Begin(run, entry);
  if (kind == "end") End(run, entry, hash);
  if (kind != "attempt" && kind != "trial") return;

  const Attempt attempt{run, FolderOf(entry), entry.at("mode")};
  const std::string key = fmt::format("{}/{}/{}", run, attempt.folder, attempt.mode);
  if (const auto earlier = latest_.extract(key)) {
    open_attempts.erase(earlier.mapped());
    if (kind == "attempt") repeated.push_back(attempt);
  }
  if (kind == "attempt") open_attempts[latest_[key] = hash] = attempt;
  if (kind == "trial") manifests[attempt.folder] = entry.at("manifest_sha256");
  if (entry.contains("earlier_errors")) retried.push_back(attempt);
  if (entry.contains("recovered")) recovered.push_back(attempt);
}

// A further invocation goes on writing the files that its run has finalized, and lists them anew when it ends.
void Contents::Begin(const std::string& run, const Json& entry) {
  if (const Json& plan = entry.at("plan"); plan.contains("tasks")) planned_tasks.try_emplace(run, plan["tasks"]);
  broken_invocations += unfinished.count(run);
  std::set<std::string>& writing = unfinished[run];
  for (const Json& name : entry.value("writes", Json::array())) writing.insert(name.get<std::string>());
  early_ends.erase(run);
  for (const auto& [name, lister] : listers_) {
    if (lister == run && files.erase(name) != 0) writing.insert(name);
  }
}

void Contents::End(const std::string& run, const Json& entry, const std::string& hash) {
  unfinished.erase(run);
  files.update(entry.at("files"));
  for (const auto& item : entry["files"].items()) listers_[item.key()] = run;
  if (entry.at("stamped") == true) stamped[entry.at("seq")] = hash;
  if (entry.at("outcome") != "finished") early_ends[run] = entry["outcome"];
}

}  // namespace proctor
