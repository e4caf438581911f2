#include "controller/datasets/git/repository.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <sstream>

#include "common/base/error.h"
#include "common/host/process.h"
#include "common/host/real_path.h"
#include "common/text/text.h"
#include "controller/tasks/task.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxGitOutputBytes = 2 * kMaxTreeBytes;
constexpr size_t kSha1Digits = 40;

// Within a hook or `git rebase --exec`, these would turn git to another repository.
constexpr const char* kRunGit =
    R"(unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_COMMON_DIR
       exec git --no-replace-objects -c core.fsmonitor=false -c core.hooksPath=/dev/null -C "$@" >&3)";

bool IsGitFolder(const std::string& name) { return LowerCase(name) == ".git"; }

std::string NameOf(std::string source) {
  for (const std::string_view ending : {"/", ".git", "/"}) {
    if (source.ends_with(ending)) source.resize(source.size() - ending.size());
  }
  std::string name = source.substr(source.find_last_of("/:") + 1, 100);
  for (char& c : name) {
    if ((c & 0x80) != 0 || (std::isalnum(c) == 0 && c != '_' && (c != '.' || &c == name.data()))) c = '-';
  }
  return name;
}

}  // namespace

GitRepository::GitRepository(const std::string& source) : source_(source), dir_(scratch_.path() / "clone") {
  if (!FindProgram("git")) Fail("git is not installed");
  std::error_code unreadable;
  if (fs::is_directory(source, unreadable)) {
    // Git would search upwards, and take any folder of a repository for the whole.
    dir_ = RealPath(source);
    if (!fs::exists(dir_ / ".git", unreadable) && !fs::exists(dir_ / "HEAD", unreadable))
      Reject("{}: not a git repository, or not its top folder", source);
    name_ = NameOf(dir_);
    Git(dir_, {"rev-parse", "--git-dir"});
  } else if (source.find(':') != std::string::npos) {
    name_ = NameOf(source);
    fmt::print(stderr, "proctor: cloning {}\n", Printable(source));
    Git(scratch_.path(), {"clone", "--quiet", "--mirror", "--template=", "--", source, dir_});
  } else {
    Reject("{}: no such folder, and not a URL", source);
  }
}

std::string GitRepository::Git(const fs::path& dir, const std::vector<std::string>& words,
                               const std::string& input) const {
  const fs::path in = scratch_.path() / "in";
  const fs::path out = scratch_.path() / "out";
  WriteAll(Open(in, O_WRONLY | O_CREAT | O_TRUNC, 0600).get(), input, in.native());
  std::vector<std::string> argv = {"sh", "-c", kRunGit, "sh", dir};
  argv.insert(argv.end(), words.begin(), words.end());
  Process git(argv, {.input = Open(in, O_RDONLY).get(),
                     .shared = {Open(out, O_WRONLY | O_CREAT | O_TRUNC, 0600).get()},
                     .inherit_environment = true});
  if (git.Wait() != 0) {
    const std::string& said = git.output_tail();
    const std::string_view cause = std::string_view(said).substr(std::min(said.find("fatal: "), said.size()));
    Reject("{}: git {} failed: {}", source_, words.at(0),
           Join(Split(TrimRight(cause.empty() ? said : cause.substr(std::strlen("fatal: "))), '\n'), " "));
  }
  return ReadUpTo(Open(out, O_RDONLY).get(), kMaxGitOutputBytes);
}

std::string GitRepository::Resolve(const std::string& revision) const {
  const bool is_one_line = !revision.empty() && revision.find_first_of("\r\n") == std::string::npos;
  const std::string answer = is_one_line ? Git(dir_, {"cat-file", "--batch-check"}, revision + "^{commit}\n") : "";
  const std::vector<std::string> fields = Split(TrimRight(answer), ' ');
  if (fields.size() == 3 && fields[1] == "commit" && fields[2] != "missing") return fields[0];
  Reject("{}: '{}' {}", source_, Printable(revision, 200),
         fields.back() == "ambiguous" ? "is the start of several ids; give more of it" : "names no commit there");
}

std::string GitRepository::FirstParent(const std::string& commit) const {
  const std::vector<std::string> ids = Split(TrimRight(Git(dir_, {"rev-list", "--parents", "-1", commit, "--"})), ' ');
  if (ids.size() < 2)
    Reject("{}: {:.8} has no parent to start from: it is the first commit, or the clone is shallow", source_, commit);
  return ids[1];
}

