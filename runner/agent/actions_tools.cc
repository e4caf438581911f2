// Three actions on files, with which the model can run nothing.
#include <fcntl.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "common/base/fd.h"
#include "common/text/text.h"
#include "common/wire/protocol.h"
#include "runner/agent/subprocess.h"
#include "runner/agent/tool.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxFileBytes = size_t{256} << 10;
constexpr size_t kMaxListed = 1000;
constexpr double kSyntaxCheckSec = 120;

// Nothing else runs in this sandbox, so the answer cannot change between the check and the use.
fs::path WorkspaceFile(const Doc& arguments) {
  const std::string& name = TextAt(arguments, "path");
  std::error_code error;
  fs::path path = fs::canonical(fs::path(kWorkspaceDir) / name, error);
  if (error || name.find('\0') != std::string::npos || !IsWithin(path.native(), kWorkspaceDir) ||
      !fs::is_regular_file(path)) {
    Fail("'{}' is not a file in the workspace", name);
  }
  return path;
}

// The sandbox would let any file be changed, but the others would be dropped from the submission.
bool IsWritable(const fs::path& file) {
  static const char* const list = std::getenv("PROCTOR_WRITABLE");
  if (list == nullptr) return true;
  static const std::vector<std::string> paths = Split(ReadUpTo(Open(list, O_RDONLY).get(), SIZE_MAX), '\n');
  return std::ranges::any_of(paths, [&](const std::string& path) {
    return !path.empty() && IsWithin(file.lexically_relative(kWorkspaceDir).native(), path);
  });
}

std::string ListFiles(const Doc& arguments) {
  const std::string& name = TextAt(arguments, "folder");
  const fs::path folder = fs::weakly_canonical(fs::path(kWorkspaceDir) / name);
  if (name.find('\0') != std::string::npos || !IsWithin(folder.native(), kWorkspaceDir) || !fs::is_directory(folder))
    Fail("that is no folder in the workspace");
  std::vector<std::string> lines;
  for (auto item = fs::recursive_directory_iterator(folder); item != fs::recursive_directory_iterator(); ++item) {
    if (item->path().filename() == ".git") item.disable_recursion_pending();
    if (!item->is_regular_file()) continue;
    lines.push_back(fmt::format("{} ({} bytes, {})", item->path().lexically_relative(kWorkspaceDir).native(),
                                item->file_size(), IsWritable(item->path()) ? "writable" : "read-only"));
  }
  std::ranges::sort(lines);
  if (lines.size() > kMaxListed) {
    lines[kMaxListed] = fmt::format("[and {} more]", lines.size() - kMaxListed);
    lines.resize(kMaxListed + 1);
  }
  return Join(lines, "\n");
}

std::string ReadWorkspaceFile(const Doc& arguments) {
  std::string text = ReadUpTo(Open(WorkspaceFile(arguments), O_RDONLY).get(), kMaxFileBytes + 1);
  if (text.size() > kMaxFileBytes) Fail("the file is larger than {} KiB", kMaxFileBytes >> 10);
  if (FindInvalidUtf8(text) != std::string::npos) Fail("the file is not UTF-8");
  return text;
}

// Reads the text on standard input, and runs none of it. Empty if we know no checker.
std::vector<std::string> SyntaxChecker(const fs::path& path) {
  const auto python = [](const std::string& module, const std::string& line) {
    return std::vector<std::string>{"python3", "-ISc",
                                    fmt::format("import sys, {}; sys.tracebacklimit = 0; {}", module, line)};
  };
  const auto compiler = [&](const char* language, const char* standard) {
    return std::vector<std::string>{"gcc", "-fsyntax-only", standard, "-iquote", path.parent_path(), "-I.",
                                    "-x",  language,        "-"};
  };
  const std::string type = path.extension();
  if (type == ".py") return python("sys", "compile(sys.stdin.buffer.read(), 'content', 'exec')");
  if (type == ".json") return python("json", "json.load(sys.stdin.buffer)");
  if (type == ".toml") return python("tomllib", "tomllib.load(sys.stdin.buffer)");
  if (type == ".sh" || type == ".bash") return {"bash", "-n"};
  if (type == ".c") return compiler("c", "-std=gnu17");
  if (type == ".cc" || type == ".cpp" || type == ".cxx") return compiler("c++", "-std=gnu++20");
  return {};
}

void Overwrite(const fs::path& path, const std::string& text) {
  WriteAll(Open(path, O_WRONLY | O_TRUNC).get(), text, path.native());
}

std::string WriteWorkspaceFile(const Doc& arguments) {
  const fs::path path = WorkspaceFile(arguments);
  const std::string& text = TextAt(arguments, "content");
  if (!IsWritable(path)) Fail("'{}' is read-only", TextAt(arguments, "path"));
  const std::vector<std::string> checker = SyntaxChecker(path);
  if (!checker.empty()) {
    const Ran ran = RunProgram(checker, text, kSyntaxCheckSec);
    if (ran.status != 0) Fail("the syntax check failed, so the file is unchanged:\n{}", ran.output);
  }
  const std::string before = ReadUpTo(Open(path, O_RDONLY).get(), SIZE_MAX);
  try {
    Overwrite(path, text);
  } catch (const std::system_error&) {  // The disk is full, but what was there has just been given back.
    Overwrite(path, before);
    throw;
  }
  return fmt::format("wrote {} bytes{}", text.size(), checker.empty() ? "; this kind of file has no syntax check" : "");
}

}  // namespace

Toolkit ActionsToolkit() {
  const Tool::Parameter path{"path", "Relative to the workspace."};
  return {
      "You work on the files of a workspace. You cannot run anything: list and read the files, and rewrite the "
      "writable ones. When the task is done, reply without calling a tool.",
      {{"list_files",
        "Lists the files below a folder, and says which are writable.",
        {{"folder", "Use . for the whole workspace."}},
        ListFiles},
       {"read_file", "Returns a file's text.", {path}, ReadWorkspaceFile},
       {"write_file",
        "Replaces the whole text of a writable file, if the new text passes a syntax check.",
        {path, {"content", "The new text."}},
        WriteWorkspaceFile}}};
}

}  // namespace proctor
