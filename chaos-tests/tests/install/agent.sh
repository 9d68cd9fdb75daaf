#!/bin/sh
# Stands in for an agent CLI. It answers a question, and edits or asks when it is told to.
tabmesh ready
while read -r line; do
    case $line in
    *"write the greeting"*) echo "hello from uid $(id -u) on $(hostname)" >greeting ;;
    *"ask reviewer"*) tabmesh ask reviewer "Is this safe to merge?" ;;
    "(tabmesh) ask "*)
        id=${line#*, id }
        tabmesh reply "${id%%,*}" "Yes, says uid $(id -u) on $(hostname)."
        ;;
    esac
done
