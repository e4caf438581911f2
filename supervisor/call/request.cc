#include "supervisor/call/request.h"

#include <algorithm>
#include <cctype>

#include "common/base/error.h"
#include "common/config/node.h"
#include "common/text/encoding.h"
#include "common/text/json.h"
#include "common/text/text.h"

namespace proctor::call {
namespace {

constexpr size_t kMaxIdBytes = 64;
constexpr size_t kMaxArguments = 4096;
constexpr size_t kMaxArgumentBytes = (size_t{128} << 10) - 1;  // The kernel's limit.
constexpr int64_t kDefaultPieceBytes = 48 << 10;
constexpr int64_t kMaxPieceBytes = 1 << 20;
constexpr double kMaxWaitSec = 300;

Node ParseText(std::string_view text) {
  if (text.size() > kMaxRequestBytes) Reject("request: larger than the limit of {} bytes", kMaxRequestBytes);
  if (TrimRight(text).empty()) Reject("request: standard input is empty; `qm guest exec` needs --pass-stdin 1");
  RequireUtf8(text, "request");
  try {
    CheckJsonLimits(text, {.members = 64, .values = kMaxArguments + 64});
  } catch (const std::runtime_error& error) {
    Reject("request: {}", error.what());
  }
  return ParseJsonConfig(StripBom(text), "request");
}

std::string ReadId(const Node& node) {
  const std::string& id = node.String();
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-'; };
  if (id.empty() || id.size() > kMaxIdBytes || id[0] == '.' || !std::ranges::all_of(id, is_plain)) {
    node.Reject(fmt::format("'job' must be 1 to {} of A-Z a-z 0-9 . _ - and not start with a dot", kMaxIdBytes));
  }
  return id;
}

bool IsSet(const Node& root, std::string_view key) {
  const Node* node = root.Find(key);
  return node != nullptr && node->Bool();
}

int64_t ReadOffset(const Node& root, const std::string& stream) {
  const Node* node = root.Find(stream + "_offset");
  return node != nullptr ? node->Integer(0, kMaxStreamBytes) : 0;
}

void ReadCommand(const Node& root, Request& request) {
  const Node* argv = root.Find("argv");
  const Node* policy = root.Find("policy");
  if (argv == nullptr) {
    if (policy != nullptr || root.Find("root") != nullptr) root.Reject("'policy' and 'root' need 'argv'");
    return;
  }
  request.argv = argv->Strings();
  if (request.argv.empty() || request.argv[0].empty()) argv->Reject("'argv' must start with a program");
  if (request.argv.size() > kMaxArguments) argv->Reject(fmt::format("'argv' has more than {} items", kMaxArguments));
  for (const std::string& argument : request.argv) {
    if (argument.size() <= kMaxArgumentBytes) continue;
    argv->Reject(fmt::format("an item of 'argv' is longer than {} bytes; send it as 'stdin'", kMaxArgumentBytes));
  }
  if (IsSet(root, "root")) {
    if (policy != nullptr) policy->Reject("'policy' cannot go with 'root', which has no sandbox");
    return;
  }
  request.policy = policy != nullptr ? policy->String() : "agent";
  if (request.policy.empty()) root.Reject("'policy' is empty");
}

void ReadInput(const Node& root, Request& request) {
  request.input_offset = ReadOffset(root, "stdin");
  request.input_end = IsSet(root, "stdin_end");
  const Node* data = root.Find("stdin");
  if (data == nullptr) return;
  std::optional<std::string> bytes = Base64Decode(data->String());
  if (!bytes) data->Reject("'stdin' must be base64, padded and on one line");
  request.input = std::move(*bytes);
  if (request.input_offset + std::ssize(request.input) > kMaxStreamBytes) {
    data->Reject(fmt::format("'stdin' goes past the limit of {} MiB", kMaxStreamBytes >> 20));
  }
}

}  // namespace

Request ParseRequest(std::string_view text) {
  const Node root = ParseText(text);
  root.CheckFormat();
  root.AllowKeys({"format", "job", "argv", "policy", "root", "stdin", "stdin_offset", "stdin_end", "stdout_offset",
                  "stderr_offset", "piece_bytes", "wait_sec", "forget"});
  Request request;
  request.job = ReadId(root.Get("job"));
  request.forget = IsSet(root, "forget");
  if (request.forget) root.AllowKeys({"format", "job", "forget"});
  ReadCommand(root, request);
  ReadInput(root, request);
  request.output_offsets = {ReadOffset(root, kOutputs[0]), ReadOffset(root, kOutputs[1])};
  const Node* piece = root.Find("piece_bytes");
  request.piece_bytes = piece != nullptr ? piece->Integer(1, kMaxPieceBytes) : kDefaultPieceBytes;
  if (const Node* wait = root.Find("wait_sec")) request.wait_sec = wait->Number(0, kMaxWaitSec);
  return request;
}

}  // namespace proctor::call
