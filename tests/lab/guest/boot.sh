#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Prepares the guest. It runs once, before the snapshot that every test starts from.
set -e

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
mount -t tmpfs tmpfs /dev/shm
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t debugfs debugfs /sys/kernel/debug
mount -t securityfs securityfs /sys/kernel/security
ln -s /proc/self/fd /dev/fd
ln -s /proc/self/fd/0 /dev/stdin
ln -s /proc/self/fd/1 /dev/stdout
ln -s /proc/self/fd/2 /dev/stderr

for driver in /etc/drivers/*.ko; do
  [ ! -e "$driver" ] || insmod "$driver"
done

mkdir -p /root /home/user /run /share /tmp /var/lib /var/log /var/tmp /usr/local/bin
chmod 755 /root
chmod 1777 /tmp /var/tmp
printf '%s\n' root:x:0:0::/root:/bin/sh user:x:1000:1000::/home/user:/bin/sh >/etc/passwd
printf '%s\n' root:x:0: user:x:1000: >/etc/group
chown 1000:1000 /home/user
hostname lab
ip link set lo up

# The kernel passes on those of its arguments that it does not know.
[ "${LAB_PERF_THROTTLE-1}" = 1 ] || echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
