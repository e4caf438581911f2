// For each JSON line with a parser, a log and the names of tests, prints whether each passed, and passed or was
// skipped.
#include <iostream>

#include "common/text/json.h"
#include "controller/tasks/swebench/eval_log.h"

int main() try {
  using proctor::Json;
  namespace swebench = proctor::swebench;
  for (std::string line; std::getline(std::cin, line);) {
    const Json job = Json::parse(line);
    Json verdicts = Json::array();
    try {
      const swebench::LoggedTests tests = swebench::ReadEvalLog(job.at("parser"), job.at("log").get<std::string>());
      for (const std::string& name : job.at("names").get<std::vector<std::string>>())
        verdicts.push_back(
            {swebench::ReasonToFail(tests, name, false).empty(), swebench::ReasonToFail(tests, name, true).empty()});
    } catch (const std::invalid_argument&) {
      verdicts = nullptr;
    }
    std::cout << verdicts << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
