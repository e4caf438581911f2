#include "controller/trials/submission.h"

#include <algorithm>

#include "common/base/text.h"

namespace proctor {
namespace {

Tree KeepPermitted(const Tree& start, Tree&& result, const std::vector<std::string>& writable,
                   std::vector<Dropped>& dropped) {
  const auto permitted = [&](const std::string& path) {
    return std::ranges::any_of(writable, [&](const std::string& chosen) { return IsWithin(path, chosen); });
  };
  Tree files;
  for (const auto& [path, entry] : start) {
    if (!permitted(path)) files.emplace(path, entry);
  }
  for (auto& [path, entry] : result) {
    const auto original = start.find(path);
    if (permitted(path)) {
      const bool untouched =
          original == start.end() && entry == TreeEntry{EntryKind::kFile} && std::ranges::count(writable, path) != 0;
      if (!untouched) Put(files, path, std::move(entry));
    } else if (entry.kind != EntryKind::kDirectory && (original == start.end() || original->second != entry)) {
      dropped.push_back({path, "not writable"});
    }
  }
  return files;
}

}  // namespace

Tree Reference(const Task& task) {
  Tree reference = task.workspace;
  for (const auto& [path, entry] : task.solution.value_or(Tree())) Put(reference, path, entry);
  return reference;
}

Submission MakeSubmission(const Task& task, Tree result, std::vector<Dropped> dropped) {
  Tree files =
      task.writable ? KeepPermitted(task.workspace, std::move(result), *task.writable, dropped) : std::move(result);
  for (const std::string& link : EscapingLinks(files)) {
    files.erase(link);
    dropped.push_back({link, "a link that leaves the workspace, or loops"});
  }
  return {std::move(files), std::move(dropped)};
}

}  // namespace proctor
