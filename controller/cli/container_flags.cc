#include "controller/cli/container_flags.h"

#include "common/base/error.h"
#include "common/config/node.h"
#include "common/http/authority.h"
#include "common/text/text.h"

namespace proctor {
namespace {

using OnPair = std::function<void(const std::string&, const std::optional<std::string>&)>;

// A flag that may be repeated, whose word is split at its first '='.
void AddPairFlag(CLI::App& command, const char* name, const char* form, const char* help, const OnPair& take) {
  const auto read = [take](const std::vector<std::string>& words) {
    for (const std::string& word : words) {
      const size_t equals = word.find('=');
      take(word.substr(0, equals), equals != std::string::npos ? std::optional(word.substr(equals + 1)) : std::nullopt);
    }
  };
  command.add_option_function<std::vector<std::string>>(name, read, help)->type_name(form)->allow_extra_args(false);
}

}  // namespace

void AddEnvFlag(CLI::App& command, Options& options) {
  AddPairFlag(command, "--env", "NAME=VALUE", "Fills a task's ${NAME}, which the host's environment never does",
              [&options](const std::string& name, const std::optional<std::string>& value) {
                if (name.empty() || !value) Reject("--env '{}': expected NAME=VALUE", Printable(name, 100));
                options.values[name] = *value;
              });
  const auto read_file = [&options](const std::string& file) {
    const Node values = ParseJsonConfig(ReadConfigFile(file), file);
    for (const Node& value : values.Members()) options.values.emplace(value.key, value.String());
  };
  command
      .add_option_function<std::string>("--env-file", read_file, "The same from a JSON object, which `ps` cannot show")
      ->type_name("FILE");
}

void AddContainerFlags(CLI::App& command, Options& options) {
  AddEnvFlag(command, options);
  command
      .add_option("--verifier", options.verifier,
                  "Where a script verifier runs, in place of the strongest view that fits")
      ->check(CLI::IsMember(std::vector<std::string>(containers::kViews.begin(), containers::kViews.end())));
}

void AddPrepareFlags(CLI::App& command, Options& options) {
  AddPairFlag(command, "--base-image", "PATTERN=REF",
              "Take REF, such as oci:DIR:TAG, for each image whose name matches",
              [&options](const std::string& pattern, const std::optional<std::string>& reference) {
                if (pattern.empty() || reference.value_or("").empty())
                  Reject("--base-image '{}': expected PATTERN=REF", Printable(pattern, 100));
                options.stand_ins.push_back({pattern, reference.value()});
              });
  AddPairFlag(command, "--allow-host", "NAME[=URL]",
              "Also record downloads from this host, or ask the mirror at URL for it",
              [&options](const std::string& name, const std::optional<std::string>& url) {
                if (!IsHostName(name) || (url && !url->starts_with("http://") && !url->starts_with("https://")))
                  Reject("--allow-host '{}': expected a host's name, and perhaps =http://MIRROR", Printable(name, 100));
                const std::string mirror = url.value_or("");
                options.hosts[LowerCase(name)] = mirror.substr(0, mirror.find_last_not_of('/') + 1);
              });
  command.add_flag("--refresh", options.refresh, "Build and download again, although the cache has the task");
  command.add_flag("--dry-run", options.dry_run, "Only read each task, and name what cannot be honoured");
}

}  // namespace proctor
