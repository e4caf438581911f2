#include "controller/tasks/humaneval.h"

#include <fcntl.h>
#include <zlib.h>

#include <array>
#include <cstring>
#include <memory>

#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/base/text.h"
#include "common/config/node.h"
#include "common/values/cases.h"
#include "controller/tasks/tree.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTaskToml = R"([agent]
timeout_sec = 600
writable = ["solution.py"]

[[check]]
kind = "suite"
framework = "plain"
files = ["tests/test_solution.py"]
modules = ["solution"]
timeout_sec = 60  # HumanEval allows 3 s. An emulated CPU is far slower.
)";

std::string Decompress(const fs::path& file) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> in(gzopen(file.c_str(), "rbe"), gzclose);
  if (!in) Reject("{}: {}", file.native(), std::strerror(errno));
  std::string text;
  std::array<char, 65536> buffer;
  for (int count = 0; (count = gzread(in.get(), buffer.data(), buffer.size())) > 0;) {
    text.append(buffer.data(), static_cast<size_t>(count));
    if (text.size() > kMaxTreeBytes) Reject("{}: larger than {} MiB", file.native(), kMaxTreeBytes >> 20);
  }
  int code = Z_OK;
  const char* message = gzerror(in.get(), &code);  // It starts with the file's name.
  if (code != Z_OK) Reject("{}", message);
  return text;
}

std::string SafeName(std::string id) {
  for (char& c : id) {
    if ((c & 0x80) == 0 && std::isalnum(c) == 0 && c != '_' && (c != '.' || &c == id.data())) c = '-';
  }
  return id;
}

std::pair<std::string, Tree> Convert(std::string_view line, const std::string& place) {
  Value problem;
  try {
    problem = ParseValue(line);
  } catch (const ValueError& error) {
    Reject("{}:{}: {}", place, error.offset() + 1, error.what());
  }
  const auto field = [&](const char* key) -> const std::string& {
    const Value* value = problem.Find(key, Value::Kind::kString);
    if (value == nullptr || value->text().empty()) Reject("{}: '{}' is missing, empty or not a string", place, key);
    return value->text();
  };
  const std::string name = SafeName(field("task_id"));
  if (name.size() > 200) Reject("{}: 'task_id' is longer than 200 bytes", place);
  const std::string& prompt = field("prompt");
  const std::string& entry = field("entry_point");
  if (!IsPythonName(entry) || entry.find('.') != std::string::npos) {
    Reject("{}: 'entry_point' must be a Python name", place);
  }
  const std::string instruction =
      fmt::format("Complete the function `{}` in `/workspace/solution.py`, as its docstring describes.\n", entry);
  // The prompt comes first, so the helpers that some tests call are the dataset's own. The import then replaces its
  // empty entry point, which some tests call by name.
  const std::string test =
      fmt::format("{}\n\nfrom solution import {}\n\n{}\n\ncheck({})\n", prompt, entry, field("test"), entry);
  Tree task;
  Put(task, "task.toml", {EntryKind::kFile, kTaskToml});
  Put(task, "instruction.md", {EntryKind::kFile, instruction});
  Put(task, "workspace/solution.py", {EntryKind::kFile, prompt});
  Put(task, "solution/solution.py", {EntryKind::kFile, prompt + field("canonical_solution")});
  Put(task, "tests/test_solution.py", {EntryKind::kFile, test});
  return {name, std::move(task)};
}

// Under a hidden name first, so that a task is whole or absent.
void Write(const Tree& task, const fs::path& dir) {
  const fs::path draft = dir.parent_path() / fmt::format(".import-{}", ::getpid());
  fs::remove_all(draft);
  fs::create_directories(draft);
  for (const auto& [path, entry] : task) {
    if (entry.IsFile()) {
      WriteAll(Open(draft / path, O_WRONLY | O_CREAT | O_EXCL, 0666).get(), entry.data, (draft / path).native());
    } else {
      fs::create_directory(draft / path);
    }
  }
  fs::rename(draft, dir);
}

}  // namespace

size_t ImportHumanEval(const fs::path& file, const fs::path& out) {
  const std::string text = Decompress(file);
  RequireUtf8(text, file.native());
  if (fs::exists(out) && !fs::is_directory(out)) Reject("{}: not a folder", out.native());
  std::map<std::string, Tree> tasks;
  std::string_view rest = text;
  for (size_t number = 1; !rest.empty(); ++number) {
    const size_t length = std::min(rest.find('\n'), rest.size() - 1) + 1;
    const std::string_view line = TrimRight(StripBom(rest.substr(0, length)));
    rest.remove_prefix(length);
    if (line.empty()) continue;
    const std::string place = fmt::format("{}:{}", file.native(), number);
    auto [name, task] = Convert(line, place);
    std::vector<Dropped> special;
    if (fs::exists(out / name) && LoadTree(out / name, special) != task) {
      Reject("{}: already exists with other contents; import into another folder", (out / name).native());
    }
    if (!tasks.emplace(name, std::move(task)).second) Reject("{}: an earlier problem is also named {}", place, name);
  }
  if (tasks.empty()) Reject("{}:1: the file has no problems", file.native());
  for (const auto& [name, task] : tasks) {
    if (!fs::exists(out / name)) Write(task, out / name);
  }
  return tasks.size();
}

}  // namespace proctor
