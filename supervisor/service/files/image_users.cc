#include "supervisor/service/files/image_users.h"

#include <algorithm>
#include <charconv>

#include "common/base/error.h"
#include "common/base/strings.h"
#include "common/wire/protocol.h"
#include "supervisor/root/requests.h"

namespace proctor::supervisor::service {
namespace {

constexpr size_t kMaxGroups = 64;

using AccountLine = std::vector<std::string>;  // The name is first, and the id third.

std::optional<uint32_t> ParseId(const std::string& word) {
  uint32_t id = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), id);
  if (error != std::errc() || end != word.data() + word.size() || id >= kIdsOfAnImage) return std::nullopt;
  return id;
}

std::vector<AccountLine> ReadAccounts(const ImageFiles& files, const char* path, size_t fields) {
  std::vector<AccountLine> accounts;
  for (const std::string& line : Split(files.Read(path), '\n')) {
    if (AccountLine account = Split(line, ':'); account.size() == fields && ParseId(account[2]))
      accounts.push_back(std::move(account));
  }
  return accounts;
}

// A number needs no line of its own, and nor does root.
AccountLine FindAccount(const std::vector<AccountLine>& accounts, const std::string& word, const char* kind) {
  for (const AccountLine& account : accounts) {
    if (account[0] == word || account[2] == word) return account;
  }
  if (word == "root" || ParseId(word)) return {"", "", word == "root" ? "0" : word, "0", "", "/"};
  throw RequestError(kNotFoundCode, fmt::format("the image has no {} '{}'", kind, word));
}

}  // namespace

ImageUser FindImageUser(const ImageFiles& files, const std::string& user) {
  const std::vector<std::string> words = Split(user.empty() ? "0" : user, ':');
  const AccountLine account = FindAccount(ReadAccounts(files, "/etc/passwd", 7), words[0], "user");
  const std::vector<AccountLine> groups = ReadAccounts(files, "/etc/group", 4);
  const std::string group = words.size() > 1 ? FindAccount(groups, words[1], "group")[2] : account[3];
  ImageUser found{{ParseId(account[2]).value(), ParseId(group).value_or(0)}, Split(account[5], '\0')[0]};
  if (words.size() > 1 || account[0].empty()) return found;
  for (const AccountLine& other : groups) {
    if (found.ids.size() < kMaxGroups && std::ranges::count(Split(other[3], ','), account[0]) != 0)
      found.ids.push_back(ParseId(other[2]).value());
  }
  return found;
}

}  // namespace proctor::supervisor::service
