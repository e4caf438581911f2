#pragma once

#include "common/config/node.h"
#include "controller/model/options.h"

namespace proctor {

// By full name.
using PriceTable = std::map<std::string, Model>;

// These throw an InputError.
PriceTable ShippedPrices();
PriceTable ReadPriceTable(const std::filesystem::path& file);
// The text of --price.
Price StatedPrice(const std::string& text, const std::string& provider);
// A model or a replay, without a price.
Model NamedModel(const std::string& full_name);

// "google/x" as "gemini/x".
std::string CanonicalModelName(const std::string& name);

// A number of dollars, or a string of one, as millionths.
int64_t ReadMillionths(const Node& node, int64_t max);

}  // namespace proctor
