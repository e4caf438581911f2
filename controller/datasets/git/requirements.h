#pragma once

#include <map>
#include <set>
#include <string>

#include "common/host/tree.h"

// Which libraries a repository's tests need, as far as its files tell without being run. A library counts only if the
// repository both declares it and uses it, so that no name is guessed and no linter comes along.
namespace proctor {

// By name: the versions that the repository allows, such as ">=2,<3". Empty for any.
using Requirements = std::map<std::string, std::string>;

// `standard_modules` are Python's own.
Requirements PipRequirements(const Tree& files, const std::set<std::string>& standard_modules);
// `line` runs the tests.
Requirements NpmRequirements(const Tree& files, const std::string& line);

// `line`, and after it the script of package.json that it runs, if any.
std::string WithNpmScript(const Tree& files, const std::string& line);

// The words of a shell line or a script.
std::set<std::string> WordsOf(std::string_view text);

}  // namespace proctor
