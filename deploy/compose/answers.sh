# answers.sh PORT PATH PATTERN [TOKEN_FILE] succeeds if a line of that page matches. The slim images have no curl.
set -eu
exec 3<>"/dev/tcp/127.0.0.1/$1"
printf 'GET %s HTTP/1.0\r\nHost: 127.0.0.1\r\nAuthorization: Bearer %s\r\n\r\n' "$2" "${4:+$(<"$4")}" >&3
grep -e "$3" <&3
