//! Pairing and revoking, with the test in the proxy's place. Browsers, TLS and pushes are in
//! `chaos-tests/tests/browser/phone`.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};

use super::visitor::{Visitor, hear};
use crate::rig::{Node, Running, until};

const HOST: &str = "desk.example.org";

fn serve(node: &Node, origin: &str) -> (Running, Visitor) {
    let server = node.spawn(&["web", "--origin", origin, "--port", "0", "--json"]);
    let serving = server.json();
    let [address, origin] = ["listening", "origin"].map(|it| serving[it].as_str().unwrap());
    (server, Visitor::through(origin, address))
}

fn code(node: &Node, options: &[&str]) -> String {
    node.json(&[&["web", "pair"], options].concat())["code"].as_str().unwrap().into()
}

fn names(node: &Node) -> Vec<Value> {
    node.json(&["web", "devices"]).as_array().unwrap().iter().map(|it| it["name"].clone()).collect()
}

#[test]
fn a_code_pairs_one_device_for_good_and_no_secret_reaches_the_disk() {
    let node = Node::named("desk");
    assert_eq!(node.refusal(&["web", "pair"]), "not_found");
    let (server, stranger) = serve(&node, " HTTPS://Desk.Example.org:443/ ");
    assert!(stranger.address.starts_with("127.0.0.1:"));
    assert_eq!(stranger.reach(), [false; 3]);
    let voided = code(&node, &[]);
    let pairing = node.json(&["web", "pair"]);
    let typed = pairing["code"].as_str().unwrap();
    assert_eq!(pairing["url"], format!("https://{HOST}/#pair={typed}"));
    for wrong in ["", "0000-0000-0000-0000", &voided, &typed[..18]] {
        assert!(stranger.pair(wrong).is_none(), "{wrong}");
    }
    for form in [typed, &typed.replace('-', "")] {
        assert_eq!(node.traces(form), "");
    }
    let sloppy = typed.to_lowercase().replace('-', " ").replace('0', "o").replace('1', "l");
    let phone = stranger.pair(&format!("\u{feff} {sloppy}\r\n")).unwrap();
    assert!(stranger.pair(typed).is_none());
    assert_eq!(phone.reach(), [true; 3]);
    let renewed = phone.send("POST", &format!("/api/device?key={}", phone.key), "");
    let attributes = "Max-Age=34560000; Secure; HttpOnly; SameSite=Strict; Path=/";
    assert_eq!(renewed.header("set-cookie"), format!("{}; {attributes}", phone.cookie));
    for secret in [&phone.key, phone.cookie.strip_prefix("__Host-tabmesh=").unwrap()] {
        assert_eq!(node.traces(secret), "");
    }
    let file = fs::metadata(node.home.join("state/devices.json")).unwrap();
    assert_eq!(file.permissions().mode() & 0o777, 0o600);

    assert_eq!(node.refusal(&["web", "--origin", HOST, "--port", "0"]), "conflict");
    drop(server);
    node.ok(&["restart"]);
    let (server, elsewhere) = serve(&node, "other.example.org");
    assert_eq!(phone.at(&elsewhere).reach(), [false; 3]);
    assert!(node.ok(&["web", "devices"]).contains("shut out"));
    drop(server);
    let (_server, stranger) = serve(&node, HOST);
    assert!(!node.ok(&["web", "devices"]).contains("shut out"));
    assert_eq!(phone.at(&stranger).reach(), [true; 3]);
    assert!(stranger.pair(node.json(&["web", "pair"])["url"].as_str().unwrap()).is_some());
    assert_eq!(names(&node), ["phone", "phone-2"]);
}

#[test]
fn a_code_expires_and_a_bad_origin_name_or_time_is_refused() {
    let node = Node::named("desk");
    let (_server, stranger) = serve(&node, HOST);
    let pairing = node.json(&["web", "pair", "--expires", "1ms"]);
    let expires_at = pairing["expires_at"].as_u64().unwrap();
    until("its end", || (tabmesh_protocol::now() > expires_at).then_some(()));
    assert!(stranger.pair(pairing["code"].as_str().unwrap()).is_none());

    stranger.pair(&code(&node, &[" Ada's  iPad "])).unwrap();
    assert_eq!(names(&node), ["Ada's iPad"]);
    assert_eq!(node.refusal(&["web", "pair", "ada's ipad"]), "conflict");
    for bad in [&[""][..], &["a\x1b[2K"], &[&"n".repeat(41)], &["--expires", "2h"]] {
        assert_eq!(node.refusal(&[&["web", "pair"], bad].concat()), "invalid", "{bad:?}");
    }
    for (origin, why) in [
        ("http://a.test", "expected https://"),
        ("https://a.test/tabmesh", "a whole origin"),
        ("https://ada@a.test", "a whole origin"),
        ("https://*.a.test", "one host name"),
        ("a.test,b.test", "one host name"),
        ("", "an address such as"),
    ] {
        let refused = node.run(&["web", "--origin", origin]);
        assert!(refused.status == 2 && refused.stderr.contains(why), "{refused}");
    }
}

