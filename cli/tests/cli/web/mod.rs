//! The server behind the browser client, as a browser or a stranger reaches it.

mod devices;
mod visitor;

use std::fs;

use serde_json::json;

use self::visitor::{Visitor, hear, visit};
use crate::rig::{Node, until};

#[test]
fn a_token_admits_one_browser_and_then_the_next_is_printed() {
    let node = Node::named("desk");
    let server = node.spawn(&["web"]);
    let (stranger, path) = Visitor::of(&server);
    assert!(stranger.address.starts_with("127.0.0.1:"));
    for (method, path) in [("GET", "/"), ("GET", "/?token="), ("GET", "/?token=0"), ("HEAD", &path)]
    {
        let refusal = stranger.send(method, path, "");
        assert_eq!((refusal.status, refusal.header("set-cookie")), (403, ""), "{method} {path}");
    }

    let welcome = stranger.send("GET", &path, "");
    assert_eq!(welcome.status, 303);
    assert!(welcome.header("set-cookie").ends_with("; HttpOnly; SameSite=Strict; Path=/"));
    let again = stranger.send("GET", &path, "");
    assert_eq!((again.status, again.header("set-cookie")), (403, ""));

    let (second, next) = Visitor::of(&server);
    let second = second.enter(&next);
    assert_eq!(second.send("GET", "/", "").status, 200);
    assert_eq!(second.call(json!({ "op": "status" }))["ok"]["node"], "desk");
}

#[test]
fn calls_and_sockets_need_the_cookie_the_key_a_loopback_host_and_its_own_origin() {
    let node = Node::named("desk");
    let (_server, owner) = visit(&node);
    let (_other_server, other) = visit(&node);
    let changed = |change: &dyn Fn(&mut Visitor)| {
        let mut visitor = owner.clone();
        change(&mut visitor);
        visitor
    };
    assert_ne!(owner.cookie.split('=').next(), other.cookie.split('=').next());
    for admitted in [
        owner.clone(),
        owner.clone().calling_it("localhost:9000"),
        changed(&|it| it.cookie = format!("{}; {}", other.cookie, it.cookie)),
    ] {
        assert_eq!(admitted.reach(), [true; 3]);
    }
    let refused = [
        changed(&|it| it.cookie.clear()),
        changed(&|it| it.key.clear()),
        changed(&|it| it.cookie = other.cookie.clone()),
        changed(&|it| it.key = other.key.clone()),
        changed(&|it| it.origin.clear()),
        changed(&|it| it.origin = "null".into()),
        changed(&|it| it.origin = other.origin.clone()),
        changed(&|it| it.origin = "https://example.org".into()),
        owner.clone().calling_it("example.org"),
        owner.clone().calling_it("127.0.0.1.example.org"),
        owner.clone().calling_it("example.org@localhost"),
    ];
    for (index, visitor) in refused.iter().enumerate() {
        assert_eq!(visitor.reach(), [false; 3], "case {index}");
    }
    assert_eq!(owner.calling_it("example.org").send("GET", "/main.js", "").status, 403);
}

/// On Linux all of 127/8 is this machine, so a wider listener would answer there.
#[test]
#[cfg(target_os = "linux")]
fn it_listens_on_one_loopback_address_and_says_when_a_port_is_taken() {
    let node = Node::named("desk");
    let (_server, owner) = visit(&node);
    let port = owner.address.strip_prefix("127.0.0.1:").unwrap();
    assert!(std::net::TcpStream::connect(format!("127.0.0.2:{port}")).is_err());
    let taken = node.run(&["web", "--port", port]);
    assert!(taken.status == 1 && taken.stderr.contains(&format!("port {port}")), "{taken}");
}

