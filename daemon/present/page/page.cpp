// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/page/page.h"

#include <sha2.h>

#include <array>

#include "base/text/escape.h"
#include "page_sources.h"

namespace pmc::present {
namespace {

std::string hash_source(std::string_view text) {
  SHA2_CTX context;
  std::array<char, SHA256_DIGEST_LENGTH> digest{};
  SHA256Init(&context);
  SHA256Update(&context, reinterpret_cast<const std::uint8_t*>(text.data()), text.size());
  SHA256Final(reinterpret_cast<std::uint8_t*>(digest.data()), &context);
  return "'sha256-" + base64({digest.data(), digest.size()}) + "'";
}

/// Without a '<', which JSON has only in its strings, no name can end the script element.
std::string script_text(const std::string& json) {
  std::string safe;
  for (const char c : text::printable_json(json)) safe += c == '<' ? "\\u003c" : std::string_view(&c, 1);
  return safe;
}

}  // namespace

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string digits;
  unsigned bits = 0;
  unsigned count = 0;
  for (const char byte : bytes) {
    bits = bits << 8U | static_cast<unsigned char>(byte);
    for (count += 8; count >= 6; count -= 6) digits += kDigits[bits >> (count - 6) & 63U];
  }
  if (count > 0) digits += kDigits[bits << (6 - count) & 63U];
  return digits.append((4 - digits.size() % 4) % 4, '=');
}

std::string content_policy(bool served) {
  return "default-src 'none'; script-src " + hash_source(kPageScript) + "; style-src " +
         hash_source(kPageStyle) +
         "; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'" +
         (served ? "; connect-src 'self'" : "");
}

std::string page_with(const std::string& data) {
  std::string page = kPageHtml;
  const auto fill = [&](std::string_view slot, std::string_view text) {
    page.replace(page.find(slot), slot.size(), text);
  };
  // From the end, since what is filled in might look like a slot.
  fill("/* script */", kPageScript);
  fill("/* data */", data.empty() ? "null" : script_text(data));
  fill("/* style */", kPageStyle);
  fill("/* policy */", content_policy(data.empty()));
  return page;
}

}  // namespace pmc::present
