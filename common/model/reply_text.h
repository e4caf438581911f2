#pragma once

#include <string_view>

#include "common/model/doc.h"

namespace proctor {

// Like TryParseDoc(), for JSON that a model had a hand in, which must not be lost to what the model wrote. A lone
// surrogate or invalid UTF-8 becomes U+FFFD, a number that is not finite becomes null, and what is over kDocLimits is
// left out.
Doc ParseReply(std::string_view text);

}  // namespace proctor
