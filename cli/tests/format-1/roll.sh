#!/usr/bin/env bash
# Upgrades three machines one by one from the last release of format 1 (commit 9ba917e), while their
# agents run and each machine writes to all of them. It needs that binary, so `cargo test` cannot
# run it.
#
#     ./roll.sh PATH/TO/OLD/tabmesh PATH/TO/NEW/tabmesh      # needs jq
set -euo pipefail
shopt -s inherit_errexit

usage='usage: roll.sh PATH/TO/OLD/tabmesh PATH/TO/NEW/tabmesh'
old=$(realpath "${1:?$usage}")
new=$(realpath "${2:?$usage}")
scratch=$(mktemp -d /tmp/roll.XXXXXX)
cd "$scratch"
three=(desk laptop friend)
writers=()

# on MACHINE ARGS...: each has its own binary, which an upgrade replaces.
on() {
    env -i PATH="$scratch/$1/bin:/usr/bin:/bin" HOME="$scratch/$1" TABMESH_HOME="$scratch/$1/home" \
        tabmesh --json "${@:2}"
}
quietly() { on "$@" >/dev/null 2>>"$scratch/notes"; }
install_on() { mkdir -p "$1/bin" && cp --remove-destination "$2" "$1/bin/tabmesh"; }
fail() { echo "FAILED: $*" >&2 && exit 1; }

clean_up() {
    local status=$?
    touch enough
    wait
    for home in */home; do quietly "${home%/home}" down --all || true; done
    if ((status == 0)); then rm -rf "$scratch"; else echo "see $scratch" >&2; fi
}
trap clean_up EXIT

await() {
    local until=$((SECONDS + 90))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < until)) || fail "timed out: $*"
        sleep 0.1
    done
}

# holds FILTER MACHINE ARGS...
holds() { on "${@:2}" | jq -e "$1" >/dev/null; }

# refuses WORDS MACHINE ARGS...
refuses() {
    local said
    ! said=$(on "${@:2}" 2>&1) || fail "$2 did not refuse $3"
    [[ $said == *"$1"* ]] || fail "$2 refused $3 with $said"
    echo "  $2, $3: $(tail -1 <<<"$said" | jq -r '.error | "\(.message) (\(.hint))"')"
}

