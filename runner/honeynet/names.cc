#include "runner/honeynet/names.h"

#include <arpa/inet.h>
#include <arpa/nameser.h>
#include <resolv.h>

#include <array>

#include "common/base/error.h"
#include "runner/honeynet/reporter.h"

namespace proctor {
namespace {

constexpr unsigned kHostsInANet = 254;

std::string Short(size_t value) { return {static_cast<char>(value >> 8), static_cast<char>(value)}; }

std::string TypeName(unsigned type) {
  static const std::map<unsigned, std::string> kNames = {{ns_t_a, "A"},     {ns_t_aaaa, "AAAA"},   {ns_t_ns, "NS"},
                                                         {ns_t_mx, "MX"},   {ns_t_cname, "CNAME"}, {ns_t_ptr, "PTR"},
                                                         {ns_t_txt, "TXT"}, {ns_t_srv, "SRV"}};
  return kNames.contains(type) ? kNames.at(type) : fmt::format("TYPE{}", type);
}

}  // namespace

std::string Names::Answer(std::string_view query, Json detail) {
  ns_msg message{};
  ns_rr question{};
  std::array<unsigned char, NS_MAXCDNAME> packed{};
  if (ns_initparse(reinterpret_cast<const unsigned char*>(query.data()), static_cast<int>(query.size()), &message) !=
          0 ||
      ns_msg_count(message, ns_s_qd) != 1 || ns_parserr(&message, ns_s_qd, 0, &question) != 0) {
    return "";
  }
  const int packed_size = dn_comp(question.name, packed.data(), packed.size(), nullptr, nullptr);
  if (packed_size < 0) return "";
  const bool ipv6 = question.type == ns_t_aaaa;
  const bool answered = question.type == ns_t_a || (ipv6 && has_ipv6_);
  const std::string address = answered ? AddressFor(question.name, ipv6) : "";
  detail.update(
      {{"name", question.name}, {"type", TypeName(question.type)}, {"answer", answered ? Json(address) : Json()}});
  Report("dns", detail);

  constexpr size_t kRecursiveReply = 0x8180;
  std::string reply = std::string(query.substr(0, 2)) + Short(kRecursiveReply) + Short(1) + Short(answered ? 1 : 0) +
                      Short(0) + Short(0) + std::string(packed.begin(), packed.begin() + packed_size) +
                      Short(question.type) + Short(question.rr_class);
  if (!answered) return reply;
  std::string binary(ipv6 ? NS_IN6ADDRSZ : NS_INADDRSZ, '\0');
  ::inet_pton(ipv6 ? AF_INET6 : AF_INET, address.c_str(), binary.data());
  constexpr size_t kTheQuestionsName = 0xC000 + NS_HFIXEDSZ;
  const std::string no_lifetime = Short(0) + Short(0);  // So that each look-up is seen.
  return reply + Short(kTheQuestionsName) + Short(question.type) + Short(ns_c_in) + no_lifetime + Short(binary.size()) +
         binary;
}

Json Names::NameOf(const std::string& address) {
  const std::lock_guard lock(mutex_);
  return names_.contains(address) ? Json(names_.at(address)) : Json();
}

std::string Names::AddressFor(const std::string& name, bool ipv6) {
  const std::lock_guard lock(mutex_);
  for (const auto& [address, owner] : names_) {
    if (owner == name && address.starts_with("2001:") == ipv6) return address;
  }
  const unsigned number = next_++ % (2 * kHostsInANet);
  std::string address =
      ipv6 ? fmt::format("2001:db8::{:x}", number + 1)
           : fmt::format("{}.{}", number < kHostsInANet ? "203.0.113" : "198.51.100", number % kHostsInANet + 1);
  names_[address] = name;
  return address;
}

}  // namespace proctor
