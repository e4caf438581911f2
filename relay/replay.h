#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/model/turn.h"
#include "relay/upstream.h"

namespace proctor {

inline constexpr size_t kMaxReplayBytes = size_t{128} << 20;

// A script, with one turn on each line, or the execution-traces.json of an earlier trial. Throws an InputError.
std::vector<Turn> ParseReplay(std::string_view text, const std::string& file);

// `turn` as `api` would send it: one JSON object, or the events of a stream.
std::string RenderReply(Api api, bool stream, const Turn& turn);

// Gives each trial the file's turns in order, whatever it asks.
std::unique_ptr<Upstream> ReplayUpstream(const std::string& file);

}  // namespace proctor
