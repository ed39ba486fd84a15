# shellcheck shell=bash
# The part of test-integration that starts etcd.

etcd_version=3.4.16

# install_etcd exports the program, for the tests that restart servers of their own.
install_etcd() {
	install etcd $etcd_version etcd
	export REPRISE_ETCD_BIN=$PWD/.tools/etcd-$etcd_version/bin/etcd
}

# start_etcd PORT takes that port and the next, and exports the server's URL.
start_etcd() {
	local peer=http://127.0.0.1:$(($1 + 1))
	claim "$1" 2
	export REPRISE_ETCD_URL=http://127.0.0.1:$1
	# It would read settings from the environment.
	env -i "$REPRISE_ETCD_BIN" --name test --data-dir "$work/etcd" --logger zap \
		--listen-client-urls "$REPRISE_ETCD_URL" --advertise-client-urls "$REPRISE_ETCD_URL" \
		--listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "test=$peer" >"$work/etcd.log" 2>&1 &
	pids+=($!)
	await "$work/etcd.log" "$1"
}
