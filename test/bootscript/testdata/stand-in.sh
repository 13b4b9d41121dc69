#!/bin/bash
# Stands in for the tool whose name it is called by. A disk is a plain file.
#
# In $STAND_IN, "calls" lists the calls that change something, and "mounted" has the mount.
# A file "fail-TOOL" makes that tool print the file and fail.
set -euo pipefail
tool=${0##*/}
disk=${*: -1}

case $tool in
blkid | blockdev | findmnt | sleep | sync) ;;
*) echo "$tool $*" >>"$STAND_IN/calls" ;;
esac

if [[ -e $STAND_IN/fail-$tool ]]; then
	cat "$STAND_IN/fail-$tool" >&2
	exit 4
fi

has() {
	printf %b "$2" | cmp --silent --ignore-initial="0:$1" --bytes="$3" - "$disk" 2>/dev/null
}

put() {
	printf %b "$2" | dd of="$disk" bs=1 seek="$1" conv=notrunc status=none
}

# Kills the script, as a power cut would. The script leads its own process group.
crash_if_asked() {
	if [[ -e $STAND_IN/crash ]]; then
		rm "$STAND_IN/crash"
		kill -KILL 0
	fi
}

case $tool in
blkid)
	found=()
	has 1080 '\x53\xef' 2 && found+=(TYPE=ext4)
	has 0 XFSB 4 && found+=(TYPE=xfs)
	has 0 'LUKS\xba\xbe' 6 && found+=(TYPE=crypto_LUKS)
	has 4086 SWAPSPACE2 10 && found+=(TYPE=swap)
	has 510 '\x55\xaa' 2 && found+=(PTTYPE=dos)
	((${#found[@]} > 0)) || exit 2
	printf '%s\n' "DEVNAME=$disk" "${found[@]}"
	;;
blockdev)
	if [[ -e $STAND_IN/size ]]; then
		cat "$STAND_IN/size"
	else
		wc -c <"$disk"
	fi
	;;
mkfs.ext4)
	# It writes its superblock last.
	put 4096 'group descriptors'
	crash_if_asked
	put 1080 '\x53\xef'
	;;
mkfs.xfs)
	# It writes its superblock first.
	put 0 XFSB
	crash_if_asked
	;;
mount)
	echo "${*: -2:1} $2" >"$STAND_IN/mounted"
	;;
findmnt)
	[[ -e $STAND_IN/mounted ]] || exit 1
	read -r source type <"$STAND_IN/mounted"
	if [[ $* == *FSTYPE* ]]; then
		echo "$source $type"
	else
		echo "$source"
	fi
	;;
sleep)
	# The test decides when the time is up.
	echo "(asleep)"
	read -r
	;;
esac
