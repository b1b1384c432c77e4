# shellcheck shell=bash
# Installs and starts throwaway servers on loopback. They stop, and their data goes, when the sourcing script ends.

tools=$PWD/target/tools
scratch=$(mktemp -d)
started=()

stop_servers() {
  for pid in "${started[@]}"; do kill -- "-$pid" 2>/dev/null || true; done
  stop_postgres
  wait
  rm -rf "$scratch"
}
trap stop_servers EXIT

fail() {
  echo "$1" >&2
  exit 1
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

from_debian() {
  command -v apt-get >/dev/null || fail "Install these first: $*"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@" >/dev/null
}

# Puts PROGRAM on the PATH, from the conda-forge PACKAGE if it is not there yet.
from_conda() {
  local program=$1 package=$2
  command -v "$program" >/dev/null && return
  if [[ ! -x $tools/$program/bin/$program ]]; then
    command -v micromamba >/dev/null || fail "Install $program, or micromamba to have it installed."
    micromamba create -y -q -p "$tools/$program" -c conda-forge "$package"
  fi
  PATH=$PATH:$tools/$program/bin
}

# Below the range from which the system hands out ports to the tests.
free_port() {
  local port=$((20000 + RANDOM % 10000))
  while answers "$port"; do port=$((port + 1)); done
  echo "$port"
}

# Whether a web address answers, or something listens on a port.
answers() {
  if [[ $1 == http* ]]; then curl -fs --noproxy '*' -o /dev/null "$1"; else (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; fi
}

# Runs a command in the background, and returns once the address or port answers.
start() {
  local url=$1 log=$scratch/${2##*/}.log
  # In a process group of its own, so that a browser left by a failed story ends with its driver.
  set -m
  "${@:2}" </dev/null >"$log" 2>&1 &
  set +m
  started+=($!)
  for _ in $(seq 600); do
    answers "$url" && return
    kill -0 $! 2>/dev/null || break
    sleep 0.2
  done
  fail "$2 did not start: $(tail -n 20 "$log")"
}

postgres_folder() {
  local initdb
  initdb=$(command -v initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb' | sort -V | tail -n 1)
  [[ -n $initdb ]] && dirname "$initdb"
}

# PostgreSQL refuses to run as root.
postgres() {
  local as_user=()
  ((EUID != 0)) || as_user=(runuser -u postgres --)
  (cd "$scratch" && "${as_user[@]}" "$(postgres_folder)/$1" "${@:2}")
}

# Keeps its data in FOLDER, if one is given. Sets $postgres_url.
# shellcheck disable=SC2120
start_postgres() {
  postgres_folder >/dev/null || from_debian postgresql
  postgres_port=$(free_port)
  export postgres_port postgres_data=${1:-$scratch}/postgres postgres_url=postgres://countersign@127.0.0.1:$postgres_port
  mkdir "$postgres_data"
  ((EUID != 0)) || { chmod 755 "$scratch" && chown postgres "$postgres_data"; }
  postgres initdb -D "$postgres_data" -U countersign -A trust -E UTF8 --no-sync >/dev/null
  launch_postgres
}

launch_postgres() {
  local settings="-h 127.0.0.1 -p $postgres_port -k '' -c max_connections=300 -c shared_preload_libraries=pg_stat_statements"
  postgres pg_ctl -D "$postgres_data" -l "$postgres_data/log" -w -t 180 -o "$settings" start >/dev/null
}

# As a crash would: it has to recover from its log.
stop_postgres() {
  [[ ! -f ${postgres_data:-$scratch}/postmaster.pid ]] || postgres pg_ctl -D "$postgres_data" -m immediate stop >/dev/null || true
}

# Comes after start_postgres.
start_memory_stores() {
  from_conda redis-server redis-server
  from_conda mongod mongodb
  local redis mongodb
  redis=$(free_port)
  start "$redis" redis-server --bind 127.0.0.1 --port "$redis" --dir "$scratch" --save ''
  mongodb=$(free_port)
  mkdir "$scratch/mongodb"
  start "$mongodb" mongod --bind_ip 127.0.0.1 --port "$mongodb" --dbpath "$scratch/mongodb" --nounixsocket
  export COUNTERSIGN_TEST_MEMORY_POSTGRES=$postgres_url/postgres
  export COUNTERSIGN_TEST_MEMORY_REDIS=redis://127.0.0.1:$redis/0
  export COUNTERSIGN_TEST_MEMORY_MONGODB=mongodb://127.0.0.1:$mongodb/n8n
}

# Puts PACKAGE into a folder of its own, which is $from_pypi afterwards.
from_pypi() {
  from_pypi=$tools/${1%%=*}
  [[ -d $from_pypi ]] || python3 -m pip install -q --disable-pip-version-check --root-user-action ignore --no-deps --target "$from_pypi" "$1"
}

# Comes after start_postgres.
start_sql_servers() {
  from_conda mysqld mysql-server
  local port options=(--no-defaults "--user=$(id -un)" "--datadir=$scratch/mysql")
  port=$(free_port)
  mysqld "${options[@]}" --initialize-insecure 2>"$scratch/mysql-set-up.log"
  start "$port" mysqld "${options[@]}" --bind-address=127.0.0.1 "--port=$port" "--socket=$scratch/mysql.sock" --mysqlx=OFF
  export COUNTERSIGN_TEST_SQL_MYSQL=mysql://root@127.0.0.1:$port/mysql COUNTERSIGN_TEST_SQL_POSTGRES=$postgres_url/postgres
}

# Debian's server is too old for bound values, and chDB, the present engine, is no server.
start_clickhouse() {
  PATH=$PATH:/usr/sbin
  command -v clickhouse-server >/dev/null || from_debian --no-install-recommends clickhouse-server
  local port folder=$scratch/clickhouse
  port=$(free_port)
  mkdir "$folder"
  cp tests/clickhouse/users.xml "$folder"
  echo "<yandex><listen_host>127.0.0.1</listen_host><http_port>$port</http_port><path>$folder/</path>
    <users_config>users.xml</users_config><mark_cache_size>1000000</mark_cache_size>
    <logger><console>1</console><level>error</level></logger></yandex>" >"$folder/config.xml"
  start "http://127.0.0.1:$port/ping" clickhouse-server "--config-file=$folder/config.xml"
  export COUNTERSIGN_TEST_CLICKHOUSE=http://127.0.0.1:$port
  from_pypi chdb-core==26.12.0
  port=$(free_port)
  PYTHONPATH=$from_pypi start "$port" python3 tests/clickhouse/front.py "$port"
  export COUNTERSIGN_TEST_CHDB=http://127.0.0.1:$port
}

# Puts the PACKAGES into the folder NAME, whose node_modules is $from_npm afterwards.
from_npm() {
  command -v npm >/dev/null || from_debian npm
  from_npm=$tools/$1/node_modules
  [[ -f $from_npm/.package-lock.json ]] || npm install --silent --prefix "$tools/$1" --legacy-peer-deps --ignore-scripts "${@:2}"
}

install_mcp_server() {
  from_npm mcp @modelcontextprotocol/server-everything@2026.8.31
  export COUNTERSIGN_TEST_MCP=$from_npm/@modelcontextprotocol/server-everything/dist/index.js
}

start_openid_provider() {
  from_npm oidc oidc-provider@9.16.1
  local port
  port=$(free_port)
  NODE_PATH=$from_npm start "$port" node tests/oidc/provider.cjs "$port"
  export COUNTERSIGN_TEST_OIDC=http://127.0.0.1:$port
}

# The versions that n8n 2.41 uses.
install_langchain() {
  from_npm langchain @langchain/{community@1.1.27,redis@1.0.1,mongodb@1.0.1,core@1.5.1} pg@8.23.1
  export NODE_PATH=$from_npm
}

start_mailpit() {
  from_conda mailpit mailpit
  local smtp web
  smtp=127.0.0.1:$(free_port) web=127.0.0.1:$(free_port)
  echo 'countersign:p@ss-word' >"$scratch/mailpit-users"
  start "http://$web/readyz" mailpit --smtp "$smtp" --listen "$web" --database "$scratch/mailpit.db" \
    --smtp-auth-file "$scratch/mailpit-users" --smtp-auth-allow-insecure --smtp-disable-rdns --disable-version-check
  export COUNTERSIGN_TEST_SMTP=smtp://countersign:p%40ss-word@$smtp COUNTERSIGN_TEST_MAILPIT=http://$web
}

start_chromium() {
  command -v chromedriver >/dev/null || from_debian chromium chromium-driver
  local port
  port=$(free_port)
  start "http://127.0.0.1:$port/status" chromedriver "--port=$port"
  from_npm axe axe-core@4.14.1
  export COUNTERSIGN_TEST_AXE=$from_npm/axe-core/axe.min.js
  # Chromium's sandbox does not work for root.
  export COUNTERSIGN_TEST_WEBDRIVER=http://127.0.0.1:$port COUNTERSIGN_TEST_AS_ROOT=$((EUID == 0))
}

# Its licence does not let it be shipped. Its bundle holds all that it depends on, so the package alone will do.
install_widget() {
  command -v npm >/dev/null || from_debian npm
  export COUNTERSIGN_TEST_WIDGET=$tools/widget/package/dist
  [[ ! -d $COUNTERSIGN_TEST_WIDGET ]] || return 0
  mkdir -p "$tools/widget"
  tar -xzf "$scratch/$(npm pack --silent --pack-destination "$scratch" @n8n/chat@1.37.0)" -C "$tools/widget"
}

# Comes after start_postgres. Debian's is too old for prepared statements in transaction mode, which POOL_MODE can ask for.
start_pooler() {
  PATH=$PATH:/usr/sbin
  command -v pgbouncer >/dev/null || from_debian pgbouncer
  local port as_user=()
  port=$(free_port)
  ((EUID != 0)) || as_user=(-u postgres)
  echo '"countersign" ""' >"$scratch/users.txt"
  printf '%s\n' '[databases]' "* = host=127.0.0.1 port=$postgres_port" '[pgbouncer]' 'listen_addr = 127.0.0.1' \
    "listen_port = $port" 'unix_socket_dir =' 'auth_type = trust' "auth_file = $scratch/users.txt" \
    "pool_mode = ${POOL_MODE:-session}" 'default_pool_size = 50' 'max_client_conn = 500' >"$scratch/pgbouncer.ini"
  start "$port" pgbouncer "${as_user[@]}" "$scratch/pgbouncer.ini"
  export COUNTERSIGN_TEST_POOLER=postgres://countersign@127.0.0.1:$port
}
