#pragma once

#include <string>

// A pin names one release of a library: "freezegun==1.5.1" for pip, and "tap@18.0.0" for npm.
namespace proctor {

// What is wrong with the pin's syntax, in words that quote it. Empty if nothing is.
std::string PipPinProblem(const std::string& pin);
std::string NpmPinProblem(const std::string& pin);

// Of a sound pin: the library's name, as its registry compares names.
std::string PipName(const std::string& pin);
std::string NpmName(const std::string& pin);

}  // namespace proctor
