#pragma once

#include <list>
#include <map>
#include <optional>

#include "controller/session/requests.h"
#include "controller/session/stream_table.h"
#include "host-shim/session.h"

namespace proctor::session {

// The sandboxes and commands that are running, as far as the guest has said. An event about any other is a fault.
class Objects {
 public:
  Objects(Session& guest, ClientLines& client, StreamTable& streams)
      : guest_(guest), client_(client), streams_(streams) {}

  // A request has succeeded. `opened` are its streams.
  void Note(const GuestRequest& request, const std::vector<StreamRef>& opened);
  // Passes on an event of the guest's.
  void Hear(const Message& event);
  // Prints the ends of the commands whose output has been printed.
  void PrintExits();
  // The sandboxes whose holds have had no answer in time.
  std::vector<std::string> LapsedHolds() const;
  void Halt(const std::string& sandbox);

 private:
  struct Sandbox {
    std::vector<StreamRef> streams;
    double hold_sec = 0;
    std::map<int64_t, StreamOptions> ports = {};
    std::optional<double> held_until = {};
    int64_t trips = 0;
  };
  struct Exit {
    Json line;
    std::vector<std::pair<StreamRef, int64_t>> after;  // So many bytes of each.
  };

  void HearOfExit(const Json& fields);
  void HearOfConnection(const std::string& name, Sandbox& sandbox, const Json& fields);
  void HearOfTrip(const std::string& name, Sandbox& sandbox, const Message& event);

  Session& guest_;
  ClientLines& client_;
  StreamTable& streams_;
  std::map<std::string, Sandbox> sandboxes_;
  std::map<std::string, std::vector<StreamRef>> execs_;
  std::list<Exit> exits_;
};

}  // namespace proctor::session
