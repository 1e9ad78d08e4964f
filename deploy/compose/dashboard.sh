# dashboard.sh URL [JOB] prints a link that signs in, with the server's address as a browser on the host knows it.
set -eu
link=$(rankyard dashboard "${@:2}")
echo "$1${link#"$RANKYARD_SERVER"}"
