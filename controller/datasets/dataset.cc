#include "controller/datasets/dataset.h"

#include <fcntl.h>
#include <zlib.h>

#include <array>
#include <cmath>
#include <cstring>
#include <set>
#include <sstream>

#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/text/text.h"
#include "common/values/cases.h"
#include "common/values/records.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

// Under a hidden name first, so that a task is whole or absent.
void Write(const Tree& task, const fs::path& dir) {
  const fs::path draft = dir.parent_path() / fmt::format(".import-{}", ::getpid());
  fs::remove_all(draft);
  fs::create_directories(draft);
  for (const auto& [path, entry] : task) {
    if (entry.IsFile()) {
      const mode_t mode = entry.kind == EntryKind::kExecutable ? 0777 : 0666;
      WriteAll(Open(draft / path, O_WRONLY | O_CREAT | O_EXCL, mode).get(), entry.data(), (draft / path).native());
    } else if (entry.kind == EntryKind::kLink) {
      fs::create_symlink(entry.data(), draft / path);
    } else {
      fs::create_directory(draft / path);
    }
  }
  fs::rename(draft, dir);
}

}  // namespace

const std::string& Record::Text(const char* key) const {
  const Value* found = value.Find(key, Value::Kind::kString);
  if (found == nullptr || found->text().empty()) Reject("{}: '{}' is missing, empty or not a string", place, key);
  return found->text();
}

std::string Record::TaskName(const char* key) const {
  std::string name = Text(key);
  if (name.size() > 200) Reject("{}: '{}' is longer than 200 bytes", place, key);
  for (char& c : name) {
    if ((c & 0x80) == 0 && std::isalnum(c) == 0 && c != '_' && (c != '.' || &c == name.data())) c = '-';
  }
  return name;
}

const std::string& Record::EntryPoint() const {
  const std::string& name = Text("entry_point");
  if (!IsPythonName(name) || name.find('.') != std::string::npos)
    Reject("{}: 'entry_point' must be a Python name", place);
  return name;
}

bool IsMissingText(const Value& text) {
  return text.kind == Value::Kind::kNone ||
         (text.kind == Value::Kind::kFloat && std::isnan(std::get<double>(text.data)));
}

std::string ReadDataset(const fs::path& file) {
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
  if (text.starts_with("PAR1")) {
    Reject(
        "{}: it is Parquet, and must be JSON Lines. With pandas and pyarrow, this converts it: python3 -c 'import "
        "sys, pandas; pandas.read_parquet(sys.argv[1]).to_json(sys.argv[2], orient=\"records\", lines=True)' {} {}",
        file.native(), ShellWord(file), ShellWord(file.filename().replace_extension(".jsonl")));
  }
  return text;
}

void VisitRecords(std::istream& in, const fs::path& file, const std::function<void(const Record&)>& visit) {
  in.clear();
  in.seekg(0);
  bool any = false;
  ReadJsonRecords(in, file, [&](JsonRecord record) {
    const std::string place = fmt::format("{}:{}", file.native(), record.line);
    if (record.value.kind != Value::Kind::kDict) Reject("{}: expected a JSON object", place);
    visit({place, record.text, std::move(record.value)});
    any = true;
  });
  if (!any) Reject("{}:1: the file is empty", file.native());
}

void ReadRecords(const fs::path& file, const std::function<void(const Record&)>& visit) {
  std::istringstream text(ReadDataset(file));
  VisitRecords(text, file, visit);
}

Tree ProblemFiles(const Record& problem, const std::string& check) {
  const std::string& prompt = problem.Text("prompt");
  const std::string instruction = fmt::format(
      "Complete the function `{}` in `/workspace/solution.py`, as its docstring describes.\n", problem.EntryPoint());
  Tree task;
  Put(task, "task.toml",
      {EntryKind::kFile, "[agent]\ntimeout_sec = 600\nwritable = [\"solution.py\"]\n\n[[check]]\n" + check});
  Put(task, "instruction.md", {EntryKind::kFile, instruction});
  Put(task, "workspace/solution.py", {EntryKind::kFile, prompt});
  Put(task, "solution/solution.py", {EntryKind::kFile, prompt + problem.Text("canonical_solution")});
  return task;
}

void StoreTask(const Tree& task, const fs::path& dir) {
  if (!fs::exists(dir)) return Write(task, dir);
  std::vector<Dropped> special;
  if (LoadTree(dir, special) != task)
    Reject("{}: already exists with other contents; import into another folder", dir.native());
}

size_t ImportTasks(const fs::path& file, const fs::path& out, const std::function<void(const Record&)>& check,
                   const Convert& convert, const Selection& selection) {
  if (fs::exists(out) && !fs::is_directory(out)) Reject("{}: not a folder", out.native());
  std::istringstream text(ReadDataset(file));  // Once, for it may be a pipe.
  std::set<std::string> names;
  VisitRecords(text, file, [&](const Record& problem) {
    const std::string name = problem.TaskName(selection.id_key);
    if (!selection.only.empty() && !selection.only.contains(name)) return;
    check(problem);
    if (!names.insert(name).second) Reject("{}: an earlier problem is also named {}", problem.place, name);
  });
  for (const std::string& name : selection.only) {
    if (!names.contains(name)) Reject("{}: no line has the {} '{}'", file.native(), selection.id_key, name);
  }
  for (const bool existing : {true, false}) {  // A clash shows before anything is written.
    VisitRecords(text, file, [&](const Record& problem) {
      const std::string name = problem.TaskName(selection.id_key);
      if (names.contains(name) && fs::exists(out / name) == existing) StoreTask(convert(problem), out / name);
    });
  }
  return names.size();
}

}  // namespace proctor
