# shellcheck shell=bash
# Starting, finding and stopping daemons, without systemd.

# Boot id and start time: tells a recorded process from a later one with its pid.
birth() {
    local stat fields
    stat=$(cat "/proc/$1/stat" 2>/dev/null) || return
    read -ra fields <<<"${stat##*) }"
    [[ ${fields[0]} != Z ]] && echo "$(</proc/sys/kernel/random/boot_id)/${fields[19]}"
}

# Prints the pid of a service that is running.
pid_of() {
    local pid born
    [[ -s $RUN/$1.pid ]] && read -r pid born <"$RUN/$1.pid" &&
        [[ -n $born && $(birth "$pid") == "$born" ]] && echo "$pid"
}

# start NAME COMMAND...: each service leads a process group of its own.
start() {
    pid_of "$1" >/dev/null && return
    (cd "$DATA" && exec setsid "${AS_SERVICE[@]}" "${@:2}") </dev/null >>"$LOG/$1.log" 2>&1 9>&- &
    echo "$! $(birth $!)" >"$RUN/$1.pid"
    disown
}

gone() { ! birth "$1" >/dev/null; }

# stop SIGNAL NAME...
stop() {
    local name pid pids=()
    for name in "${@:2}"; do
        pid=$(pid_of "$name") || continue
        pids+=("$pid")
        kill "-$1" -- "-$pid" 2>/dev/null || true
    done
    for pid in "${pids[@]}"; do
        retry 30 gone "$pid" || true
        kill -KILL -- "-$pid" 2>/dev/null || true
    done
    for name in "${@:2}"; do rm -f "$RUN/$name.pid"; done
}

# await NAME CHECK...: waits for CHECK to pass while the service lives.
await() {
    local deadline=$((SECONDS + 900))
    until "${@:2}" >/dev/null 2>&1; do
        if ! pid_of "$1" >/dev/null || ((SECONDS > deadline)); then
            tail -n 15 "$LOG/$1.log" >&2
            die "$1 did not come up; see $LOG/$1.log"
        fi
        sleep 1
    done
}
