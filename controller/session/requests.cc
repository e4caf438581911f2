#include "controller/session/requests.h"

#include <algorithm>

#include "common/config/json_node.h"
#include "common/text/text.h"

namespace proctor::session {
namespace {

const std::map<std::string, std::vector<std::string>>& PublicArguments() {
  static const std::map<std::string, std::vector<std::string>> arguments = {
      {"hello", {"format"}},
      {"reset", {}},
      {"volume.create", {"volume", "bytes", "files"}},
      {"volume.put", {"volume", "stream"}},
      {"volume.get", {"volume", "stream", "window", "paths", "bytes", "files"}},
      {"volume.copy", {"volume", "sources", "paths", "bytes", "files"}},
      {"volume.destroy", {"volume"}},
      {"sandbox.create",
       {"sandbox", "policy", "limits", "volumes", "environment", "directory", "joinable", "port", "argv", "stdin",
        "stdout", "stderr", "window"}},
      {"sandbox.listen", {"sandbox", "port", "window"}},
      {"sandbox.pause", {"sandbox"}},
      {"sandbox.resume", {"sandbox"}},
      {"sandbox.destroy", {"sandbox"}},
      {"exec",
       {"exec", "sandbox", "argv", "environment", "directory", "timeout_sec", "stdin", "stdout", "stderr", "terminal",
        "window", "user"}},
      {"kill", {"exec", "signal"}},
      {"resize", {"exec", "rows", "columns"}},
  };
  return arguments;
}

void CheckName(const Node& node) {
  const std::string& name = node.String();
  const auto is_allowed = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '.' || c == '_' || c == '-';
  };
  if (name.empty() || name.size() > kMaxNameBytes || !std::ranges::all_of(name, is_allowed))
    node.Reject(fmt::format("'{}' must be 1 to {} letters, digits, '.', '_' or '-'", node.key, kMaxNameBytes));
}

// As a task's is read, except that it can name no file.
Policy ReadClientPolicy(const Node* node, const Json& request, const RunPolicies& policies) {
  if (node == nullptr) return policies.agent;
  const Json& given = request.at("policy");
  if (!given.is_string() && !given.is_object()) node->Reject("'policy' must be a shipped policy's name, or an object");
  if (const Node* base = given.is_string() ? node : node->Find("extends")) base->OneOf(ShippedPolicyNames());
  const std::string text = DumpJson(given);
  if (text.size() > kMaxConfigBytes)
    throw RequestError(kLimitCode, fmt::format("a policy has at most {} bytes", kMaxConfigBytes));
  try {
    if (given.is_string()) return policies.ForTask(*node, PolicyPath(node->String()));
    return Standalone(ParsePolicy(text, "", {&policies.agent, &policies.agent}));
  } catch (const InputError& error) {
    const std::string cause = CauseOf(error);
    Reject("in 'policy': {}", cause.substr(0, cause.find("; a task's policy")));  // That advice is for `run`.
  }
}

void TranslateSandbox(const Node& node, const RunPolicies& policies, GuestRequest& request) {
  const Node* joinable = node.Find("joinable");
  for (const char* key : {"argv", "stdin", "stdout", "stderr"}) {
    if (joinable != nullptr && joinable->Bool() && node.Find(key) != nullptr)
      node.Reject(fmt::format("a joinable sandbox has no '{}'; use 'exec'", key));
  }
  if (const Node* volumes = node.Find("volumes")) {
    if (volumes->Items().size() > kMaxVolumesInASandbox)
      throw RequestError(kLimitCode, fmt::format("a sandbox has at most {} volumes", kMaxVolumesInASandbox));
    for (const Node& mount : volumes->Items()) mount.AllowKeys({"volume", "path", "writable"});
  }
  if (const Node* limits = node.Find("limits")) {
    limits->AllowKeys(
        {"memory_mb", "processes", "cpus", "storage_mb", "files", "file_size_mb", "open_files", "wall_sec", "cpu_sec"});
  }
  const Policy policy = ReadClientPolicy(node.Find("policy"), request.arguments, policies);
  request.arguments["policy"] = policy.text;
  request.hold_sec = policy.hold_sec;
}

void FindStreams(const Node& node, GuestRequest& request) {
  const auto add = [&](const Node* name, const char* place, StreamKind kind) {
    if (name == nullptr) return;
    CheckName(*name);
    request.streams.push_back({Json::json_pointer(place), kind});
  };
  add(node.Find("stdin"), "/stdin", StreamKind::kInput);
  add(node.Find("stdout"), "/stdout", StreamKind::kOutput);
  add(node.Find("stderr"), "/stderr", StreamKind::kOutput);
  if (const Node* terminal = node.Find("terminal")) {
    terminal->AllowKeys({"stream", "rows", "columns"});
    add(&terminal->Get("stream"), "/terminal/stream", StreamKind::kTerminal);
  }
  if (request.op == "volume.put") add(&node.Get("stream"), "/stream", StreamKind::kTreeIn);
  if (request.op == "volume.get") add(&node.Get("stream"), "/stream", StreamKind::kTreeOut);
  StreamOptions& options = request.stream_options;
  if (const Node* window = node.Find("window")) options.window = window->Integer(0, kMaxCredit);
  if (request.op != "volume.get") return;
  if (const Node* bytes = node.Find("bytes")) options.bytes = bytes->Integer(0, INT64_MAX);
  if (const Node* files = node.Find("files")) options.files = files->Integer(0, INT64_MAX);
}

}  // namespace

const std::vector<std::string>& PublicOps() {
  static const std::vector<std::string> ops = [] {
    std::vector<std::string> names = {"stream.close", "stream.credit", "stream.data", "stream.end", "stream.entry"};
    for (const auto& item : PublicArguments()) names.push_back(item.first);
    std::ranges::sort(names);
    return names;
  }();
  return ops;
}

GuestRequest TranslateRequest(const Json& request, const RunPolicies& policies) {
  Node node = ToNode(request, "the request");
  GuestRequest translated{node.Get("op").OneOf(PublicOps()), request};
  const auto arguments = PublicArguments().find(translated.op);
  if (arguments == PublicArguments().end()) node.Reject("a stream's lines cannot be part of a batch");
  std::erase_if(node.children, [](const Node& member) { return member.key == "op" || member.key == "id"; });
  node.AllowKeys(arguments->second);
  node.CheckFormat();
  for (const char* key : {"volume", "sandbox", "exec"}) {
    if (std::ranges::count(arguments->second, std::string_view(key)) != 0) CheckName(node.Get(key));
  }
  FindStreams(node, translated);
  if (translated.op == "sandbox.create") TranslateSandbox(node, policies, translated);
  for (const char* ours : {"id", "format", "window"}) translated.arguments.erase(ours);
  return translated;
}

}  // namespace proctor::session
