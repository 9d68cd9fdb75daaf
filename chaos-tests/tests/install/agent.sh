#!/bin/sh
# Stands in for an agent CLI. It answers a question, and asks one when it is told to.
tabmesh ready
while read -r line; do
    case $line in
    *"ask reviewer"*) tabmesh ask reviewer "Is this safe to merge?" ;;
    "(tabmesh) ask "*)
        id=${line#*, id }
        tabmesh reply "${id%%,*}" "Yes, says uid $(id -u) on $(hostname)."
        ;;
    esac
done
