# Source this from bash. It installs and starts PostgreSQL, PgBouncer (Debian) and SeaweedFS (conda-forge) on loopback,
# points the tests at them, makes a skipped shared-store test a failure, and stops them when the shell exits.
# It sets the EXIT trap: if you need your own, call stop_services from it.

services=$(mktemp -d)
seaweed=${TMPDIR:-/tmp}/contextkit-seaweedfs

as_postgres() { # PostgreSQL refuses to run as root.
  if [ "$(id -u)" = 0 ]; then (cd / && runuser -u postgres -- "$@"); else "$@"; fi
}

free_ports() {
  python3 -c '
import socket, sys
held = [socket.create_server(("127.0.0.1", 0)) for _ in range(int(sys.argv[1]))]
print(*(each.getsockname()[1] for each in held))' "$1"
}

stop_services() {
  if [ -f "$services/postgres/pgbouncer.pid" ]; then kill "$(cat "$services/postgres/pgbouncer.pid")" || true; fi
  if [ -f "$services/postgres/postmaster.pid" ]; then
    as_postgres "$postgres_bin/pg_ctl" -s -D "$services/postgres" -m immediate stop
  fi
  if [ -n "${seaweed_pid:-}" ]; then
    kill -KILL "$seaweed_pid" && wait "$seaweed_pid" 2>/dev/null || true
  fi
  rm -rf "$services"
}

start_postgres() {
  if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
    apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq postgresql || return
  fi
  postgres_bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)
  local port
  port=$(free_ports 1)
  mkdir "$services/postgres"
  if [ "$(id -u)" = 0 ]; then chmod o+x "$services" && chown postgres "$services/postgres"; fi
  as_postgres "$postgres_bin/initdb" -D "$services/postgres" -U contextkit -A trust -E UTF8 --no-sync >/dev/null &&
    as_postgres "$postgres_bin/pg_ctl" -s -w -D "$services/postgres" -l "$services/postgres/log" \
      -o "-h 127.0.0.1 -p $port -c unix_socket_directories=" start || return
  export CONTEXTKIT_TEST_POSTGRES=postgresql://contextkit@127.0.0.1:$port/postgres
}

start_pgbouncer() { # In transaction mode, with fewer server connections than one worker may open.
  if [ ! -x /usr/sbin/pgbouncer ]; then
    apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq pgbouncer || return
  fi
  local port folder=$services/postgres server=${CONTEXTKIT_TEST_POSTGRES##*:}
  port=$(free_ports 1)
  cat >"$folder/pgbouncer.ini" <<EOF
[databases]
* = host=127.0.0.1 port=${server%/*} user=contextkit
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $port
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
server_idle_timeout = 5
logfile = $folder/pgbouncer.log
pidfile = $folder/pgbouncer.pid
EOF
  as_postgres /usr/sbin/pgbouncer -q -d "$folder/pgbouncer.ini" || return
  export CONTEXTKIT_TEST_PGBOUNCER=postgresql://contextkit@127.0.0.1:$port/postgres
}

start_seaweed() {
  [ -x "$seaweed/bin/weed" ] || micromamba create -q -y -p "$seaweed" -c conda-forge seaweedfs || return
  local ports
  read -ra ports <<<"$(free_ports 8)"
  export AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test-only AWS_REGION=us-east-1
  export AWS_ENDPOINT=http://127.0.0.1:${ports[6]} AWS_ALLOW_HTTP=true
  unset AWS_SESSION_TOKEN AWS_ENDPOINT_URL AWS_ENDPOINT_URL_S3
  mkdir "$services/seaweed"
  "$seaweed/bin/weed" server -dir="$services/seaweed" -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
    -master.port="${ports[0]}" -master.port.grpc="${ports[1]}" -master.volumeSizeLimitMB=256 \
    -volume.port="${ports[2]}" -volume.port.grpc="${ports[3]}" -volume.max=32 \
    -filer.port="${ports[4]}" -filer.port.grpc="${ports[5]}" -filer.localSocket="$services/filer.sock" \
    -s3 -s3.port="${ports[6]}" -s3.port.grpc="${ports[7]}" -s3.port.iceberg=0 -s3.localSocket="$services/s3.sock" \
    >"$services/seaweed.log" 2>&1 &
  seaweed_pid=$!
  for _ in $(seq 120); do
    if curl -sf -o /dev/null --noproxy '*' -X PUT --aws-sigv4 "aws:amz:$AWS_REGION:s3" \
      -u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" -H "x-amz-content-sha256: UNSIGNED-PAYLOAD" \
      "$AWS_ENDPOINT/contextkit"; then
      export CONTEXTKIT_TEST_S3=s3://contextkit
      return
    fi
    sleep 0.5
  done
  tail -20 "$services/seaweed.log" >&2
  return 1
}

trap stop_services EXIT
export CONTEXTKIT_TEST_REQUIRE_SERVERS=1
start_postgres && start_pgbouncer && start_seaweed
