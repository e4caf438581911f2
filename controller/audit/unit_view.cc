#include "controller/audit/unit_view.h"

#include <algorithm>

#include "common/text/text.h"

namespace proctor {
namespace {

// The first part of a word, as a plain path below `base`.
std::string PlainPath(const Unit& unit, const std::string& word, const std::string& base) {
  const std::string written = Split(word.substr(std::min(word.find_first_not_of("-+"), word.size())), ':')[0];
  std::string path = std::filesystem::path(base + ExpandSpecifiers(unit, written)).lexically_normal();
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

std::vector<UnitSetting> PathsOf(const Unit& unit, std::initializer_list<const char*> keys, const char* base = "") {
  std::vector<UnitSetting> paths;
  for (const char* key : keys) {
    for (const auto& [word, place] : unit.file.Words(key)) {
      std::string path = PlainPath(unit, word, base);
      if (path.starts_with('/')) paths.push_back({std::move(path), place});
    }
  }
  return paths;
}

bool Covers(const std::vector<UnitSetting>& paths, const std::string& path) {
  return std::ranges::any_of(paths, [&](const UnitSetting& outer) { return IsWithin(path, outer.value); });
}

bool Reaches(const std::vector<UnitSetting>& paths, const std::string& path) {
  return std::ranges::any_of(
      paths, [&](const UnitSetting& other) { return IsWithin(path, other.value) || IsWithin(other.value, path); });
}

void Append(std::vector<UnitSetting>& to, const std::vector<UnitSetting>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

}  // namespace

UnitView::UnitView(const Unit& unit)
    : bound_(PathsOf(unit, {"BindPaths", "BindReadOnlyPaths"})),
      hidden_(PathsOf(unit, {"InaccessiblePaths", "InaccessibleDirectories", "TemporaryFileSystem"})),
      read_only_(PathsOf(unit, {"ReadOnlyPaths", "ReadOnlyDirectories"})) {
  const std::string root = PlainPath(unit, unit.file.Last("RootDirectory").value, "");
  has_own_root_ = (Covers(hidden_, "/") || !unit.file.Last("RootImage").value.empty() ||
                   root.find_first_not_of('/') != std::string::npos) &&
                  !Covers(bound_, "/");
  std::erase_if(hidden_, [](const UnitSetting& path) { return path.value == "/"; });
  std::vector<UnitSetting> made;
  for (const auto& [key, base] : {std::pair{"StateDirectory", "/var/lib/"}, std::pair{"CacheDirectory", "/var/cache/"},
                                  std::pair{"LogsDirectory", "/var/log/"}, std::pair{"RuntimeDirectory", "/run/"}}) {
    Append(made, PathsOf(unit, {key}, base));
  }
  // Those marked '+' lie below RootDirectory=. The others are the machine's, and reach it only if they lie there too.
  for (const char* key : {"ReadWritePaths", "ReadWriteDirectories"}) {
    for (const UnitSetting& word : unit.file.Words(key)) {
      const bool below_root = word.value.starts_with('+') || word.value.starts_with("-+");
      const std::string path = PlainPath(unit, word.value, below_root ? root : "");
      if (path.starts_with('/') && (!has_own_root_ || (!root.empty() && IsWithin(path, root))))
        made.push_back({path, word.place});
    }
  }
  std::erase_if(made, [&](const UnitSetting& path) { return Covers(hidden_, path.value); });
  writable_ = PathsOf(unit, {"BindPaths"});
  Append(writable_, made);
  const std::string protection = unit.file.Last("ProtectSystem").value;
  if (protection == "full") read_only_.push_back({"/etc", ""});
  if (protection == "full" || unit.file.IsOn("ProtectSystem")) read_only_.push_back({"/usr", ""});
  const bool sealed = (has_own_root_ && root.empty()) || protection == "strict" || unit.file.IsOn("DynamicUser") ||
                      Covers(read_only_, "/");
  if (!sealed) writable_.push_back({has_own_root_ ? root : "/", unit.path});
}

bool UnitView::Sees(const std::string& path) const {
  return Reaches(bound_, path) || (!has_own_root_ && !Covers(hidden_, path));
}

// The innermost setting decides.
bool UnitView::Writes(const std::string& path) const {
  return std::ranges::any_of(writable_, [&](const UnitSetting& open) {
    const auto closes = [&](const UnitSetting& shut) {
      return IsWithin(shut.value, open.value) && IsWithin(path, shut.value);
    };
    return IsWithin(open.value, path) || (IsWithin(path, open.value) && std::ranges::none_of(hidden_, closes) &&
                                          std::ranges::none_of(read_only_, closes));
  });
}

std::string ExpandSpecifiers(const Unit& unit, const std::string& value) {
  const std::string stem = unit.name.substr(0, unit.name.rfind('.'));
  const size_t at = stem.find('@');
  const std::map<char, std::string> known = {{'n', unit.name},
                                             {'N', stem},
                                             {'p', stem.substr(0, at)},
                                             {'i', at == std::string::npos ? "" : stem.substr(at + 1)},
                                             {'t', "/run"},
                                             {'S', "/var/lib"},
                                             {'C', "/var/cache"},
                                             {'L', "/var/log"},
                                             {'E', "/etc"},
                                             {'%', "%"}};
  std::string expanded;
  for (size_t i = 0; i < value.size(); ++i) {
    const bool specifier = value[i] == '%' && i + 1 < value.size() && known.contains(value[i + 1]);
    expanded += specifier ? known.at(value[++i]) : value.substr(i, 1);
  }
  return expanded;
}

}  // namespace proctor
