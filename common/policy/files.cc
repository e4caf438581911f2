// A policy's mounts and decoys.
#include <algorithm>

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/policy/sections.h"
#include "common/text/text.h"

namespace proctor {
namespace {

constexpr size_t kMaxMounts = 128;
constexpr size_t kMaxDecoys = 100;
constexpr size_t kMaxDecoyBytes = 8192;
constexpr size_t kMaxDecoyPathBytes = 255;

const std::string& AbsolutePath(const Node& node) {
  const std::string& path = node.String();
  if (!path.starts_with('/') || !IsPlainRelativePath(path.substr(1))) {
    node.Reject(fmt::format("'{}' must be an absolute path below /, with no '.', '..' or trailing slash", path));
  }
  return path;
}

void RejectOverlap(const Node& node, std::initializer_list<std::string_view> places, std::string_view reason) {
  for (const std::string_view place : places) {
    if (Overlap(node.String(), place)) {
      node.Reject(fmt::format("'{}' overlaps {}, {}", node.String(), place, reason));
    }
  }
}

void RejectProvided(const Node& path) {
  RejectOverlap(path, {"/proc", "/dev", "/task", "/agent", "/opt/proctor", "/etc/passwd", "/etc/group", "/etc/hosts"},
                "which Proctor provides");
}

MountRule ReadMount(const Node& node, const std::string& type) {
  MountRule rule;
  rule.place = node.Place();
  rule.path = AbsolutePath(node.Get("path"));
  if (type != "tmpfs" || rule.path != "/dev/shm") {
    RejectProvided(node.Get("path"));
    RejectOverlap(node.Get("path"), {"/workspace", "/tests", "/solution"}, "which Proctor provides");
  }
  if (type == "bind") {
    node.AllowKeys({"type", "path", "source", "writable", "optional"});
    const Node& source = node.Get(node.Find("source") != nullptr ? "source" : "path");
    rule.source = AbsolutePath(source);
    RejectOverlap(source, {"/run", "/proc", "/sys", "/dev"}, "which leads out of the sandbox even when read-only");
    if (const Node* writable = node.Find("writable")) rule.writable = writable->Bool();
    if (const Node* optional = node.Find("optional")) rule.optional = optional->Bool();
  } else if (type == "tmpfs") {
    node.AllowKeys({"type", "path", "size_mb"});
    rule.type = MountRule::Type::kTmpfs;
    rule.writable = true;
    if (const Node* size = node.Find("size_mb")) rule.size_mb = size->Integer(1, 1 << 20);
  } else {
    node.AllowKeys({"type", "path", "target"});
    rule.type = MountRule::Type::kSymlink;
    rule.source = node.Get("target").String();
    if (rule.source.empty()) node.Reject("'target' must not be empty");
  }
  return rule;
}

bool Covers(const MountRule& wide, const MountRule& rule) {
  if (wide.type != rule.type || (rule.writable && !wide.writable)) return false;
  if (rule.type == MountRule::Type::kBind) {
    return IsWithin(rule.path, wide.path) && rule.source == wide.source + rule.path.substr(wide.path.size());
  }
  return rule.path == wide.path && rule.source == wide.source &&
         (wide.size_mb == 0 || (rule.size_mb != 0 && rule.size_mb <= wide.size_mb));
}

// The shipped policies' standard files. A policy that was written before one was added may use its place, or lack it.
bool IsStandardFile(const MountRule& rule) {
  return rule.place.starts_with(PoliciesDir().native() + "/") &&
         (IsWithin(rule.path, "/etc") || IsWithin(rule.path, "/var"));
}

}  // namespace

void MakeRoom(const std::string& path, Policy& policy) {
  std::erase_if(policy.mounts, [&](const MountRule& rule) { return IsStandardFile(rule) && Overlap(rule.path, path); });
}

void ReadMounts(const Node& list, const Policy* ceiling, Policy& policy) {
  std::vector<MountRule> own;
  for (const Node& item : list.Items()) {
    item.AllowKeys({"type", "path", "source", "target", "writable", "optional", "size_mb"});
    const std::string& type = item.Get("type").OneOf({"bind", "tmpfs", "symlink", "none"});
    const std::string& path = item.Get("path").String();
    const size_t replaced = std::erase_if(policy.mounts, [&](const MountRule& rule) { return rule.path == path; });
    if (type == "none") {
      item.AllowKeys({"type", "path"});
      if (replaced == 0) item.Reject(fmt::format("there is no inherited mount at '{}' to remove", path));
      continue;
    }
    const MountRule rule = ReadMount(item, type);
    const auto covers = [&](const MountRule& wide) { return Covers(wide, rule); };
    const bool loosens = ceiling != nullptr && std::ranges::none_of(ceiling->mounts, covers);
    if (loosens && IsStandardFile(rule)) {
      policy.extends = true;  // Its text no longer says what it is.
      continue;
    }
    RejectLoosening(loosens, item, "mount " + rule.path);
    MakeRoom(rule.path, policy);
    own.push_back(rule);
  }
  policy.mounts.insert(policy.mounts.end(), own.begin(), own.end());
  if (policy.mounts.size() > kMaxMounts) list.Reject(fmt::format("more than {} mounts", kMaxMounts));
}

void ReadDecoys(const Node& list, Policy& policy) {
  std::set<std::string> own;
  for (const Node& item : list.Items()) {
    item.AllowKeys({"path", "content"});
    const Node& node = item.Get("path");
    const std::string& path = AbsolutePath(node);
    RejectProvided(node);
    if (path == "/workspace" || path == "/tests" || path == "/solution") node.Reject("a decoy is a file, not a folder");
    if (path.size() > kMaxDecoyPathBytes) node.Reject(fmt::format("longer than {} bytes", kMaxDecoyPathBytes));
    if (!own.insert(path).second) node.Reject(fmt::format("the decoy '{}' appears twice", path));
    const Node* content = item.Find("content");
    if (content != nullptr && content->String().size() > kMaxDecoyBytes) {
      content->Reject(fmt::format("'content' is longer than {} bytes", kMaxDecoyBytes));
    }
    MakeRoom(path, policy);
    policy.decoys[path] = {content != nullptr ? content->String() : "", item.Place()};
    if (policy.decoys.size() > kMaxDecoys) item.Reject(fmt::format("more than {} decoys", kMaxDecoys));
  }
}

void RejectContradictions(const Policy& policy) {
  struct Claim {
    std::string path;
    std::string owner;
    bool holds_decoys = false;
  };
  std::vector<Claim> claims;
  const auto claim = [&](const std::string& path, const std::string& place, const char* kind, bool holds_decoys) {
    for (const Claim& other : claims) {
      const bool held = other.holds_decoys && kind == std::string_view("decoy") && !IsWithin(other.path, path);
      if (Overlap(path, other.path) && !held) Reject("{}: '{}' overlaps {}", place, path, other.owner);
    }
    claims.push_back({path, fmt::format("the earlier {} '{}', at {}", kind, path, place), holds_decoys});
  };
  for (const char* path : {kResolverFile, kNameServiceFile, kAuthorityFile}) {
    if (policy.honeynet != HoneynetUse::kOff)
      claims.push_back({path, fmt::format("{}, which the honeynet needs", path)});
  }
  for (const MountRule& rule : policy.mounts)
    claim(rule.path, rule.place, "mount", rule.type == MountRule::Type::kTmpfs);
  for (const auto& [path, decoy] : policy.decoys) claim(path, decoy.place, "decoy", false);
}

}  // namespace proctor