std::string GitRepository::Message(const std::string& commit) const {
  const std::string text = Git(dir_, {"rev-list", "-1", "--encoding=UTF-8", "--format=%B", commit, "--"});
  return std::string(TrimRight(text.substr(text.find('\n') + 1)));
}

GitFiles GitRepository::List(const std::string& commit) const {
  GitFiles files;
  int64_t bytes = 0;
  for (const std::string& line : Split(Git(dir_, {"ls-tree", "-r", "-z", "--long", "--full-tree", commit}), '\0')) {
    if (line.empty()) continue;
    const std::string path = line.substr(line.find('\t') + 1);
    std::string mode;
    std::string type;
    GitFile file;
    std::istringstream(line.substr(0, line.find('\t'))) >> mode >> type >> file.object >> file.bytes;
    file.kind = type == "commit"   ? EntryKind::kDirectory
                : mode == "120000" ? EntryKind::kLink
                : mode == "100755" ? EntryKind::kExecutable
                                   : EntryKind::kFile;
    if (!IsPlainRelativePath(path) || !IsWithinPathLimits(path) || std::ranges::any_of(Split(path, '/'), IsGitFolder))
      Reject("{}: {:.8} has the path '{}', which no workspace can", source_, commit, Printable(path, 200));
    bytes += file.bytes;
    files[path] = std::move(file);
    if (bytes > kMaxTreeBytes || std::ssize(files) > kMaxTreeEntries) {
      Reject("{}: {:.8} is larger than a workspace can be, which is {} MiB and {} files", source_, commit,
             kMaxTreeBytes >> 20, kMaxTreeEntries);
    }
  }
  return files;
}

Tree GitRepository::Read(const GitFiles& files) const {
  std::string wanted;
  for (const auto& [path, file] : files) wanted += file.kind == EntryKind::kDirectory ? "" : file.object + "\n";
  const std::string objects = Git(dir_, {"cat-file", "--batch"}, wanted);
  std::string_view rest = objects;
  Tree tree;
  for (const auto& [path, file] : files) {
    TreeEntry entry{file.kind};
    if (file.kind != EntryKind::kDirectory) {
      const std::string header = fmt::format("{} blob {}\n", file.object, file.bytes);
      const auto size = static_cast<size_t>(file.bytes);
      if (!rest.starts_with(header) || rest.size() <= header.size() + size)
        Reject("{}: the contents of '{}' are missing", source_, Printable(path, 200));
      entry.Append(rest.substr(header.size(), size));
      rest.remove_prefix(header.size() + size + 1);
    }
    Put(tree, path, std::move(entry));
  }
  return tree;
}

Tree GitRepository::ShallowClone(const std::string& commit) const {
  const ScratchFolder work;
  const fs::path clone = work.path() / ".git";
  const bool is_sha1 = commit.size() == kSha1Digits;
  const std::string config =
      fmt::format("[core]\n\trepositoryformatversion = {}\n{}[user]\n\tname = Agent\n\temail = agent@example.invalid\n",
                  is_sha1 ? 0 : 1, is_sha1 ? "" : "[extensions]\n\tobjectformat = sha256\n");
  fs::create_directories(clone / "objects/pack");
  fs::create_directories(clone / "refs/heads");
  for (const auto& [name, text] : {std::pair<const char*, std::string>{"HEAD", "ref: refs/heads/main\n"},
                                   {"refs/heads/main", commit + "\n"},
                                   {"shallow", commit + "\n"},
                                   {"config", config}}) {
    WriteAll(Open(clone / name, O_WRONLY | O_CREAT, 0600).get(), text, name);
  }
  // Packed anew and without deltas, so that the bytes depend on nothing else in the repository.
  const std::string objects = Git(dir_, {"rev-list", "--objects", "--no-walk", commit, "--"});
  const std::string pack =
      Git(dir_, {"pack-objects", "--quiet", "--stdout", "--no-reuse-object", "--window=0", "--compression=6"}, objects);
  Git(work.path(), {"index-pack", "--stdin", "--no-rev-index"}, pack);
  Git(work.path(), {"read-tree", "HEAD"});
  std::vector<Dropped> none;
  return LoadTree(work.path(), none);
}

}  // namespace proctor