#[test]
fn a_device_needs_its_own_cookie_and_key_and_exactly_the_named_origin() {
    let node = Node::named("desk");
    let (_server, stranger) = serve(&node, HOST);
    let [phone, tablet] = [(); 2].map(|()| stranger.pair(&code(&node, &[])).unwrap());
    let changed = |change: &dyn Fn(&mut Visitor)| {
        let mut visitor = phone.clone();
        change(&mut visitor);
        visitor
    };
    assert_eq!(changed(&|it| it.host = "DESK.example.org:443".into()).reach(), [true; 3]);
    assert_eq!(changed(&|it| it.cookie.clear()).reach(), [false; 3]);
    assert_eq!(changed(&|it| it.key.clear()).reach(), [false; 3]);
    assert_eq!(changed(&|it| it.key = tablet.key.clone()).reach(), [false; 3]);
    let unspent = code(&node, &[]);
    let others = [
        changed(&|it| it.origin.clear()),
        changed(&|it| it.origin = format!("http://{HOST}")),
        changed(&|it| it.origin = format!("https://{HOST}:8443")),
        changed(&|it| it.origin = format!("https://a.{HOST}")),
        changed(&|it| it.host = format!("{HOST}:8443")),
        changed(&|it| it.host = format!("{HOST}.example.net")),
        changed(&|it| it.host = it.address.clone()),
        phone.clone().calling_it(&phone.address),
    ];
    for (index, visitor) in others.iter().enumerate() {
        assert_eq!(visitor.reach(), [false; 3], "case {index}");
        assert!(visitor.pair(&unspent).is_none(), "case {index}");
    }
    assert!(others[6].send("GET", "/", "").body.contains("must pass the Host header on"));
    assert!(stranger.pair(&unspent).is_some());
}

#[test]
fn revoking_closes_that_devices_sockets_and_no_others_and_needs_no_server() {
    let node = Node::named("desk");
    let (server, stranger) = serve(&node, HOST);
    let [phone, tablet] = ["phone", "tablet"].map(|it| stranger.pair(&code(&node, &[it])).unwrap());
    let follow =
        json!({ "op": "events", "since": node.json(&["status"])["cursor"], "follow": true });
    let mut sockets = [&phone, &tablet].map(|it| it.socket(follow.clone()).unwrap());
    node.ok(&["web", "revoke", " Phone "]);
    let id = node.id(&["post", "commons", "afterwards"]);
    assert_eq!(hear(&mut sockets[0])["error"]["message"], "this device has been revoked");
    assert!(sockets[0].read().unwrap().is_close());
    until("the post", || (hear(&mut sockets[1])["item"]["id"] == id).then_some(()));
    assert_eq!((phone.reach(), tablet.reach()), ([false; 3], [true; 3]));
    assert_eq!(node.refusal(&["web", "revoke", "phone"]), "not_found");

    let unspent = code(&node, &["watch"]);
    node.ok(&["web", "revoke", "watch"]);
    assert!(stranger.pair(&unspent).is_none());

    drop(server);
    node.ok(&["down"]);
    node.ok(&["web", "revoke", "tablet"]);
    assert!(names(&node).is_empty());
    let (_server, stranger) = serve(&node, HOST);
    assert_eq!(tablet.at(&stranger).reach(), [false; 3]);
}

#[test]
fn a_damaged_list_of_devices_admits_nobody_and_is_not_overwritten() {
    let node = Node::named("desk");
    let (_server, stranger) = serve(&node, HOST);
    let phone = stranger.pair(&code(&node, &[])).unwrap();
    let file = node.home.join("state/devices.json");
    fs::write(&file, "{").unwrap();
    let refusal = phone.call(json!({ "op": "status" }));
    assert_eq!(refusal["error"]["message"], "cannot read the list of devices");
    let refused = node.run(&["web", "pair"]);
    assert!(refused.status == 1 && refused.stderr.contains("devices.json"), "{refused}");
    assert_eq!(fs::read_to_string(file).unwrap(), "{");
}

