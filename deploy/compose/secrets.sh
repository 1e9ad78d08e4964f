# Makes the secrets that services need before they first start.
set -euo pipefail
source /scripts/keep.sh

keep postgres/password random 24
keep postgres/passfile echo "*:*:*:rankyard:$(</secrets/postgres/password)"

keep s3/secret-key random 24
keep agent/s3-credentials printf '[default]\naws_access_key_id = rankyard\naws_secret_access_key = %s\n' "$(</secrets/s3/secret-key)"

keep agent/metrics-token random 24
keep prometheus/metrics-token cat /secrets/agent/metrics-token
