#!/bin/sh
# Becomes systemd, as process 1 of new namespaces. It sees only the units made here, and all
# that it and rankyard service write goes to memory, which ends with the namespaces.
set -eu
[ $$ = 1 ] || { echo "this is only for namespaces of its own" >&2; exit 1; }
memory=$PWD/memory
mkdir "$memory"
mount -t tmpfs tmpfs "$memory"
mkdir "$memory/etc" "$memory/work" "$memory/dev" "$memory/postgres"
mount -t overlay overlay -o "lowerdir=/etc,upperdir=$memory/etc,workdir=$memory/work" /etc

for device in null zero random urandom; do cp -a "/dev/$device" "$memory/dev/"; done
mkdir -m 1777 "$memory/dev/shm"
mount --bind "$memory/dev" /dev
mount --bind -o ro /proc/sys /proc/sys
mount -t sysfs -o ro sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup

# The server's user finds conda's Postgres in /opt/conda, wherever the checkout is.
initdb=$(command -v initdb) && mount --bind "$(dirname "$(readlink -f "$initdb")")/.." "$memory/postgres"
for folder in /run /var /opt /usr/local/bin /etc/systemd/system; do mount -t tmpfs -o mode=755 tmpfs "$folder"; done
mkdir -p /opt/conda /var/lib /var/tmp
mount --bind "$memory/postgres" /opt/conda
ip link set lo up

cd /etc/systemd/system
for target in sysinit basic; do printf '[Unit]\nDefaultDependencies=no\n' >$target.target; done
printf '[Unit]\nWants=systemd-journald.service\n' >multi-user.target
cp /lib/systemd/system/systemd-journald.socket .
cat >systemd-journald.service <<UNIT
[Unit]
DefaultDependencies=no
Requires=systemd-journald.socket
After=systemd-journald.socket
[Service]
Type=notify
ExecStart=/lib/systemd/systemd-journald
StandardOutput=null
UNIT
printf '[Journal]\nAudit=\nReadKMsg=no\n' >/etc/systemd/journald.conf
exec env -i container=test SYSTEMD_UNIT_PATH=/etc/systemd/system \
  SYSTEMD_GENERATOR_PATH=/nowhere SYSTEMD_ENVIRONMENT_GENERATOR_PATH=/nowhere \
  /lib/systemd/systemd --system --unit=multi-user.target
