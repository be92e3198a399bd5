#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Compiles, queries and compresses in the working folder until it is killed.
cat > unit.cpp <<'END'
#include <algorithm>
#include <map>
#include <regex>
#include <string>
int count(const std::map<std::string, std::string>& all, const std::string& pattern) {
  const std::regex wanted(pattern);
  return std::count_if(all.begin(), all.end(), [&](auto& one) { return std::regex_search(one.second, wanted); });
}
END
while :; do
	/usr/bin/g++ -O2 -S unit.cpp
	sqlite3 :memory: "CREATE TABLE t AS SELECT value AS n, hex(randomblob(8)) AS s FROM generate_series(1, 400000);
		CREATE INDEX i ON t (s); SELECT count(DISTINCT substr(s, 1, 4)), sum(n) FROM t" > /dev/null
	head -c 4000000 "$(/usr/bin/g++ -print-prog-name=cc1plus)" | xz > /dev/null
done
