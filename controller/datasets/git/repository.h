#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "common/host/scratch_folder.h"
#include "common/host/tree.h"

namespace proctor {

// What a commit holds, without the contents.
struct GitFile {
  EntryKind kind = EntryKind::kFile;  // A submodule is a folder.
  std::string object;
  int64_t bytes = 0;

  bool operator==(const GitFile&) const = default;
};
using GitFiles = std::map<std::string, GitFile>;

// Somebody else's repository. Only git's plumbing reads it, so none of its hooks, filters or attributes take effect.
// Whatever is wrong with it is an InputError.
class GitRepository {
 public:
  // A folder, or a URL to clone.
  explicit GitRepository(const std::string& source);

  // Its folder's, without ".git".
  const std::string& name() const { return name_; }
  // Each of these takes a commit, and the first returns its full id.
  std::string Resolve(const std::string& revision) const;
  std::string FirstParent(const std::string& commit) const;
  std::string Message(const std::string& commit) const;
  GitFiles List(const std::string& commit) const;
  // A .git folder with this commit checked out, and no other.
  Tree ShallowClone(const std::string& commit) const;

  Tree Read(const GitFiles& files) const;

 private:
  std::string Git(const std::filesystem::path& dir, const std::vector<std::string>& words,
                  const std::string& input = "") const;

  std::string source_;
  std::string name_;
  ScratchFolder scratch_;
  std::filesystem::path dir_;
};

}  // namespace proctor
