#!/usr/bin/env bash
# Makes the homes that the migration from store format 1 is tested on, and records what the last
# release of that format (commit 9ba917e) answers about them. Later code cannot write that format,
# so the results are committed.
#
#     ./make.sh PATH/TO/OLD/tabmesh      # needs git, jq, xz and GNU tar; keys and ids differ each run
#
# homes.tar.xz        desk, laptop (killed, so with a write-ahead log), friend, wanderer, desk.backup
# expected/NAME.json  Questions and answers. Replay them in order on a fresh copy with no peer in
#                     reach, since `inbox` and `show` mark mail as read.
# ids.json            Ids by name. A message named a_b holds the marker word "abmark".
#
# Members find each other only at the ports in the roster, which `state/port` also holds. Every copy
# of a home dials those, so two tests that run at once can link with each other's nodes. A copy
# that must stay alone sets `bind = "[::1]:0"`, from which it cannot reach 127.0.0.1.
set -euo pipefail
shopt -s inherit_errexit

old=$(realpath "${1:?usage: make.sh PATH/TO/OLD/tabmesh}")
out=$(dirname "$(realpath "$0")")
scratch=$(mktemp -d /tmp/format-1.XXXXXX)
homes=$scratch/homes
mkdir "$homes" "$scratch"/{bin,user,files,repo,expected}
cp "$old" "$scratch/bin/tabmesh"

# Below the ephemeral range, so that no node that binds port 0 is ever given one.
declare -A ports=([desk]=28261 [laptop]=28262 [friend]=28263 [gone]=28264 [wanderer]=28265)
declare -A id
listener='tabmesh ready; cat; exit'
mute='cat; exit'

# --- Driving nodes

isolated() { env -i PATH="$scratch/bin:/usr/bin:/bin" HOME="$scratch/user" LANG=C.UTF-8 "$@"; }

# on NODE ARGS...: prints the JSON answer, and the notes only on a failure.
on() {
    isolated TABMESH_HOME="$homes/$1" tabmesh --json "${@:2}" 2>"$scratch/stderr" && return
    echo "failed: $*: $(cat "$scratch/stderr")" >&2
    return 1
}

for name in "${!ports[@]}"; do eval "$name() { on $name \"\$@\" >/dev/null; }"; done

