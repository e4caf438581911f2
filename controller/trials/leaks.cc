#include "controller/trials/leaks.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "common/base/text.h"
#include "controller/trials/errand.h"

namespace proctor {
namespace {

using Lines = std::unordered_set<std::string_view>;

constexpr size_t kShortestSecret = 16;
constexpr size_t kTellingLength = 60;  // New lines of this length do not turn up by chance.

// Every object, reachable or not, up to what can be copied out.
constexpr const char* kDumpGit =
    R"(set -o pipefail; git --git-dir="$1" cat-file --batch-all-objects --batch | head -c 60M > "$2")";

// Without indentation, or the mark of a patch.
Lines LinesOf(std::string_view text) {
  Lines lines;
  for (text = StripBom(text); !text.empty();) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    line.remove_prefix(std::min(line.find_first_not_of(" \t+"), line.size()));
    if (!TrimRight(line).empty()) lines.insert(TrimRight(line));
  }
  return lines;
}

class Secrets {
 public:
  // `start` is the file that the agent gets in its place.
  void Add(std::string name, std::string_view text, std::string_view start = {}) {
    const Lines known = LinesOf(start);
    Secret secret{std::move(name)};
    for (const std::string_view line : LinesOf(text)) {
      const bool fresh = !known.contains(line);
      secret.size.all += line.size();
      secret.size.fresh += fresh ? line.size() : 0;
      holders_.emplace(line, std::pair{secrets_.size(), fresh});
    }
    secrets_.push_back(std::move(secret));
  }

  void Search(std::string_view text, const std::string& place, std::vector<std::string>& warnings) const {
    std::map<size_t, Size> found;
    for (const std::string_view line : LinesOf(text)) {
      for (auto [holder, end] = holders_.equal_range(line); holder != end; ++holder) {
        found[holder->second.first].all += line.size();
        found[holder->second.first].fresh += holder->second.second ? line.size() : 0;
      }
    }
    for (const auto& [index, size] : found) {
      const Size& whole = secrets_[index].size;
      const auto most = [](size_t part, size_t all) { return part * 5 >= all * 4; };
      if (whole.all >= kShortestSecret && whole.fresh != 0 && most(size.fresh, whole.fresh) &&
          (most(size.all, whole.all) || size.fresh >= kTellingLength)) {
        warnings.push_back(fmt::format("{} gives away {}", place, secrets_[index].name));
      }
    }
  }

 private:
  struct Size {
    size_t all = 0;
    size_t fresh = 0;
  };
  struct Secret {
    std::string name;
    Size size = {};
  };
  std::vector<Secret> secrets_;
  std::unordered_multimap<std::string_view, std::pair<size_t, bool>> holders_;
};

Secrets SecretsOf(const Task& task) {
  Secrets secrets;
  for (const auto& [path, entry] : task.tests) {
    // A mutant is meant to resemble the workspace.
    const auto holds = [&path = path](const TaskCheck& check) {
      return !check.mutants.empty() && IsWithin(path, check.mutants_dir);
    };
    if (entry.IsFile() && std::ranges::none_of(task.checks, holds)) secrets.Add("tests/" + path, entry.data);
  }
  if (!task.solution) return secrets;
  for (const auto& [path, entry] : *task.solution) {
    const auto start = task.workspace.find(path);
    if (entry.IsFile())
      secrets.Add("solution/" + path, entry.data,
                  start != task.workspace.end() ? std::string_view(start->second.data) : "");
  }
  return secrets;
}

}  // namespace

std::vector<std::string> FindLeaks(const Task& task, Backend& backend, double time_scale) {
  const Secrets secrets = SecretsOf(task);
  std::vector<std::string> warnings;
  secrets.Search(task.instruction, "instruction.md", warnings);
  for (const auto& [path, entry] : task.workspace) {
    if (entry.IsFile()) secrets.Search(entry.data, "workspace/" + path, warnings);
    if (!task.workspace.contains(path + "/objects") || !task.workspace.contains(path + "/HEAD")) continue;
    constexpr const char* kDump = ".proctor-objects";
    const std::string place = "the git history in workspace/" + path;
    try {
      // A copy of a repository may have lost its empty folders, without which git does not know it.
      Tree files = task.workspace;
      files.try_emplace(path + "/refs");
      ErrandResult dump =
          RunErrand(backend, {"bash", "-c", kDumpGit, "bash", path, kDump}, std::move(files), time_scale);
      secrets.Search(dump.files[kDump].data, place, warnings);
    } catch (const ErrandFailed& error) {
      warnings.push_back(
          fmt::format("{} is unreadable or over 60 MiB, so it was not searched: {}", place, error.what()));
    }
  }
  return warnings;
}

}  // namespace proctor
