#!/bin/bash
# Gives a member of a stateful pool its data volume.
#
#   nomad-data-volume.sh mount   Waits for the volume, mounts it, and offers it to Nomad.
#   nomad-data-volume.sh grow    Makes the file system as large as the volume.
#
# "mount" never gives up. It says what it waits for, and goes on once that is mended.
# Each step checks its own failure, because bash ignores errexit inside a condition.
set -uo pipefail
export LC_ALL=C

filesystem=${DATA_VOLUME_FILESYSTEM:-ext4}
device_name=${DATA_VOLUME_DEVICE:-/dev/sdf}
metadata=${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}

# Tests put a folder of their own in front of every path.
root=${DATA_VOLUME_ROOT:-}
mount_point=$root/srv/nomad-data
nomad_config=$root/etc/nomad.d/data-volume.hcl
ebs_links=$root/dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_
# This names a volume from the proof that it is blank until just before its first mount.
format_note=$root/var/lib/nomad-data-volume/formatting
run_dir=$root/run/nomad-data-volume
sample=$run_dir/sample

mib=1048576
last_reason=

# Logs why the work cannot go on, unless that was the last reason too, and fails.
blocked() {
	if [[ $* != "$last_reason" ]]; then
		printf '%s\n' "$*"
	fi
	last_reason=$*
	return 1
}

ask_metadata() {
	local path=$1
	shift
	curl --disable --silent --fail --noproxy '*' --max-time 5 "$@" "${metadata%/}/latest/$path"
}