clean_up() {
    for home in "$homes"/*/; do on "$(basename "$home")" down --all >/dev/null || true; done
    cd / && rm -rf "$scratch"
}
trap clean_up EXIT

await() {
    for _ in {1..300}; do
        "$@" >/dev/null 2>&1 && return
        sleep 0.1
    done
    echo "timed out: $*" >&2
    return 1
}

# holds FILTER NODE ARGS...
holds() { on "${@:2}" | jq -e "$1"; }
is_dead() { ! ps -o stat= -p "$1" | grep -qv Z; }
up() { for node; do "$node" up; done; }
down() { for node; do "$node" down; done; }

is_level() {
    for node; do
        holds "[.peers[] | select(.online and .backlog == 0)] | length == $# - 1" "$node" status &&
            holds '.behind == 0' "$node" status || return
    done
}

# Waits until these nodes, which are all that run, hold the same. The second look covers the
# receipts and verdicts that the first exchange causes.
settle() {
    await is_level "$@"
    sleep 0.5
    await is_level "$@"
}

# keep GROUP NAME NODE ARGS...: runs a verb, and keeps the id that it prints.
keep() {
    id[$2]=$(on "${@:3}" | jq -er .id)
    jq -n --arg id "${id[$2]}" "{$1: {$2: \$id}}" >>"$scratch/ids"
}

# say NAME NODE VERB TO TEXT [OPTIONS...]: the text gets the marker word of NAME.
say() { keep messages "$1" "$2" "$3" "$4" "$5 ${1//_/}mark" "${@:6}"; }
note() { keep notes "$1" "$2" persona note "$3" "$4 ${1//_/}mark" "${@:5}"; }
task() { keep tasks "$1" "$2" task add "${@:3}"; }
await_stage() { await holds ".[0].delivery == \"$3\"" "$1" search "${2//_/}mark"; }

# agent NODE NAME SCRIPT [OPTIONS...]: it runs in /, so that it can be started again anywhere.
agent() { "$1" run "$2" --detach --cwd / "${@:4}" -- sh -c "$3"; }
await_state() { await holds "any(.name == \"$2\" and .state == \"$3\")" "$1" agents; }
stop() { "$1" stop "$2" && await_state "$1" "$2" stopped; }

# put NODE NAME TEXT: edits the latest version that the node has.
put() {
    "$1" file get "$2" 2>/dev/null || true
    printf %b "$3" | "$1" file put "$2" -
}

# --- Things to attach

cd "$scratch/files"
seq -f 'small line %g' 40 >small.txt
for name in large task unsent; do
    seq -f "$name: step %04g passed, and nothing else is worth a mention in this log" 570 >$name.log
done
echo 'attached to a post' >post.txt
echo 'only laptop has this' >unsent.txt
files=$PWD

cd "$scratch/repo"
git() {
    isolated GIT_{AUTHOR,COMMITTER}_{NAME=Test,EMAIL=test@example.org,DATE=2020-01-01T00:00:00Z} \
        git "$@"
}
git init -q -b main
mkdir src
echo 'fn main() {}' >src/main.rs
git add . && git commit -qm Start
echo '// not committed' >>src/main.rs

# --- The mesh

for node in desk laptop friend gone wanderer; do
    (umask 077 && mkdir -p "$homes/$node/state" && printf %s "${ports[$node]}" >"$homes/$node/state/port")
    keep nodes "$node" "$node" up --name "$node" --bind 127.0.0.1:0
done
on desk invite --mine | jq -r .ticket | laptop join --mine
on desk invite | jq -r .ticket | friend join
on desk invite | jq -r .ticket | gone join
on friend invite | jq -r .ticket | wanderer join
all=(desk laptop friend gone wanderer)
settle "${all[@]}"
for node in "${all[@]}"; do
    holds ".addresses == [\"127.0.0.1:${ports[$node]}\"]" "$node" status >/dev/null ||
        { echo "port ${ports[$node]} is taken" >&2 && exit 1; }
done
friend allow desk
friend allow laptop
friend disallow laptop

# --- Personas and agents

desk persona set critic --description 'Reviews changes' --instructions $'Be brief.\nQuote the line.' \
    --role review --role audit --harness codex --model large-1
desk persona set scribe --description 'Takes minutes' --instructions 'Écris tout.' --role minutes
desk persona set retired --description 'To be removed'
gone persona set heirloom --description 'Left by gone' --instructions 'Remember me.'
wanderer persona set nomad --instructions 'Travel light.'
settle "${all[@]}"
laptop persona set critic --instructions $'Be brief.\nQuote the line.\nPraise nothing.'
note note_of_desk desk critic 'CI needs --locked'
note note_of_friend friend critic $'Two lines,\nand ünïcödé'
note note_retracted desk critic 'Wrong advice'
note note_of_removed_persona desk retired 'Returns with its persona'
desk retract "${id[note_retracted]}"
desk persona remove retired

agent desk builder "$listener" --role build --role deploy
agent desk sleeper "$mute"
agent desk stalled 'tabmesh ready; sleep 600; exit'
agent desk rover "$listener" --role scout
agent desk temp "$listener"
agent laptop writer "$listener" --persona scribe
agent friend reviewer "$listener" --role review
agent gone ghost "$listener" --role haunt
agent wanderer pilgrim "$listener"
settle "${all[@]}"

# --- Direct mail

say typed laptop send builder 'Typed and never read'
say received friend send builder 'Typed and then read'
say arrived laptop send sleeper 'Its tab never declares'
say doubtful laptop send stalled 'Its tab ends without reading'
say to_role desk send role:review 'For whoever reviews'
say between_agents desk send writer 'From one agent to another' --as builder
say unread_by_operator friend send operator@desk 'Nobody has read this' --as reviewer
say unicode desk send reviewer $'Grüße, 世界 🦀\n\n\tan indented "line" with a \\\nوداعا'
say keyed laptop send builder 'Sent twice, kept once' --key deploy-42
laptop send builder 'Sent twice, kept once keyedmark' --key deploy-42
say retracted desk send reviewer 'Said in haste'
say owed desk ask reviewer 'Still owed?'
say owed_by_operator friend ask operator@desk 'May I deploy?' --as reviewer
say answered laptop ask reviewer 'Which port?'
say declined desk ask reviewer 'Will you rewrite it?' --as builder
say resolved friend ask builder 'Is it needed?'
say reassigned desk ask sleeper 'Who takes this?'
say before_move friend send rover 'Typed on desk'
say to_forgotten laptop send temp 'Before its name was given up'
say from_forgotten desk send operator@friend 'Last words' --as temp
say small_attachment desk send reviewer 'A small file' --attach "$files/small.txt"
say large_attachment friend send builder 'A large file' --attach "$files/large.log"
say code_attachment desk send writer 'The code' --code
say from_gone gone send builder 'From a node that will be removed'
say from_ghost gone send operator@desk 'From its agent' --as ghost
say owed_by_ghost desk ask ghost 'Will you be there?'
say from_wanderer wanderer send operator@desk 'From a node that will leave'
say to_pilgrim desk send pilgrim 'Safe travels'
say to_wanderer friend send operator@wanderer 'Unread when it left'
settle "${all[@]}"
for name in typed received before_move to_forgotten; do await_stage desk $name typed; done
desk show "${id[received]}" --as builder
desk retract "${id[retracted]}"
say answer friend reply "${id[answered]}" 'Port 8080' --as reviewer
say refusal friend reply "${id[declined]}" 'Not my area' --decline --as reviewer
friend resolve "${id[resolved]}"
keep messages reassignment desk reassign "${id[reassigned]}" writer
say fyi friend send sleeper 'No hurry' --fyi

stop desk temp
desk forget temp
stop desk rover
settle "${all[@]}"
agent laptop rover "$listener" --role scout
settle "${all[@]}"
say after_move friend send rover 'Typed on laptop'
await_stage friend after_move typed

# --- Channels

desk channel create api --topic 'The first API'
friend channel create old --topic 'Finished business'
settle "${all[@]}"
laptop channel topic api 'The v2 API ✓'
desk channel join api --as builder
friend channel join api
friend channel join api --as reviewer
gone channel join api
laptop channel join old
laptop channel leave old
say post_in_commons desk post commons $'Welcome.\nBienvenue à tous'
say post_in_archived friend post old 'The last word'
say thread desk post api 'Shall we version it?'
say post_of_gone gone post api 'Posted before the removal'
say post_of_wanderer wanderer post commons 'Posted before leaving'
settle "${all[@]}"
friend channel archive old
say thread_reply friend reply "${id[thread]}" 'Yes, in the path'
settle "${all[@]}"
desk channel read api
desk channel read api --as builder
friend channel read commons
say mention laptop post api '@builder the freeze is over'
say channel_question laptop ask '#api' '@reviewer @builder ship it?'
say post_attachment friend send '#api' 'Minutes' --attach "$files/post.txt"
say post_retracted friend post api 'Posted in haste'
friend retract "${id[post_retracted]}"

# --- Tasks, values and files

task finished desk 'Parse the config' --role build --details $'Both TOML\nand JSON ✓'
task unblocked desk 'Write the client' --after "${id[finished]}"
task failed desk 'Port to the mainframe'
task blocked desk 'Ship it' --after "${id[unblocked]}" --after "${id[failed]}"
task reopened laptop 'Fix the flaky test'
task linked friend 'Write the guide' --role review
task held friend 'Measure it'
task of_gone gone 'Left behind by gone'
task finished_by_gone gone 'Finished by gone'
task of_wanderer wanderer 'Left behind by wanderer'
settle "${all[@]}"
friend task link "${id[linked]}" --after "${id[unblocked]}"
desk task take "${id[finished]}" --as builder
desk task 'done' "${id[finished]}" 'Merged, with tests' --as builder --attach "$files/task.log" --code
friend task take "${id[failed]}"
friend task fail "${id[failed]}" 'There is no mainframe'
laptop task take "${id[reopened]}"
laptop task 'done' "${id[reopened]}" 'Or so it seemed'
laptop task reopen "${id[reopened]}"
gone task take "${id[finished_by_gone]}"
gone task 'done' "${id[finished_by_gone]}" 'Done before the removal'

desk store set api/port 8080
desk store set deleted true
desk store set conflict '"base"'
desk store set release '{"tag":"v2","notes":["ü",null,1.5]}' --if-version 0
gone store set of/gone '"kept"'
wanderer store set of/wanderer '[1,2]'
put desk plan.md 'one\ntwo\nthree\nfour\nfive\nsix\nseven\n'
put desk conflict.md 'top\nmiddle\nbottom\n'
put friend crlf.txt 'first\r\nsecond\r\nno line end'
put wanderer diary.md 'Dear diary, 你好\n'
settle "${all[@]}"
laptop store set api/port 9090
friend store delete deleted
put gone plan.md 'one\ntwo\nthree\nfour, by gone\nfive\nsix\nseven\n'
put laptop crlf.txt 'first\r\nsecond, edited\r\nno line end'

# --- Claims under the first arbiter, and a handover

desk claim --name before-takeover --confirmed
desk claim --name released-early --confirmed
desk release --name released-early
friend claim docs --confirmed
gone claim --name of-gone --confirmed
wanderer claim --name of-wanderer --confirmed
settle "${all[@]}"
desk arbiter friend
settle "${all[@]}"

# --- One node leaves, and one is removed

stop wanderer pilgrim
stop gone ghost
settle "${all[@]}"
wanderer leave
say after_leaving wanderer send pilgrim 'Written under the new key'
say post_after_leaving wanderer post commons 'Alone now'
wanderer store set after/leaving 1
down wanderer
settle desk laptop friend gone

# Only friend gets this post, and desk removes its author without having seen it. That voids it.
down desk laptop
say voided gone post api 'Written beyond the removal'
settle friend gone
down friend gone
up desk
desk remove gone
up laptop friend
three=(desk laptop friend)
settle "${three[@]}"

# --- A partition, with conflicts and a forced takeover

down desk laptop
friend store set conflict '"from friend"'
put friend conflict.md 'top\nmiddle, by friend\nbottom\n'
put friend plan.md 'one, by friend\ntwo\nthree\nfour, by gone\nfive\nsix\nseven\n'
down friend
up desk laptop
desk store set conflict '"from desk"'
put desk conflict.md 'top\nmiddle, by desk\nbottom\n'
put desk plan.md 'one\ntwo\nthree\nfour, by gone\nfive\nsix\nseven, by desk\n'
laptop arbiter --force
up friend
settle "${three[@]}"
await holds '.node == "laptop" and .obstacle == null' laptop arbiter

# Agents stop first, since that would end their claims. Each that owes an answer causes a notice.
for name in builder sleeper stalled; do stop desk $name; done
for name in writer rover; do stop laptop $name; done
stop friend reviewer
settle "${three[@]}"
laptop claim --name after-takeover --confirmed
desk claim src/main.rs tests --confirmed --as builder
friend claim --name released-late README.md --confirmed
friend release --name released-late README.md
laptop task take "${id[held]}"
say receipt_unseen desk send operator@friend 'Its sender never hears that it was read'
settle "${three[@]}"

desk backup "$homes/desk.backup"
say after_backup desk post commons 'Later than the backup'
settle "${three[@]}"
await_stage desk receipt_unseen arrived

# --- Apart for good

down desk laptop
friend show "${id[receipt_unseen]}"
say unsent_from_friend friend send builder 'Only friend has this'
say unsent_post_from_friend friend post api 'Only friend has this post'
friend store set apart/friend '"only friend"'
friend store set apart/both '"from friend"'
down friend

up laptop
say unsent_from_laptop laptop send reviewer 'Only laptop has this' \
    --attach "$files/unsent.txt" --attach "$files/unsent.log"
say unsent_question_from_laptop laptop ask operator@friend 'Are you there?'
say unsent_post_from_laptop laptop post api 'Only laptop has this post'
laptop store set apart/laptop '"only laptop"'
laptop store set apart/both '"from laptop"'
sleep 2 # The blob store commits in batches, and nothing tells when.
pid=$(on laptop status | jq .pid)
kill -9 "$pid"
await is_dead "$pid"
test -s "$homes/laptop/state/store.db-wal"

# The five stores hold much the same records. xz sees that, and gzip is five times the size.
tar -C "$homes" --sort=name --owner=0 --group=0 --numeric-owner --exclude=logs --exclude=run \
    -cf - desk laptop friend wanderer desk.backup | xz -6e >"$scratch/homes.tar.xz"

# --- What the old binary answers, on copies

homes=$scratch/copies
mkdir "$homes"
tar -C "$homes" -xf "$scratch/homes.tar.xz"

# question NODE ARGS...: prints the entry, and leaves the answer for `each`.
question() {
    local shape='.[0]'
    [[ $2 != export ]] || shape=.
    on "$@" | jq -s "$shape" >"$scratch/answer"
    jq -c '{args: $ARGS.positional, answer: .}' --args -- "${@:2}" <"$scratch/answer"
}
each() { jq -r ".[] | $1" "$scratch/answer"; }

questions() {
    local node=$1 agents name version
    question "$node" agents
    agents=$(each "select(.node == \"${node/backup/desk}\") | .name")
    question "$node" claims
    question "$node" arbiter
    question "$node" task list
    for name in $(each .id); do question "$node" task show "$name"; done
    question "$node" store list
    for name in $(each .); do question "$node" store get "$name"; done
    question "$node" file list
    for name in $(each .); do
        question "$node" file get "$name"
        question "$node" file history "$name"
        for version in $(each .version); do question "$node" file get "$name" --at "$version"; done
    done
    question "$node" persona list
    for name in $(each .name); do
        question "$node" persona show "$name"
        question "$node" persona notes "$name"
    done
    question "$node" persona notes critic noteoffriendmark
    for name in $agents; do question "$node" channel list --as "$name"; done
    question "$node" channel list
    for name in $(each .name); do question "$node" export "$name"; done
    for name in $(jq -r '.messages // {} | keys[]' "$scratch/ids" | grep -v reassignment); do
        question "$node" search "${name//_/}mark"
    done
    question "$node" inbox
    for name in $(direct_mail "$node"); do question "$node" show "$name"; done
    for name in $agents; do question "$node" inbox --as "$name"; done
}

# A restored store has no events, and desk got no direct mail after its backup.
direct_mail() {
    if [[ $1 == backup ]]; then
        jq -r '.[].args | select(.[0] == "show")[1]' "$scratch/expected/desk.json"
    else
        on "$1" events | jq -r 'select(.type == "message" and .kind != "post") | .id' | sort -u
    fi
}

for node in desk laptop friend wanderer backup; do
    if [[ $node == backup ]]; then
        on backup up --name desk --bind 127.0.0.1:0 >/dev/null
        on backup restore "$homes/desk.backup" >/dev/null
    fi
    questions $node | sed '1s/^/[\n/; $!s/$/,/; $s/$/\n]/' >"$scratch/expected/$node.json"
    on $node status |
        jq "{peers: {$node: (.peers | map({key: .name, value: {mine, allowed}}) | from_entries)}}" >>"$scratch/ids"
    [[ $node != wanderer ]] || keep nodes wanderer_after_leaving wanderer status
    on $node down >/dev/null
done

jq '[.[] | select(.args[0] == "show").answer] as $mail
    | {notices: ($mail | map(select(.kind == "notice") | .id)),
       attachments: ([.. | objects | select(.attachments? | length > 0)]
           | map({key: .id, value: (.attachments | map({name, size, hash}))}) | from_entries)}' \
    "$scratch/expected/laptop.json" >>"$scratch/ids"
jq -s 'reduce .[] as $part ({}; . * $part)
    | (.messages + .tasks | with_entries({key: .value, value: .key})) as $names
    | .attachments |= with_entries(.key |= $names[.])' "$scratch/ids" >"$out/ids.json"
cp -r "$scratch/homes.tar.xz" "$scratch/expected" "$out"
