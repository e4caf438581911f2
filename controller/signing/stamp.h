#pragma once

#include <string>

// RFC 3161 time stamps. What is stamped is a line of the ledger, so the digest is that line's hash, the head.
namespace proctor {

// Throws an InputError unless it is http or https.
void CheckAuthorityUrl(const std::string& url);

// Returns the authority's whole reply, once it is seen to answer this request.
std::string RequestStamp(const std::string& url, const std::string& head);

// Returns the stamp's time. Throws, with the cause alone, unless it is a stamp of `head` and, where `ca_file` is not
// empty, by an authority that those certificates vouched for at that time.
std::string CheckStamp(const std::string& reply, const std::string& head, const std::string& ca_file);

// Throws an InputError unless it holds a certificate.
void CheckCaFile(const std::string& ca_file);

}  // namespace proctor