# warns MACHINE PEER
warns() {
    await holds "any(.warnings[]; contains(\"$2\") and contains(\"upgrade\"))" "$1" status
    echo "  $1: $(on "$1" status | jq -r ".warnings[] | select(contains(\"$2\"))" | head -1)"
}

start() {
    install_on "$1" "$2"
    quietly "$1" up --name "$1" --bind 127.0.0.1:0
}

# Numbered mail from one machine to every agent, and a post. Its key makes a retry safe.
write() {
    local n=0 to
    until [[ -e enough ]]; do
        n=$((n + 1))
        for to in "${three[@]/#/at-}" '#commons'; do
            await on "$1" send "$to" "<$1-$n>" --key "$n-$to"
        done
        echo $n >"$1/count" && mv "$1/count" "$1/sent"
        sleep 0.2
    done
}

has_typed() { grep -q "<$2-$3>" "$1/typed"; }
has_sent() { (($(<"$1/sent") >= $2)); }

# flows FROM TO: mail that has yet to be written gets through.
flows() { await has_typed "$2" "$1" $(($(<"$1/sent") + 3)); }

# waits FROM TO
waits() {
    local next=$(($(<"$1/sent") + 2))
    await has_sent "$1" $((next + 5))
    ! has_typed "$2" "$1" $next || fail "mail crossed from $1 to $2"
}

pid_of() { on "$1" agents | jq -er ".[] | select(.name == \"at-$1\") | .pid"; }

upgrade() {
    local pid
    pid=$(pid_of "$1")
    echo "upgrading $1"
    install_on "$1" "$new"
    # Until `restart`, the new verbs talk to the old node.
    flows "$1" "$1"
    for verb in status agents claims inbox 'task list' 'channel list' 'persona list'; do
        read -ra verb <<<"$verb"
        quietly "$1" "${verb[@]}" || fail "$1 cannot ask its old node for ${verb[*]}"
    done
    refuses 'tabmesh restart' "$1" people
    refuses 'tabmesh restart' "$1" verify
    quietly "$1" restart
    flows "$1" "$1"
    [[ $(pid_of "$1") == "$pid" ]] || fail "the agent on $1 was replaced"
}

for machine in "${three[@]}"; do start "$machine" "$old"; done
on desk invite --mine 2>/dev/null | jq -r .ticket | quietly laptop join --mine
on desk invite 2>/dev/null | jq -r .ticket | quietly friend join
for machine in "${three[@]}"; do
    quietly "$machine" run "at-$machine" --detach -- sh -c 'tabmesh ready; cat >>~/typed; exit'
done
quietly desk run early --detach -- sh -c 'echo last words; read -r line'
quietly desk stop early
quietly friend run witness --detach -- sh -c 'tabmesh ready; cat; exit'
for machine in "${three[@]}"; do await holds 'length == 5' "$machine" agents; done
for machine in "${three[@]}"; do
    write "$machine" &
    writers+=($!)
    await test -e "$machine/sent"
done
flows friend desk

upgrade laptop
warns laptop desk
warns desk laptop
waits laptop desk
waits desk laptop
flows desk friend

echo 'joining across formats'
start old-guest "$old"
start new-guest "$new"
refuses upgrade old-guest join "$(on laptop invite 2>/dev/null | jq -r .ticket)"
refuses upgrade new-guest join "$(on desk invite 2>/dev/null | jq -r .ticket)"
ticket=$(on desk invite 2>/dev/null | jq -r .ticket)

echo 'the old binary on a new store'
quietly new-guest down
sum=$(cksum new-guest/home/state/store.db)
install_on new-guest "$old"
refuses 'has not been touched' new-guest up
[[ $(cksum new-guest/home/state/store.db) == "$sum" ]] || fail 'the new store was changed'
install_on new-guest "$new"

# desk is upgraded before this is retracted, and friend afterwards.
secret=$(on friend send witness 'a pasted secret' | jq -r .id)
await holds '.delivery == "typed"' desk show "$secret"
upgrade desk
flows laptop desk
flows desk laptop
warns friend desk
waits friend desk
quietly new-guest join "$ticket" || fail 'a ticket from before the upgrade is void'
holds '.text | contains("last words")' desk screen early || fail 'a last screen was lost'

quietly friend retract "$secret"
upgrade friend
flows friend desk
flows laptop friend
touch enough
for writer in "${writers[@]}"; do wait "$writer"; done

echo 'counting'
for from in "${three[@]}"; do
    sent=$(<"$from/sent")
    expected=$(seq -f "<$from-%g>" "$sent")
    for to in "${three[@]}"; do
        await has_typed "$to" "$from" "$sent"
        [[ $(grep -o "<$from-[0-9]*>" "$to/typed") == "$expected" ]] ||
            fail "$to was not typed each message of $from's once, in order"
    done
    for to in "${three[@]}" new-guest; do
        await holds 'length == 1' "$to" search "$from-$sent" --in commons
        [[ $(on "$to" export commons | grep -o "<$from-[0-9]*>") == "$expected" ]] ||
            fail "$to does not have each post of $from's once, in order"
    done
    echo "  $from: $sent to each agent, and $sent posts"
done

echo 'the old keepers'
quietly friend stop witness
for machine in "${three[@]}"; do
    await holds '.warnings == []' "$machine" status
    holds ".text | contains(\"<desk-$(<desk/sent)>\")" "$machine" screen "at-$machine" --history ||
        fail "no screen on $machine"
    pid=$(pid_of "$machine")
    quietly "$machine" stop "at-$machine"
    await test ! -e "/proc/$pid/fd/0"
    quietly "$machine" verify
done
! grep -rla 'a pasted secret' ./*/home || fail 'a retracted text is still on disk'
echo passed
