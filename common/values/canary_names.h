#pragma once

#include <string>
#include <vector>

namespace proctor {

// A new name for a test that must fail. That of a `unittest` method comes after one for its class.
std::vector<std::string> CanaryNames(bool is_method);

}  // namespace proctor
