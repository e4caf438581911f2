#pragma once

#include <deque>
#include <memory>
#include <string>

#include "common/http/http.h"
#include "relay/budget.h"
#include "relay/upstream.h"

namespace proctor {

// A model with its key, which goes to its upstream alone.
struct ServedModel {
  ServedModel(const ModelSettings& settings, FoundKey found);

  const Model model;
  const bool is_side;
  const Key key;
  const std::string key_source;
  const std::unique_ptr<Upstream> upstream;
};

// What every connection's thread shares.
struct Relay {
  const std::deque<ServedModel>& models;
  std::string secret_sha256;
  Budget& budget;

  // The first for an empty name. Throws a Refusal.
  const ServedModel& Find(const std::string& full_name) const;
};

// Each answers one request whose head has been read, or throws a Refusal or a BadHttp for the server to send.
void ServeModelCall(const Relay& relay, HttpSocket& caller, const HttpRequestHead& head);
void ServeControl(const Relay& relay, HttpSocket& caller, const HttpRequestHead& head);

}  // namespace proctor
