#pragma once

#include <memory>
#include <string>

#include "common/http/http.h"
#include "host-shim/relay/budget.h"
#include "host-shim/relay/upstream.h"

namespace proctor {

// What every connection's thread shares.
struct Relay {
  const Model& model;
  const Key& key;
  std::string key_source;
  std::string secret_sha256;
  Upstream& upstream;
  Budget& budget;
};

// Each answers one request whose head has been read, or throws a Refusal or a BadHttp for the server to send.
void ServeModelCall(const Relay& relay, HttpSocket& caller, const HttpRequestHead& head);
void ServeControl(const Relay& relay, HttpSocket& caller, const HttpRequestHead& head);

}  // namespace proctor