#[test]
fn every_response_carries_the_policy() {
    let node = Node::named("desk");
    let (_server, owner) = visit(&node);
    for (path, status) in
        [("/", 200), ("/icon.svg", 200), ("/../Cargo.toml", 404), ("/api/session", 403)]
    {
        let response = owner.send("GET", path, "");
        let policy = response.header("content-security-policy");
        assert_eq!(response.status, status, "{path}");
        assert!(policy.starts_with("default-src 'none'; script-src 'self' 'sha256-"), "{policy}");
        assert!(
            policy.contains("frame-ancestors 'none'") && !policy.contains("unsafe"),
            "{policy}"
        );
        assert_eq!(response.header("x-content-type-options"), "nosniff");
    }
}

#[test]
fn a_browser_may_keep_the_pages_files_until_they_change_and_nothing_else() {
    let node = Node::named("desk");
    let (_server, owner) = visit(&node);
    let tag = owner.send("GET", "/main.js", "").header("etag").to_owned();
    let again = |path| owner.send_with("GET", path, &format!("if-none-match: {tag}\r\n"), "");
    assert_eq!((again("/main.js").status, again("/icon.svg").status), (304, 200));
    assert_eq!(again("/main.js").header("cache-control"), "no-cache");
    assert_eq!(again("/").header("cache-control"), "no-store");
}

