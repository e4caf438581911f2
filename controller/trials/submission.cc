#include "controller/trials/submission.h"

#include <algorithm>

#include "common/text/text.h"

namespace proctor {
namespace {

bool IsPermitted(const std::string& path, const std::vector<std::string>& writable) {
  return std::ranges::any_of(writable, [&](const std::string& chosen) { return IsWithin(path, chosen); });
}

Tree KeepPermitted(const Tree& start, Tree&& result, const std::vector<std::string>& writable) {
  Tree files;
  for (const auto& [path, entry] : start) {
    if (!IsPermitted(path, writable)) files.emplace(path, entry);
  }
  for (auto& [path, entry] : result) {
    const bool untouched =
        !start.contains(path) && entry == TreeEntry{EntryKind::kFile} && std::ranges::count(writable, path) != 0;
    if (IsPermitted(path, writable) && !untouched) Put(files, path, std::move(entry));
  }
  return files;
}

// A new or deleted folder stands for all within it. `unread` is what the walk that made `left` had to skip.
std::vector<Dropped> ForbiddenChanges(const Task& task, const Tree& left, bool hashed,
                                      const std::vector<Dropped>& unread) {
  const std::vector<std::string>& writable = task.writable.value();
  std::vector<std::string> ours = writable;  // The folders that lead to these were not made by the agent.
  for (const auto& [path, decoy] : WorkspaceDecoys(task.agent_policy)) ours.push_back(path);
  std::map<std::string, const char*> changes;
  for (const auto& [path, entry] : left) {
    const auto found = task.workspace.find(path);
    const TreeEntry* before = found != task.workspace.end() ? &found->second : nullptr;
    const bool same = before != nullptr && before->kind == entry.kind &&
                      (hashed && entry.IsFile() ? Sha256Hex(before->data()) : before->data()) == entry.data();
    const auto leads_there = [&path = path, &entry = entry](const std::string& own) {
      return entry.kind == EntryKind::kDirectory ? IsWithin(own, path) : own == path;
    };
    if (!same && std::ranges::none_of(ours, leads_there)) changes[path] = "not writable";
  }
  for (const Dropped& item : unread) changes[item.path] = "not writable";
  for (const auto& [path, entry] : task.workspace) {
    if (!left.contains(path)) changes.emplace(path, "not writable, so its deletion is undone");
  }
  std::vector<Dropped> dropped;
  for (const auto& [path, reason] : changes) {
    if (!IsPermitted(path, writable) && !IsWithin(path, ".git") && !changes.contains(Parent(path)))
      dropped.push_back({path, reason});
  }
  return dropped;
}

}  // namespace

Tree Reference(const Task& task) {
  Tree reference = task.workspace;
  for (const std::string& path : task.solution_deletes) Erase(reference, path);
  for (const auto& [path, entry] : task.solution.value_or(Tree())) Put(reference, path, entry);
  return reference;
}

Submission MakeSubmission(const Task& task, Tree result, std::vector<Dropped> dropped, const TreeCollector* hashes) {
  if (task.writable) {
    std::ranges::move(hashes != nullptr ? ForbiddenChanges(task, hashes->tree, /*hashed=*/true, hashes->dropped)
                                        : ForbiddenChanges(task, result, /*hashed=*/false, {}),
                      std::back_inserter(dropped));
  }
  Tree files = task.writable ? KeepPermitted(task.workspace, std::move(result), *task.writable) : std::move(result);
  for (const std::string& link : EscapingLinks(files)) {
    files.erase(link);
    dropped.push_back({link, "a link that leaves the workspace, or loops"});
  }
  return {std::move(files), std::move(dropped)};
}

}  // namespace proctor
