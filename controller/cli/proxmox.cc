#include "backends/image/image.h"
#include "backends/proxmox/cleanup.h"
#include "backends/proxmox/templates.h"
#include "common/base/error.h"
#include "common/host/table.h"
#include "common/text/text.h"
#include "controller/cli/commands.h"

namespace proctor {

int ImageUploadCommand(const Options& options) {
  if (!options.image.empty()) {
    if (options.refresh) Reject("--refresh is for a disk that is built now, and not for {}", options.image);
    RequireQcow2(options.image);
  }
  Cluster cluster(LoadProxmoxSettings(options.backend.proxmox_file));
  cluster.Greet();
  const std::filesystem::path disk =
      options.image.empty() ? EnsureDisk({.packages = options.backend.packages, .refresh = options.refresh})
                            : std::filesystem::path(options.image);
  const TemplatePins pins = UploadTemplates(cluster, disk);

  std::vector<Row> rows = {{"node", "template", "config_sha256"}};
  Json templates = Json::array();
  for (const std::string& node : cluster.settings().nodes) {
    const TemplatePin& pin = pins.at(node);
    rows.push_back({node, std::to_string(pin.id), pin.config_sha256});
    templates.push_back(
        {{"node", node}, {"id", pin.id}, {"config_sha256", pin.config_sha256}, {"image_sha256", pin.image_sha256}});
  }
  const Json result = {{"pins", PinsFile(cluster.settings())}, {"templates", templates}};
  PrintResult(options.json ? DumpJson(result) + "\n" : FormatTable(rows));
  return 0;
}

int CleanupCommand(const Options& options) {
  Cluster cluster(LoadProxmoxSettings(options.backend.proxmox_file));
  cluster.Greet();
  std::vector<Row> rows;
  Json items = Json::array();
  bool failed = false;
  for (const CleanupResult& result : CleanUp(cluster, {.dry_run = options.dry_run, .templates = options.templates})) {
    rows.push_back({result.outcome, result.error.empty() ? result.what : result.what + ": " + result.error});
    Json& item = items.emplace_back(Json{{"what", result.what}, {"outcome", result.outcome}});
    if (!result.error.empty()) item["error"] = result.error;
    failed = failed || !result.error.empty();
  }
  if (options.json) {
    PrintResult(DumpJson({{"items", items}}) + "\n");
  } else {
    PrintResult(rows.empty() ? "nothing to clean up\n" : FormatTable(rows));
  }
  return failed ? kExitFault : 0;
}

}  // namespace proctor
