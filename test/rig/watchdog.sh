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

# A Nomad client that runs as root mounts a tmpfs for each task's secrets.
for mounted in $(mount | grep -o "$2/[^ ]*"); do
	umount -l "$mounted"
done
rm -rf "$2"