# Sets ordinal and volume. The plugin can set or change the volume's tag during the wait.
read_tags() {
	local token tags=meta-data/tags/instance/nomad-autoscaler
	if ! token=$(ask_metadata api/token -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60'); then
		blocked "Waiting for the instance metadata service."
	elif ! ordinal=$(ask_metadata "$tags:ordinal" -H "X-aws-ec2-metadata-token: $token"); then
		blocked "Waiting for the tag nomad-autoscaler:ordinal. The launch template must enable InstanceMetadataTags."
	elif [[ ! $ordinal =~ ^(0|[1-9][0-9]*)$ ]]; then
		blocked "The tag nomad-autoscaler:ordinal is not a number: $(printf %q "$ordinal")"
	elif ! volume=$(ask_metadata "$tags:volume" -H "X-aws-ec2-metadata-token: $token") || [[ -z $volume ]]; then
		blocked "Waiting for the tag nomad-autoscaler:volume."
	elif [[ ! $volume =~ ^vol-[0-9a-f]+$ ]]; then
		blocked "The tag nomad-autoscaler:volume is not a volume's ID: $(printf %q "$volume")"
	fi
}

# Sets disk. NVMe disks are numbered in any order, so only the serial tells them apart.
find_disk() {
	local name letter=${device_name: -1}
	if disk=$(readlink -e "$ebs_links${volume/-/}"); then
		return 0
	fi
	# Without NVMe there is no serial, and the disk has the name under which it was attached.
	if ! compgen -G "$ebs_links*" >/dev/null; then
		for name in "xvd$letter" "sd$letter"; do
			if disk=$(readlink -e "$root/dev/$name") && [[ ${disk##*/} != nvme* ]]; then
				return 0
			fi
		done
	fi
	blocked "Waiting for $volume to be attached."
}

# Prints what one MiB of the disk holds: zeros, noise or data. Fails if it cannot be read.
classify_mib() {
	local packed
	dd if="$disk" of="$sample" bs=$mib skip="$1" count=1 iflag=fullblock status=none || return
	if cmp --silent --bytes=$mib "$sample" /dev/zero; then
		echo zeros
		return
	fi
	(($(wc -c <"$sample") == mib)) || return
	packed=$(gzip -1 <"$sample" | wc -c) || return
	if ((packed > mib)); then
		echo noise
	else
		echo data
	fi
}

# Prints blank or written. Fails if the disk cannot be read, which blkid does not report.
#
# EBS gives a new volume either zeros or, if it is encrypted, pseudorandom bytes. So a
# disk is blank if all the places for headers and their copies hold the same one of the two.
# Headers can be compressed, and pseudorandom bytes cannot.
classify_disk() {
	local bytes size offset kind first=''
	bytes=$(blockdev --getsize64 "$disk") || return
	size=$((bytes / mib))
	for offset in 0 1 2 3 4 64 128 $((size / 4)) $((size / 2)) $((size - 1)); do
		kind=$(classify_mib "$offset") || return
		first=${first:-$kind}
		if [[ $kind == data || $kind != "$first" ]]; then
			echo written
			return
		fi
	done
	echo blank
}

# Formats a disk on which blkid found nothing, if the disk is blank.
format_disk() {
	local verdict output
	if ! verdict=$(classify_disk 2>/dev/null); then
		blocked "$volume ($disk) cannot be read, so it is not formatted."
		return
	fi
	if [[ $verdict != blank ]] && ! grep -qsxF "$volume" "$format_note"; then
		blocked "$volume ($disk) has no file system and is not blank, so it is not formatted." \
			"If it held data, repair it or restore a snapshot." \
			"If it is new, its first format was cut off; run: mkfs.$filesystem $disk"
		return
	fi
	# The note lets this instance finish a format that a crash cuts off.
	if ! { echo "$volume" >"$format_note" && sync "$format_note" "${format_note%/*}"; }; then
		blocked "$format_note cannot be written."
	elif ! output=$("mkfs.$filesystem" -q -L nomad-data "$disk" 2>&1 </dev/null); then
		blocked "$volume ($disk) cannot be formatted: $output"
	else
		echo "Formatted $volume ($disk) as $filesystem."
	fi
}

# Sets type, and gives a blank disk a file system.
prepare_disk() {
	local found status
	found=$(blkid --probe --output export "$disk" 2>&1)
	status=$?
	if ((status == 2)) && [[ -z $found ]]; then
		type=$filesystem
		format_disk
		return
	fi
	type=$(sed -n 's/^\(PT\)\?TYPE=//p' <<<"$found" | paste -sd ' ')
	if ((status != 0)); then
		blocked "$volume ($disk) cannot be identified, so it is not formatted. blkid ended with $status: $found"
	elif [[ $type != ext4 && $type != xfs ]]; then
		blocked "$volume ($disk) has the signature '$type', so it is neither formatted nor mounted." \
			"It needs ext4 or xfs on the whole disk."
	fi
}

forget_format() {
	if ! { rm -f "$format_note" && sync "${format_note%/*}"; }; then
		blocked "$format_note cannot be removed."
	fi
}

mount_disk() {
	local mounted output
	if mounted=$(findmnt --noheadings --output SOURCE --mountpoint "$mount_point"); then
		forget_format || return
		[[ $mounted == "$disk" ]] || blocked "$mount_point holds $mounted, and not $volume ($disk). Unmount it."
		return
	fi
	prepare_disk || return
	forget_format || return
	if ! output=$(mount -t "$type" -o noatime "$disk" "$mount_point" 2>&1); then
		blocked "$volume ($disk) cannot be mounted: $output" \
			"If it held data, repair it or restore a snapshot." \
			"If it is new, its first format was cut off; format it again by hand."
	fi
}

# Does nothing unless the disk's size has changed since the last success.
grow() {
	local mounted disk type bytes
	mounted=$(findmnt --noheadings --output SOURCE,FSTYPE --mountpoint "$mount_point") || return 0
	read -r disk type <<<"$mounted"
	bytes=$(blockdev --getsize64 "$disk") || return
	if grep -qsxF "$disk $bytes" "$run_dir/size"; then
		return 0
	fi
	if [[ $type == xfs ]]; then
		xfs_growfs "$mount_point" || return
	else
		resize2fs "$disk" || return
	fi
	echo "$disk $bytes" >"$run_dir/size"
}

offer_to_nomad() {
	cat >"$nomad_config.new" <<HCL || return
# nomad-data-volume.sh writes this file at every boot.
client {
  host_volume "data[$ordinal]" {
    path = "$mount_point"
  }
}
HCL
	mv "$nomad_config.new" "$nomad_config"
}

provide() {
	if [[ $filesystem != ext4 && $filesystem != xfs ]]; then
		echo "DATA_VOLUME_FILESYSTEM is '$filesystem'; write ext4 or xfs." >&2
		return 2
	fi
	if [[ ! $device_name =~ ^/dev/(sd|xvd)[f-p]$ ]]; then
		echo "DATA_VOLUME_DEVICE is '$device_name'; write the policy's aws_data_volume_device." >&2
		return 2
	fi
	mkdir -p "$mount_point" "${nomad_config%/*}" "${format_note%/*}" "$run_dir" || return
	# An image that was made from a member has that member's file.
	rm -f "$nomad_config" || return
	until read_tags && find_disk && mount_disk; do
		sleep 5
	done
	rm -f "$sample"
	grow || echo "The file system could not be grown. The timer will try again."
	offer_to_nomad || return
	echo "$volume ($disk) is mounted at $mount_point, and offered as data[$ordinal]."
}

case ${1:-} in
mount) provide ;;
grow) grow ;;
*)
	echo "Usage: $0 mount|grow" >&2
	exit 2
	;;
esac
