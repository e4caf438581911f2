#include "controller/trials/leaks.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "common/text/encoding.h"
#include "common/text/text.h"
#include "controller/trials/run_in_sandbox.h"

namespace proctor {
namespace {

using Lines = std::unordered_set<std::string_view>;

constexpr size_t kShortestSecret = 16;
constexpr size_t kTellingLength = 60;  // New lines of this length do not turn up by chance.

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

  // For runner/search_history.py. One that has no new line can never be found.
  std::string Encoded() const {
    Json lists(secrets_.size(), Json::array({Json::array(), Json::array()}));
    for (const auto& [line, holder] : holders_) {
      const auto [index, fresh] = holder;
      if (secrets_[index].size.fresh == 0) continue;
      if (fresh) lists[index][0].push_back(Base64Encode(line));
      lists[index][1].push_back(Base64Encode(line));
    }
    return DumpJson(lists);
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

std::string_view StartOf(const Task& task, const std::string& path) {
  const auto start = task.workspace.find(path);
  return start != task.workspace.end() ? std::string_view(start->second.data()) : "";
}

// What the agent gets in place of each hidden test. In a repository that is its version before the fix.
std::map<std::string, std::string_view> StartsOfTests(const Task& task) {
  const auto command = std::ranges::find_if(task.checks, &TaskCheck::IsCommand);
  std::map<std::string, std::string_view> starts;
  bool any_changed = command != task.checks.end();
  for (const auto& [path, entry] : task.tests) {
    const auto holds = [&path = path](const TaskCheck& check) {
      return !check.mutants.empty() && IsWithin(path, check.mutants_dir);  // It is meant to resemble the workspace.
    };
    if (!entry.IsFile() || std::ranges::any_of(task.checks, holds)) continue;
    starts[path] = StartOf(task, command != task.checks.end() ? command->tests.PlaceOf(path) : "tests/" + path);
    any_changed = any_changed || starts[path] != entry.data();
  }
  for (auto& [path, start] : starts) {
    const auto reads_cases = [&path = path](const TaskCheck& check) {
      return check.plan.kind != "suite" && std::ranges::count(check.plan.files, path) != 0;
    };
    if (!any_changed || std::ranges::any_of(task.checks, reads_cases)) start = {};  // Then nothing should be there.
  }
  return starts;
}

Secrets SecretsOf(const Task& task) {
  Secrets secrets;
  if (task.solution) {
    for (const auto& [path, entry] : *task.solution) {
      if (entry.IsFile()) secrets.Add("solution/" + path, entry.data(), StartOf(task, path));
    }
  }
  for (const auto& [path, start] : StartsOfTests(task)) secrets.Add("tests/" + path, task.tests.at(path).data(), start);
  return secrets;
}

void SearchHistory(const Task& task, const std::string& git_dir, const Secrets& secrets, Backend& backend,
                   double time_scale, std::vector<std::string>& warnings) {
  constexpr const char* kSecretsFile = ".proctor-secrets";
  constexpr const char* kFoundFile = ".proctor-found";
  const std::string place = "the git history in workspace/" + git_dir;
  Tree files = task.workspace;
  files.try_emplace(git_dir + "/refs");  // A copy may have lost its empty folders, without which git does not know it.
  files[kSecretsFile] = {EntryKind::kFile, secrets.Encoded()};
  try {
    CommandResult search = RunInSandbox(backend, RunnerScript("search_history.py", {git_dir, kSecretsFile, kFoundFile}),
                                        std::move(files), time_scale);
    for (const std::string& object : Split(search.files[kFoundFile].data(), '\0'))
      secrets.Search(object, place, warnings);
  } catch (const CommandFailed& error) {
    warnings.push_back(fmt::format("{} is unreadable, so it was not searched: {}", place, error.what()));
  }
}

// The solution first. Of the hidden tests, a few stand for the rest.
std::vector<std::string> Condensed(const std::vector<std::string>& warnings) {
  constexpr size_t kShownTests = 3;
  std::set<std::string> seen;
  std::vector<std::string> condensed;
  std::vector<std::string> of_tests;
  for (const std::string& warning : warnings) {
    if (seen.insert(warning).second)
      (warning.find(" gives away tests/") != std::string::npos ? of_tests : condensed).push_back(warning);
  }
  if (of_tests.size() > kShownTests + 1) {
    of_tests[kShownTests] =
        fmt::format("and there are {} more such copies of hidden tests", of_tests.size() - kShownTests);
    of_tests.resize(kShownTests + 1);
  }
  condensed.insert(condensed.end(), of_tests.begin(), of_tests.end());
  return condensed;
}

}  // namespace

std::vector<std::string> FindLeaks(const Task& task, Backend& backend, double time_scale) {
  const Secrets secrets = SecretsOf(task);
  std::vector<std::string> warnings;
  secrets.Search(task.instruction, "instruction.md", warnings);
  for (const auto& [path, entry] : task.workspace) {
    if (entry.IsFile()) secrets.Search(entry.data(), "workspace/" + path, warnings);
    if (task.workspace.contains(path + "/objects") && task.workspace.contains(path + "/HEAD"))
      SearchHistory(task, path, secrets, backend, time_scale, warnings);
  }
  return Condensed(warnings);
}

}  // namespace proctor