#[test]
fn neither_an_agent_nor_a_tab_gets_an_address() {
    let node = Node::named("desk");
    node.script("helper", r#""$TABMESH" ready; "$TABMESH" web; read -r line"#);
    node.await_screen("helper", "an agent cannot open the browser client");
    node.script("shell", r#""$TABMESH" web; read -r line"#);
    node.await_screen("shell", "acts only as you");
    assert_eq!(node.refusal(&["web", "--as", "helper"]), "usage");
}

#[test]
fn a_page_acts_only_as_the_operator_and_only_through_listed_requests() {
    let node = Node::named("desk");
    node.mute("builder");
    let (_server, owner) = visit(&node);
    for request in [
        json!({ "op": "down" }),
        json!({ "op": "import", "files": [node.home.join("config.toml")] }),
        json!({ "op": "save", "id": "0", "folder": node.folder.path() }),
        json!({ "op": "permit", "tool": "Bash" }),
        json!({ "op": "send", "to": "operator", "text": "hi", "as": "builder" }),
        json!({ "op": "run", "name": "x", "caller_env": {} }),
        json!({ "op": "open", "agent": "builder", "command": "true" }),
        json!({ "op": "agents", "in": node.folder.path() }),
        json!({ "op": "land", "name": "builder", "check": "true" }),
        json!({ "op": "run", "name": "x", "setup": "true" }),
        json!({ "op": "arbiter", "force": true }),
    ] {
        assert_eq!(owner.call(request.clone())["error"]["code"], "denied", "{request}");
        assert_eq!(hear(&mut owner.socket(request).unwrap())["error"]["code"], "denied");
    }
    let mut socket = owner.socket(json!({ "op": "attach", "name": "nobody" })).unwrap();
    assert_eq!(hear(&mut socket)["error"]["code"], "not_found");
    socket.send(json!({ "v": 1, "op": "down" }).to_string().into()).unwrap();
    assert_eq!(hear(&mut socket)["error"]["code"], "usage");
    node.ok(&["status"]);
}

#[test]
fn a_page_names_the_project_of_a_request() {
    let node = Node::named("desk");
    let (_server, owner) = visit(&node);
    let roots = ["a", "b"].map(|digit| digit.repeat(40));
    for root in &roots {
        owner.call(json!({ "op": "task_add", "title": root, "project": root }));
    }
    let list = |project| owner.call(json!({ "op": "task_list", "project": project }));
    let scoped = list(json!(roots[1]))["ok"].take();
    assert_eq!((scoped.as_array().unwrap().len(), &scoped[0]["title"]), (1, &json!(roots[1])));
    assert_eq!(list(json!(null))["ok"].as_array().unwrap().len(), 2);
    assert_eq!(list(json!("unknown"))["error"]["code"], "not_found");
}

#[test]
fn events_resume_from_a_cursor_across_a_restart() {
    let node = Node::named("desk");
    let (_server, owner) = visit(&node);
    let follow = |since| owner.socket(json!({ "op": "events", "since": since, "follow": true }));
    let cursor = node.json(&["status"])["cursor"].take();
    let mut socket = follow(cursor.clone()).unwrap();
    node.kill();
    until("the end", || hear(&mut socket).get("error").cloned());
    assert_eq!(owner.call(json!({ "op": "status" }))["error"]["code"], "node_down");

    let id = node.id(&["post", "commons", "while it was away"]);
    let mut socket = follow(cursor).unwrap();
    until("the post", || (hear(&mut socket)["item"]["id"] == id).then_some(()));
}

#[test]
fn an_attachment_goes_up_and_comes_down_as_a_file_and_never_as_a_page() {
    let node = Node::named("desk");
    let (_server, owner) = visit(&node);
    let upload = |name: &str, body| {
        let path = format!("/api/attachments?name={name}&key={}", owner.key);
        owner.send("POST", &path, body).json()
    };
    assert_eq!(upload("..%2Fout", "x")["error"]["code"], "invalid");
    assert_eq!(upload(&"n".repeat(256), "x")["error"]["code"], "too_large");
    let files = [("a.txt", "first"), ("%22%C3%A9%0D%0Ax:%20y.html", "<script>alert(1)</script>")];
    let [first, second] = files.map(|(name, body)| upload(name, body)["ok"][0].take());
    let send =
        json!({ "op": "send", "to": "#commons", "text": "two", "attachments": [first, second] });
    let id = owner.call(send)["ok"]["id"].take();

    let path =
        format!("/api/attachments/{}/{}", id.as_str().unwrap(), second["hash"].as_str().unwrap());
    assert_eq!(owner.send("GET", &path, "").status, 403);
    let file = owner.send("GET", &format!("{path}?name={}&key={}", files[1].0, owner.key), "");
    assert_eq!(file.body, files[1].1);
    assert_eq!(file.header("content-type"), "application/octet-stream");
    assert_eq!(file.header("content-security-policy"), "default-src 'none'; sandbox");
    let disposition = "attachment; filename*=UTF-8''%22%C3%A9%5Fx%3A%20y%2Ehtml";
    assert_eq!(file.header("content-disposition"), disposition);
    let mut names = fs::read_dir(&node.home).unwrap().map(|it| it.unwrap().file_name());
    assert!(!names.any(|name| name.to_string_lossy().starts_with(".transfer")));
}

#[test]
fn a_stored_integer_passes_through_the_page_exactly() {
    let node = Node::named("desk");
    let (_server, owner) = visit(&node);
    let digits = "1234567890".repeat(3);
    owner.call(json!({ "op": "store_set", "key": "n", "json": digits }));
    assert_eq!(owner.call(json!({ "op": "store_get", "key": "n" }))["ok"]["json"][0], digits);
}

#[test]
fn showing_a_shared_file_does_not_move_what_a_put_merges_against() {
    let node = Node::named("desk");
    node.mute("builder");
    let (_server, owner) = visit(&node);
    let put = |text: &str, flags: &[&str]| {
        fs::write(node.folder.path().join("plan"), text).unwrap();
        node.ok(&[&["file", "put", "plan", "plan"], flags].concat());
    };
    put("a\nb\nc\n", &[]);
    node.ok(&["file", "get", "plan", "--as", "builder"]);
    put("A\nb\nc\n", &["--as", "builder"]);
    let look = json!({ "op": "file_get", "name": "plan", "peek": true });
    assert_eq!(owner.call(look.clone())["ok"]["text"], "A\nb\nc\n");
    put("a\nb\nC\n", &[]);
    assert_eq!(owner.call(look)["ok"]["text"], "A\nb\nC\n");
}
