#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Compiles, queries and compresses in the working folder until it is killed.
while :; do
	/usr/bin/g++ -O2 -S "$(dirname "$0")/unit.cpp"
	sqlite3 :memory: "CREATE TABLE t AS SELECT value AS n, hex(randomblob(8)) AS s FROM generate_series(1, 400000);
		CREATE INDEX i ON t (s); SELECT count(DISTINCT substr(s, 1, 4)), sum(n) FROM t" > /dev/null
	head -c 4000000 "$(/usr/bin/g++ -print-prog-name=cc1plus)" | xz > /dev/null
done
