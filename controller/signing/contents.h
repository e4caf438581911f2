#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/text/json.h"

namespace proctor {

// "<task>/<repeat>", of an entry or a manifest.
std::string FolderOf(const Json& record);

// What a ledger says that its folder holds.
class Contents {
 public:
  struct Attempt {
    std::string run;
    std::string folder;
    std::string mode;
  };

  // Takes each entry in turn.
  void Add(const Json& entry, const std::string& hash);

  std::map<std::string, std::string> manifests;  // By folder: the latest one's hash.
  std::map<std::string, Attempt> open_attempts;  // By hash.
  std::vector<Attempt> repeated;                 // Those that were cut short, and whose place a later one took.
  std::vector<Attempt> retried;                  // Those that ended in an error, and whose place a later one took.
  std::map<std::string, Json> planned_tasks;     // By run: each task's hash, if its release recorded them.
  std::vector<Attempt> recovered;                // Those whose trial entered the ledger in a later invocation.
  std::map<std::string, std::set<std::string>> unfinished;  // By run: the files that it is writing.
  std::map<std::string, std::string> early_ends;            // By run: the outcome.
  Json files = Json::object();
  std::map<size_t, std::string> stamped;  // By `seq`: the entry's hash.
  size_t broken_invocations = 0;          // Those with no last entry, of runs that were resumed.
  bool ends_with_end = false;

 private:
  void Begin(const std::string& run, const Json& entry);
  void End(const std::string& run, const Json& entry, const std::string& hash);

  std::map<std::string, std::string> latest_;   // By run, folder and mode: the open attempt's hash.
  std::map<std::string, std::string> listers_;  // By name: the run whose listing is in `files`.
};

}  // namespace proctor
