#pragma once

#include <optional>
#include <vector>

#include "host-shim/session.h"

namespace proctor {

class ModelLease;

// Whoever hears of a trial's events as they happen, and decides on its holds. This one ends each hold at once.
class Operator {
 public:
  enum class Answer { kResume, kEnd };

  virtual ~Operator() = default;
  virtual void Hear(const Json& /*event*/) {}
  // Called often while an agent with a model runs.
  virtual void Watch(ModelLease& /*lease*/) {}
  virtual void Ask(const Json& /*event*/, double /*seconds*/) {}
  // The question lapses with an answer, or with the `last` call.
  virtual std::optional<Answer> Poll(bool /*last*/) { return Answer::kEnd; }
};

inline constexpr int kMaxHolds = 100;  // Then the agent is halted, so that a trial and its token have a longest life.

// The fields of a "tripped" that say what happened, checked and bounded. Throws if it is malformed.
Json CheckTrip(const Message& message);

struct EventRecords {
  std::vector<Json> kept;
  int64_t dropped = 0;
};

// The host's end of one trial's tripwires. It checks and bounds what the guest reports, and times each hold.
class EventHandler {
 public:
  EventHandler(Session& session, Operator& listener, double hold_sec, EventRecords& records)
      : session_(session), operator_(listener), hold_sec_(hold_sec), records_(records) {}
  EventHandler(const EventHandler&) = delete;
  EventHandler& operator=(const EventHandler&) = delete;

  // False if it is no event.
  bool Handle(const Message& message);
  // The next message that is no event, if one has come.
  std::optional<Message> Take();

  Operator& listener() const { return operator_; }
  bool holding() const { return hold_.has_value(); }
  // Passes on the operator's answer, or the lack of one. `agent_ended` withdraws the question.
  void Decide(bool agent_ended = false);

 private:
  struct Hold {
    size_t event;
    double since;
  };

  Session& session_;
  Operator& operator_;
  double hold_sec_;
  EventRecords& records_;
  size_t bytes_ = 0;
  int holds_ = 0;
  bool halted_ = false;
  std::optional<Hold> hold_;
};

}  // namespace proctor
