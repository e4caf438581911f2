#include "controller/datasets/git/installed_files.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/host/toml_config.h"
#include "common/text/text.h"
#include "controller/tasks/pins.h"

namespace proctor {
namespace {

constexpr const char* kMetadataFolder = ".git/installed";  // There it is none of the repository's files.
constexpr const char* kUnknownVersion = "0.0.0";
constexpr const char* kVersionModule =
    "__version__ = version = \"0.0.0\"\n__version_tuple__ = version_tuple = (0, 0, 0)\n"
    "__commit_id__ = commit_id = None\n";

// Empty if it is not there.
std::string Setting(const Node& root, std::string_view dotted_key) {
  const Node* node = &root;
  for (const std::string& key : Split(dotted_key, '.')) {
    if ((node = node->Find(key)) == nullptr) return "";
  }
  return node->String();
}

void AddMetadata(const Node& project, Tree& workspace, TaskFile& file) {
  const std::string name = Setting(project, "project.name");
  const std::string given = Setting(project, "project.version");
  const std::string version = given.empty() ? kUnknownVersion : given;
  if (!PipPinProblem(name + "==" + version).empty()) return;
  std::string folder = PipName(name);
  std::ranges::replace(folder, '-', '_');
  Put(workspace, fmt::format("{}/{}-{}.dist-info/METADATA", kMetadataFolder, folder, version),
      {EntryKind::kFile, fmt::format("Metadata-Version: 2.1\nName: {}\nVersion: {}\n", name, version)});
  file.python_path.push_back(fmt::format("{}/{}", kWorkspaceDir, kMetadataFolder));
}

void AddVersionFile(const Node& project, Tree& workspace) {
  for (const char* key : {"tool.hatch.build.hooks.vcs.version-file", "tool.setuptools_scm.version_file",
                          "tool.setuptools_scm.write_to"}) {
    const std::string path = Setting(project, key);
    const auto folder = workspace.find(Parent(path));
    if (IsPlainRelativePath(path) && path.ends_with(".py") && folder != workspace.end() &&
        folder->second.kind == EntryKind::kDirectory) {
      workspace.try_emplace(path, TreeEntry{EntryKind::kFile, kVersionModule});
    }
  }
}

}  // namespace

void AddInstalledFiles(const Tree& files, Tree& workspace, TaskFile& file) try {
  if (file.python_path.empty() || !workspace.contains("pyproject.toml")) return;
  const Node project = ParseTomlConfig(workspace.at("pyproject.toml").data(), "pyproject.toml");
  const auto reads_metadata = [](const auto& item) {
    const auto has = [&](const char* text) { return item.second.data().find(text) != std::string::npos; };
    return item.first.ends_with(".py") && has("importlib") && has("metadata");
  };
  if (std::ranges::any_of(files, reads_metadata)) AddMetadata(project, workspace, file);
  AddVersionFile(project, workspace);
} catch (const InputError& error) {
  fmt::print(stderr, "proctor: warning: the project gets no metadata or version file: {}\n", Printable(error.what()));
}

}  // namespace proctor
