// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/process/script.h"

#include <iterator>
#include <sstream>

#include "unit/catch.h"

namespace pmc::process {
namespace {

std::string script_of(const std::string& line) {
  std::istringstream words(line);
  return script_in(std::vector<std::string>(std::istream_iterator<std::string>(words), {}));
}

}  // namespace

TEST_CASE("a command line tells its script, and nothing else") {
  const auto [line, script] = GENERATE(table<std::string, std::string>({
      {"python3 /srv/shop/worker.py --password SECRET", "worker.py"},
      {"/usr/bin/python3.13t -uB -X dev -Wignore worker.py SECRET", "worker.py"},
      {"python3 -m http.server SECRET", "http.server"},
      {"python3 -umcelery SECRET", "celery"},
      {"python3 /srv/shop/main.py", "shop/main.py"},
      {"python3 ./main.py", "main.py"},
      {"python3 -c SECRET SECRET", ""},
      {"python3 -uc SECRET", ""},
      {"python3 - SECRET", ""},
      {"python3 --newer-option SECRET worker.py", ""},
      {"java -Xmx1g -Dkey=SECRET -cp a.jar:b.jar --add-opens a/b=c org.shop.Main SECRET", "org.shop.Main"},
      {"java -javaagent:a.jar=SECRET --add-modules=a -jar /opt/shop.jar SECRET", "shop.jar"},
      {"java --module=shop/org.shop.Main SECRET", "org.shop.Main"},
      {"java -jar -Dpassword=SECRET shop.jar SECRET", "shop.jar"},
      {"java @options SECRET", ""},
      {"java -cp @options SECRET", ""},
      {"php -- SECRET", ""},
      {"php --file=cron.php SECRET", ""},
      {"perl -de SECRET", ""},
      {"ruby -W0e SECRET", ""},
      {"zsh -O job.zsh SECRET", ""},
      {"java --newer-option SECRET org.shop.Main", ""},
      {"node --max-old-space-size=512 --expose-gc -r dotenv server.js SECRET", "server.js"},
      {"node --token SECRET server.js", ""},
      {"node -e SECRET.js", ""},
      {"node --eval=code SECRET", ""},
      {"perl -w -Ilib -MCarp tool.pl SECRET", "tool.pl"},
      {"perl -ne SECRET", ""},
      {"ruby -W0 -r json bin/rails SECRET", "rails"},
      {"php -d key=SECRET -f cron.php", "cron.php"},
      {"php -r SECRET", ""},
      {"bash -eu -o pipefail deploy.sh SECRET", "deploy.sh"},
      {"sh -ec SECRET", ""},
      {"sh -s SECRET", ""},
      {"dotnet exec Shop.dll SECRET", "Shop.dll"},
      {"sha256sum SECRET", ""},
      {"python3-config SECRET", ""},
      {"mysql SECRET", ""},
  }));
  CAPTURE(line);
  CHECK(script_of(line) == script);
}

}  // namespace pmc::process
