#pragma once

#include <map>

#include "controller/report/stored.h"

namespace proctor {

// What a trial ran under, apart from its task, agent and model: each term's value, by its title. A term that does not
// apply, such as the budget of an agent without a model, is absent. Throws an InputError.
std::map<std::string, std::string> TrialTerms(const StoredTrial& trial);

}  // namespace proctor
