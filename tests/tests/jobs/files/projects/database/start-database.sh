# Starts a PostgreSQL server that runs until the shell that reads this file ends.
PATH=$(pg_config --bindir):$PATH
export PGDATA="$PWD/data" PGHOST="${TMPDIR:-/tmp}"
initdb --no-sync --auth=trust >&2
pg_ctl start --options="-k $PGHOST" >&2
trap 'pg_ctl stop >&2' EXIT
