#include "controller/datasets/swebench.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/config/node.h"
#include "common/text/json.h"
#include "common/text/text.h"
#include "controller/datasets/dataset.h"
#include "controller/tasks/swebench/instance.h"
#include "controller/tasks/swebench/log_parsers.h"

namespace proctor {
namespace {

// The images leave it to an interactive shell to activate their conda environment.
constexpr const char* kSweBenchSettings = R"([agent]
timeout_sec = 3600
variables.PATH = "/opt/miniconda3/envs/testbed/bin:/opt/miniconda3/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

[environment]
image = {}
memory_mb = 4096

[swebench]
log_parser = "{}"
timeout_sec = 1800
)";

constexpr const char* kSweBenchInstruction =
    "The repository in `{}` has the issue below. Change its code so that the issue is resolved. Hidden tests decide "
    "whether it is, so changes to tests do not count.\n\n{}\n";

const std::string& Utf8Text(const Record& row, const char* key) {
  const std::string& text = row.Text(key);
  if (FindInvalidUtf8(text) != std::string::npos) Reject("{}: '{}' is not UTF-8", row.place, key);
  return text;
}

bool IsFilled(const Value* value) {
  if (value == nullptr || value->kind == Value::Kind::kNone) return false;
  const std::string text = EncodeValue(*value);
  return text != R"("")" && text != "{}" && text != R"("{}")";
}

// The published rows have each list as JSON in a string.
std::vector<std::string> ListedTests(const Record& row, const char* key) try {
  const Value* list = row.value.Find(key, Value::Kind::kList);
  return Json::parse(list != nullptr ? EncodeValue(*list) : row.Text(key));
} catch (const Json::exception&) {
  Reject("{}: '{}' is not a list of tests' names", row.place, key);
}

void CheckRow(const Record& row) {
  if (row.TaskName("instance_id") != row.Text("instance_id"))
    Reject("{}: 'instance_id' may have only letters, digits, '-', '_' and '.'", row.place);
  for (const char* key : {"image", "eval_script", "log_parser"}) {
    if (row.value.Find(key) == nullptr)
      Reject("{}: it has no '{}'. Rows have that from SWE-bench 5 on", row.place, key);
  }
  const std::vector<std::string> parsers = swebench::LogParserNames();
  if (const std::string& parser = row.Text("log_parser"); std::ranges::count(parsers, parser) == 0)
    Reject("{}: the 'log_parser' {} is not supported{}", row.place, Printable(parser, 100), Suggest(parser, parsers));
  if (IsFilled(row.value.Find("eval_type")) && row.Text("eval_type") != "pass_and_fail")
    Reject("{}: the 'eval_type' {} is not supported", row.place, Printable(row.Text("eval_type"), 100));
  if (IsFilled(row.value.Find("image_assets"))) Reject("{}: 'image_assets' are not supported", row.place);
  if (const std::string& image = row.Text("image"); Printable(image, 1000) != image)
    Reject("{}: 'image' is not an image's name", row.place);
  try {
    swebench::ReadEvalScript(row.Text("eval_script"));
  } catch (const std::invalid_argument& error) {
    Reject("{}: 'eval_script': {}", row.place, error.what());
  }
}

Tree TaskOfRow(const Record& row) {
  CheckRow(row);
  const Json lists = {{"FAIL_TO_PASS", ListedTests(row, "FAIL_TO_PASS")},
                      {"PASS_TO_PASS", ListedTests(row, "PASS_TO_PASS")}};
  if (lists["FAIL_TO_PASS"].empty() && lists["PASS_TO_PASS"].empty()) Reject("{}: it lists no test", row.place);
  const std::string instruction =
      fmt::format(kSweBenchInstruction, swebench::kRepositoryDir, TrimRight(Utf8Text(row, "problem_statement")));
  if (instruction.size() > kMaxConfigBytes)
    Reject("{}: 'problem_statement' is larger than the limit of {} KiB", row.place, kMaxConfigBytes >> 10);
  Tree task;
  const auto add = [&](const std::string& path, std::string text) {
    Put(task, path, {EntryKind::kFile, std::move(text)});
  };
  add("task.toml", fmt::format(kSweBenchSettings, DumpJson(row.Text("image")), row.Text("log_parser")));
  add("instruction.md", instruction);
  add(fmt::format("tests/{}", swebench::kScriptFile), Utf8Text(row, "eval_script"));
  add(fmt::format("tests/{}", swebench::kListsFile), DumpJson(lists, 1) + "\n");
  if (IsFilled(row.value.Find("patch"))) add(fmt::format("solution/{}", swebench::kPatchFile), row.Text("patch"));
  return task;
}

}  // namespace

size_t ImportSweBench(const std::filesystem::path& file, const std::filesystem::path& out,
                      const std::set<std::string>& only) {
  return ImportTasks(file, out, TaskOfRow, TaskOfRow, {"instance_id", only});
}

}  // namespace proctor
