#!/bin/bash
# Prints the user data for a stateful pool: your own script, with the commands that
# install everything under files/ put in after its first line.
#
#   examples/stateful/build-user-data.sh my-client.sh >user-data.sh
#
# Your script must start Nomad through systemd, as ../user-data.sh does.
set -euo pipefail
export LC_ALL=C

# EC2 takes this many bytes of user data, before base64.
limit=16384
files=$(dirname "$0")/files

if (($# != 1)); then
	echo "Usage: $0 CLIENT-SCRIPT" >&2
	exit 2
fi
client=$(<"$1")
first_line=${client%%$'\n'*}
if [[ ! $first_line =~ ^#!.*[/\ ](ba)?sh(\ |$) ]]; then
	echo "$1 is not a shell script. Copy $files into the image instead." >&2
	exit 1
fi

installer() {
	local path
	(cd "$files" && find . -type f | sort) | while read -r path; do
		path=${path#.}
		echo "mkdir -p \"\${DESTDIR:-}${path%/*}\" || exit"
		echo "cat >\"\${DESTDIR:-}$path\" <<'END_OF_FILE' || exit"
		cat "$files$path"
		echo END_OF_FILE
	done
	echo "systemctl daemon-reload || exit"
}

user_data=$first_line$'\n'$(installer)${client#"$first_line"}
if ((${#user_data} >= limit)); then
	echo "The user data has $((${#user_data} + 1)) bytes, and EC2 takes $limit. Copy $files into the image instead." >&2
	exit 1
fi
printf '%s\n' "$user_data"