#[test]
fn a_subscription_needs_an_https_endpoint_and_real_keys() {
    let node = Node::named("desk");
    let (_server, stranger) = serve(&node, HOST);
    let phone = stranger.pair(&code(&node, &[])).unwrap();
    let path = format!("/api/subscription?key={}", phone.key);
    let keys = json!({ "p256dh": format!("B{}", "A".repeat(86)), "auth": "A".repeat(22) });
    for (scheme, why) in [
        ("http://", "must be an https address"),
        ("https://ada@", "must be an https address"),
        ("", "must be an https address"),
        ("https://", "keys are not"),
    ] {
        let subscription =
            json!({ "endpoint": format!("{scheme}{}", phone.address), "keys": keys });
        let refusal = phone.send("POST", &path, &subscription.to_string()).json();
        assert!(refusal["error"]["message"].as_str().unwrap().contains(why), "{refusal}");
    }
    assert_eq!(phone.send("POST", &path, "[").json()["error"]["code"], "usage");
    assert_eq!(node.json(&["web", "devices"])[0]["push"], Value::Null);
}

#[test]
fn neither_an_agent_nor_a_plugin_can_pair_list_revoke_or_serve() {
    let node = Node::named("desk");
    let (_server, stranger) = serve(&node, HOST);
    stranger.pair(&code(&node, &[])).unwrap();
    let verbs = r#"for verb in 'web pair' 'web devices' 'web revoke phone' \
            'web --origin a.test --port 0' 'service uninstall --web'; do
        "$TABMESH" $verb 2>&1 | grep -o ' cannot .*'
    done"#;
    let refusals = " cannot pair a device\n cannot list devices\n cannot revoke a device\n \
        cannot open the browser client\n cannot end the browser client\n";
    node.script(
        "helper",
        &format!("\"$TABMESH\" ready; {verbs}; echo $((6 * 7)) over; read -r line"),
    );
    let screen = node.await_screen("helper", "42 over");
    assert!(screen.contains(refusals), "{screen}");
    assert_eq!(node.sh(&format!("export TABMESH_PLUGIN=1; {verbs}")), refusals);
    assert_eq!(node.refusal(&["web", "pair", "--as", "helper"]), "usage");
    assert_eq!(names(&node), ["phone"]);
}

#[test]
#[cfg(target_os = "linux")]
fn the_service_serves_the_page_through_a_restart_and_ends_when_it_is_removed() {
    // It runs the unit's own command, but on any free port.
    const SYSTEMCTL: &str = r#"#!/bin/sh
        case $2:$3 in
        stop:*-web | restart:*-web)
            if pid=$(cat ~/pid 2>/dev/null) && kill "$pid"; then
                while grep -qs . "/proc/$pid/cmdline"; do sleep 0.01; done
            fi
            rm -f ~/pid ~/serving
            [ "$2" = restart ] || exit 0
            run=$(sed -n 's/^ExecStart=":/"/p' ~/.config/systemd/user/"$3".service)
            sh -c "exec timeout 120 $(echo "$run" | sed 's/7420/0/')" >~/serving 2>&1 &
            echo $! >~/pid;;
        restart:*) "$TABMESH" up;;
        esac"#;
    let node = Node::named("desk");
    fs::write(node.folder.path().join("systemctl"), SYSTEMCTL).unwrap();
    let run = |verb: &str| {
        node.sh(&format!(
            r#"mkdir -p bin; cp systemctl bin; chmod +x bin/*; PATH="$HOME/bin:$PATH" "$TABMESH" {verb}"#
        ))
    };
    let served = || {
        let line = until("the server", || {
            fs::read_to_string(node.folder.path().join("serving"))
                .ok()
                .filter(|it| it.ends_with('\n'))
        });
        Visitor::through(&format!("https://{HOST}"), line.split_whitespace().last().unwrap())
    };
    node.sh("echo 'export FROM_THE_PROFILE=1' > .profile");
    run(&format!("service install --web {HOST}"));
    let unit = node.sh("cat .config/systemd/user/*-web.service");
    let command = format!("web --origin https://{HOST} --port 7420 --await-node\n");
    assert!(unit.contains(&command) && unit.contains("\nRestart=always\n"), "{unit}");
    let phone = served().pair(&code(&node, &[])).unwrap();
    let first = node.sh("cat pid");
    let server = r#"$(dirname "$(grep -ls "^PPid:.$(cat pid)$" /proc/*/status | head -1)")"#;
    assert_eq!(node.sh(&format!("grep -c FROM_THE_PROFILE {server}/environ")), "1\n");

    run("restart");
    assert_ne!(node.sh("cat pid"), first);
    assert_eq!(phone.at(&served()).call(json!({ "op": "status" }))["ok"]["node"], "desk");

    node.sh(r#"sed -i 's|^ExecStart=":|&/moved|' .config/systemd/user/*-web.service"#);
    run("service install");
    assert_eq!(node.sh("cat .config/systemd/user/*-web.service"), unit);

    run("service uninstall --web");
    assert!(node.run(&["web", "pair"]).stderr.contains("none does"));
    let units = node.sh("ls .config/systemd/user");
    assert!(units.lines().count() == 1 && !units.contains("-web"), "{units}");
}
