#pragma once

#include "common/http/http.h"
#include "store/downloads.h"

namespace proctor {

// Answers a request to kUvHost: for uv's installer with a script of our own, and for the programs that this script asks
// for with those in uv's wheel. Returns false, with nothing sent, if it is for neither or the wheel is not to be had.
bool ServeUv(const std::string& target, Downloads& downloads, HttpSocket& client);

}  // namespace proctor
