# Makes the tokens, which live in the database.
set -euo pipefail
source /scripts/keep.sh

# A name is never used twice, so a token whose file is gone does not stand in the way of the next.
token() { rankyard tokens create "$1-$(random 3)" "${@:2}" --database-url "$RANKYARD_DATABASE_URL"; }

keep admin/token token admin --role admin --user admin
keep agent/join-token token agents --agent
keep prometheus/viewer-token token prometheus --role viewer

echo "Once the server is up, open the dashboard with: docker compose run --rm dashboard"
