#!/bin/sh
# For tests whose processes each leave a file pid.NAME once they are ready.

# Repeats a command until it succeeds. A minute of failure ends the script.
await() {
    for _ in $(seq 3000); do
        "$@" && return
        sleep 0.02
    done
    echo "gave up on: $*" >&2
    exit 98
}

mark() { # NAME [PID]
    echo "${2:-$$}" >"new.$1" && mv "new.$1" "pid.$1"
}

ready() { # COUNT
    set -- "$1" pid.*
    [ -e "$2" ] && [ $# -gt "$1" ]
}

ended() { # FILE...
    for file; do
        [ -s "$file" ] || return
        ! grep -qs '^State:.[^Z]' "/proc/$(cat "$file")/status" || return
    done
}

stopped() { # FILE...
    for file; do grep -q '^State:.T' "/proc/$(cat "$file")/status" || return; done
}

running() { # FILE...
    for file; do ! stopped "$file" || return; done
}

parent() { # FILE
    awk '/^PPid:/ { print $2 }' "/proc/$(cat "$1")/status"
}
