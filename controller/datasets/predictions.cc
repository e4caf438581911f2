#include "controller/datasets/predictions.h"

#include <sstream>

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/datasets/dataset.h"

namespace proctor {

std::map<std::string, std::vector<Completion>> ReadPredictions(const std::filesystem::path& file) {
  std::map<std::string, std::vector<Completion>> predictions;
  const auto add = [&](const std::string& place, const std::string& id, const std::string& patch) {
    std::vector<Completion>& list = predictions[id];
    if (list.size() == kMaxCompletions) Reject("{}: a task may have {} predictions", place, kMaxCompletions);
    list.push_back({.place = place, .text = patch, .is_patch = true});
  };
  std::istringstream in(ReadDataset(file));
  const std::string_view text = StripBom(in.view());
  // As for the harness, a *.json file may be one object that has the predictions by their ids.
  if (file.extension() == ".json" &&
      text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size())).starts_with('{')) {
    RequireUtf8(text, file.native());
    const auto first = Json::parse(text.substr(0, text.find('\n')), nullptr, /*allow_exceptions=*/false);
    if (first.contains("model_patch"))
      Reject("{}:1: it is JSON Lines, so its name must end with .jsonl", file.native());
    const Node root = ParseJsonConfig(text, file);
    if (root.Members().empty()) root.Reject("it has no prediction");
    for (const Node& item : root.Members()) {
      const Node& patch = item.Get("model_patch");
      const Node* id = item.Find("instance_id");
      add(item.Place(), id != nullptr ? id->String() : item.key, patch.IsNull() ? "" : patch.String());
    }
    return predictions;
  }
  VisitRecords(in, file, [&](const Record& record) {
    const Value* patch = record.value.Find("model_patch");
    if (patch == nullptr || (patch->kind != Value::Kind::kString && !IsMissingText(*patch)))
      Reject("{}: a line needs the string 'model_patch'", record.place);
    add(record.place, record.Text("instance_id"), IsMissingText(*patch) ? "" : patch->text());
  });
  return predictions;
}

std::string PredictionLine(const std::string& task, const std::string& model, const std::string& patch) {
  return DumpJson({{"instance_id", task}, {"model_name_or_path", model}, {"model_patch", patch}}) + "\n";
}

}  // namespace proctor
