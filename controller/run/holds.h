#pragma once

#include <filesystem>
#include <vector>

#include "controller/trials/event_handler.h"

// A question to the operator is the file RUN/.holds/<id>.held, locked for as long as its asker lives. The answer is a
// rename, so that an answer and a lapse cannot both win. Whoever can write the run folder can answer.
namespace proctor {

class OpenHold {
 public:
  // `question` gains an "id".
  OpenHold(const std::filesystem::path& run, Json question);
  OpenHold(const OpenHold&) = delete;
  OpenHold& operator=(const OpenHold&) = delete;
  ~OpenHold();

  const std::string& id() const { return id_; }
  std::optional<Operator::Answer> Poll(bool last) const;

 private:
  std::filesystem::path run_;
  std::string id_;
  Fd lock_;
};

std::vector<Json> ListHolds(const std::filesystem::path& run);
// False if it has lapsed.
bool AnswerHold(const std::filesystem::path& run, const std::string& id, Operator::Answer answer);

}  // namespace proctor
