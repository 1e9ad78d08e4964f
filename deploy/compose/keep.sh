# keep FILE COMMAND... saves the command's output in /secrets/FILE, unless that exists. A volume's files are readable
# by all, since the images run as different users: what guards a secret is which containers mount its volume.
keep() {
  local file=/secrets/$1
  shift
  if [[ -s $file ]]; then return; fi
  "$@" >"$file.draft"
  sync "$file.draft"
  mv "$file.draft" "$file"
  echo "made $file"
}

random() { od -An -N "$1" -tx1 /dev/urandom | tr -d ' \n'; }
