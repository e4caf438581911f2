#include "controller/datasets/completions.h"

#include "common/base/error.h"
#include "controller/datasets/dataset.h"

namespace proctor {

Tree Completion::Overlay(const Task& task) const {
  if (is_patch && !task.IsSweBench()) Reject("{}: {} is no SWE-bench task", place, task.dir.native());
  if (is_patch) return {{swebench::kPatchFile, {EntryKind::kFile, text}}};
  const auto start =
      task.writable && task.writable->size() == 1 ? task.workspace.find(task.writable->front()) : task.workspace.end();
  if (start == task.workspace.end() || !start->second.IsFile()) {
    Reject("{}: {} takes no completion: its `writable` must name one file of its workspace", place, task.dir.native());
  }
  Tree overlay;
  Put(overlay, start->first, {start->second.kind, is_whole ? text : start->second.data() + text});
  return overlay;
}

std::map<std::string, std::vector<Completion>> ReadCompletions(const std::filesystem::path& file) {
  std::map<std::string, std::vector<Completion>> completions;
  ReadRecords(file, [&](const Record& record) {
    const Value* whole = record.value.Find("solution");
    const Value* rest = record.value.Find("completion");
    const Value* text = whole != nullptr && (rest == nullptr || whole->kind == Value::Kind::kString) ? whole : rest;
    if (text == nullptr || (text->kind != Value::Kind::kString && !IsMissingText(*text)))
      Reject("{}: a line needs the string 'completion', or 'solution' for the whole file", record.place);
    std::vector<Completion>& list = completions[record.TaskName()];
    if (list.size() == kMaxCompletions) Reject("{}: a task may have {} completions", record.place, kMaxCompletions);
    list.push_back({record.place, IsMissingText(*text) ? "" : text->text(), text == whole});
  });
  return completions;
}

double PassAtK(size_t samples, size_t correct, size_t k) {
  if (samples - correct < k) return 1;
  double all_wrong = 1;
  for (size_t i = 0; i < k; ++i)
    all_wrong *= static_cast<double>(samples - correct - i) / static_cast<double>(samples - i);
  return 1 - all_wrong;
}

}  // namespace proctor
