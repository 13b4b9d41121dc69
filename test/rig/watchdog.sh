# Usage: watchdog.sh PID DIR
#
# Waits for its input to close, which happens however the rig's process ends.
# Then kills PID with its group and its descendants, and removes DIR.
read -r _

# Nomad starts tasks in sessions of their own, so the group alone is not enough.
kill_tree() {
	kill -s STOP "$1" || return
	for child in $(pgrep -P "$1"); do
		kill_tree "$child"
	done
	kill -s KILL "$1"
}
kill_tree "$1"
kill -s KILL -- "-$1"

# A Nomad client that runs as root gives each task a tmpfs and a cgroup.
for mounted in $(mount | grep -o "$2/[^ ]*"); do
	umount -l "$mounted"
done
for alloc in "$2"/data/alloc/*; do
	[ -d "$alloc" ] && find /sys/fs/cgroup -type d -name "${alloc##*/}*" -prune -exec rmdir {} +
done
rm -rf "$2"
